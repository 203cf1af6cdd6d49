package api

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"time"
)

// Ask calls a route on behalf of the visitor of a page, without leaving the
// process. It passes the same guard, validation, fence and audit as a request
// from outside, so a page can do nothing that its visitor could not.
//
// The body is in, unless that is nil. A refusal is a *Problem. A mutation takes
// its idempotency key from the page's request.
func Ask[Out any](routes http.Handler, page *http.Request, method, path string, in any) (out Out, err error) {
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return out, err
		}
	}
	r := page.Clone(page.Context())
	r.Header.Del("If-None-Match") // it is about the page
	r.Method, r.Body = method, io.NopCloser(bytes.NewReader(body))
	if r.URL, err = url.ParseRequestURI(path); err != nil {
		return out, err
	}
	reply := &recorder{header: http.Header{}}
	routes.ServeHTTP(reply, r)
	if reply.status >= http.StatusMultipleChoices {
		problem := Errorf(reply.status, "there is no such thing")
		_ = json.Unmarshal(reply.Bytes(), problem) // only the mux's own redirects are not problems
		return out, problem
	}
	err = json.Unmarshal(reply.Bytes(), &out)
	return out, err
}

type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header             { return r.header }
func (r *recorder) WriteHeader(status int)          { r.status = status }
func (r *recorder) SetReadDeadline(time.Time) error { return nil } // the body is in memory

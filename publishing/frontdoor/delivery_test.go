package frontdoor

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/services/api"
)

type answer func(*http.Request) (*http.Response, error)

func (a answer) RoundTrip(r *http.Request) (*http.Response, error) { return a(r) }

func says(status int, body string) answer {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

func fails(err error) answer {
	return func(*http.Request) (*http.Response, error) { return nil, err }
}

// outage is a door whose leader answers as first does, and is never replaced.
func outage(first, member answer) *Door {
	var lost atomic.Bool
	return &Door{
		Locate: func(context.Context) (string, bool) {
			if lost.Swap(true) {
				return "member", false
			}
			return "leader", true
		},
		Transport: answer(func(r *http.Request) (*http.Response, error) {
			return map[string]answer{"leader": first, "member": member}[r.URL.Host](r)
		}),
	}
}

func TestADoorThatGivesUpTellsRefusedFromUnknown(t *testing.T) {
	t.Parallel()
	refusal := says(http.StatusServiceUnavailable, `{"detail": "no quorum"}`)
	frozen := func(r *http.Request) (*http.Response, error) { <-r.Context().Done(); return nil, r.Context().Err() }
	for name, test := range map[string]struct {
		leader  answer
		unknown bool
	}{
		"was dead already":  {fails(&net.OpError{Op: "dial", Err: io.EOF}), false},
		"refused":           {refusal, false},
		"died with it":      {fails(io.ErrUnexpectedEOF), true},
		"lost its database": {says(http.StatusServiceUnavailable, `{"outcome_unknown": true}`), true},
		"froze":             {frozen, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := httptest.NewRecorder()
			outage(test.leader, refusal).ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil))
			var problem api.Problem
			require.NoError(t, json.Unmarshal(w.Body.Bytes(), &problem), name)
			assert.Equal(t, http.StatusServiceUnavailable, w.Code, name)
			assert.Equal(t, test.unknown, problem.Unknown, name)
			assert.Equal(t, !test.unknown, problem.Detail == "no quorum", name)
		})
	}
}

func TestAClientCannotRemoveTheDoorsHeaders(t *testing.T) {
	t.Parallel()
	var keys []string
	note := func(then answer) answer {
		return func(r *http.Request) (*http.Response, error) {
			assert.Equal(t, "pass", r.Header.Get(passHeader))
			keys = append(keys, r.Header.Get("Idempotency-Key"))
			return then(r)
		}
	}
	door := outage(note(fails(io.ErrUnexpectedEOF)), note(says(http.StatusCreated, "")))
	door.header = http.Header{passHeader: {"pass"}}
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil)
	r.Header = http.Header{"Connection": {"Idempotency-Key, " + passHeader}, "Idempotency-Key": {"mine"}}
	door.ServeHTTP(httptest.NewRecorder(), r)
	require.Len(t, keys, 2)
	assert.NotEmpty(t, keys[0])
	assert.Equal(t, keys[0], keys[1])
}

func TestFewLargeBodiesAreKeptAtOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		door := outage(says(http.StatusCreated, ""), says(http.StatusCreated, ""))
		post := func(body io.Reader) int {
			w := httptest.NewRecorder()
			door.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", body))
			return w.Code
		}
		var slow sync.WaitGroup
		bodies := make([]*io.PipeWriter, maxLargeBodies)
		for i := range bodies {
			body, send := io.Pipe()
			bodies[i] = send
			slow.Go(func() { post(body) })
		}
		synctest.Wait()
		large := strings.Repeat(" ", smallBody+1)
		assert.Equal(t, http.StatusServiceUnavailable, post(strings.NewReader(large)))
		assert.Equal(t, http.StatusCreated, post(strings.NewReader("{}")))
		for _, send := range bodies {
			send.Close()
		}
		slow.Wait()
		assert.Equal(t, http.StatusCreated, post(strings.NewReader(large)))
	})
}

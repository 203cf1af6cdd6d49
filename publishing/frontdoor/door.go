// Package frontdoor gives a cluster one address, which cookies and passkeys
// need, and through which a failover is only a pause.
//
// A Door forwards each request to the leader. It holds one that meets a member,
// a dead main or a frozen one, and repeats it under one idempotency key. When it
// gives up, it says whether any of its attempts may have taken effect.
package frontdoor

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httputil"
	"sync/atomic"

	"github.com/regent/regent/services/api"
)

const (
	// maxBody is the API's own limit. A body is kept, to be sent again.
	maxBody = 1 << 20
	// It is read before anyone knows whose it is, so few may be large at once.
	smallBody, maxLargeBodies = 16 << 10, 128
)

// Door is an http.Handler. The mains must declare it as a proxy: see Believe.
type Door struct {
	// Locate returns the HOST:PORT of the leader or, while there is none, of any
	// main, which can serve reads and explain the outage. It returns "" for neither.
	Locate    func(context.Context) (address string, leads bool)
	Transport http.RoundTripper

	header      http.Header // added to each request
	largeBodies atomic.Int32
}

func (d *Door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength < 0 || r.ContentLength > smallBody {
		defer d.largeBodies.Add(-1)
		if d.largeBodies.Add(1) > maxLargeBodies {
			api.Errorf(http.StatusServiceUnavailable, "too many large requests are in progress; try again in a moment").ServeHTTP(w, r)
			return
		}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		api.Errorf(http.StatusRequestEntityTooLarge, "the body must be at most 1 MiB").ServeHTTP(w, r)
		return
	} else if err != nil {
		api.Errorf(http.StatusBadRequest, "the body did not arrive whole").ServeHTTP(w, r)
		return
	}
	delivery := &delivery{Door: d, body: body}
	proxy := httputil.ReverseProxy{
		// This runs after the headers that a client names in Connection have gone.
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetXForwarded() // the client's own have been dropped
			maps.Copy(p.Out.Header, d.header)
			if mutates(r) && p.Out.Header.Get("Idempotency-Key") == "" {
				p.Out.Header.Set("Idempotency-Key", rand.Text())
			}
		},
		Transport: delivery,
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, _ error) {
			problem := api.Errorf(http.StatusServiceUnavailable, "no leader answers; `regent cluster status` says more")
			if problem.Unknown = delivery.unsure; problem.Unknown {
				problem.Detail = "the request may have taken effect, but " + problem.Detail
			}
			problem.ServeHTTP(w, r)
		},
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug), // only of streams that were cut
	}
	proxy.ServeHTTP(w, r)
}

func mutates(r *http.Request) bool { return r.Method != http.MethodGet && r.Method != http.MethodHead }

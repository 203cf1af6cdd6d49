// Package frontdoor gives a cluster one address, which cookies and passkeys
// need, and through which a failover is only a pause.
//
// A Door forwards each request to the leader. It holds one that meets a member,
// a dead main or a frozen one, and repeats it under one idempotency key.
package frontdoor

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"github.com/regent/regent/services/api"
)

const (
	// hold outlasts an election on Raft's own timers.
	hold       = 10 * time.Second
	retryEvery = 20 * time.Millisecond
	// lookEvery is how soon a request leaves a main that has been replaced.
	lookEvery = 100 * time.Millisecond
	// maxBody is the API's own limit. A body is kept, to be sent again.
	maxBody = 1 << 20
	// bodyTimeout keeps a stranger from having one held for ever.
	bodyTimeout = 30 * time.Second
)

// Door is an http.Handler. The mains must declare it as a proxy: see Believe.
type Door struct {
	// Locate returns the HOST:PORT of the leader or, while there is none, of any
	// main, which can serve reads and explain the outage. It returns "" for neither.
	Locate    func(context.Context) (address string, leads bool)
	Transport http.RoundTripper
}

func (d *Door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		api.Errorf(http.StatusRequestEntityTooLarge, "the body must be at most 1 MiB").ServeHTTP(w, r)
		return
	} else if err != nil {
		api.Errorf(http.StatusBadRequest, "the body did not arrive whole").ServeHTTP(w, r)
		return
	}
	_ = control.SetReadDeadline(time.Time{})
	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetXForwarded() // the client's own have been dropped
			if mutates(r) && r.Header.Get("Idempotency-Key") == "" {
				p.Out.Header.Set("Idempotency-Key", rand.Text())
			}
		},
		Transport: &delivery{d, body},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, _ error) {
			problem := api.Errorf(http.StatusServiceUnavailable, "no main answers; `regent cluster status` says more")
			problem.Unknown = mutates(r)
			problem.ServeHTTP(w, r)
		},
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug), // only of streams that were cut
	}
	proxy.ServeHTTP(w, r)
}

func mutates(r *http.Request) bool { return r.Method != http.MethodGet && r.Method != http.MethodHead }

// delivery takes one request to whichever main will serve it.
type delivery struct {
	*Door
	body []byte
}

func (d *delivery) RoundTrip(r *http.Request) (*http.Response, error) {
	var deadline time.Time
	for {
		reply, err := d.try(r)
		if err == nil && reply.StatusCode != http.StatusMisdirectedRequest && (reply.StatusCode != http.StatusServiceUnavailable || !mutates(r)) {
			return reply, nil
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(hold) // from the failure, since a long poll may have been open for longer
		} else if time.Now().After(deadline) {
			return reply, err
		}
		if err == nil {
			reply.Body.Close()
		}
		select {
		case <-time.After(retryEvery):
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
}

func (d *delivery) try(r *http.Request) (*http.Response, error) {
	address, _ := d.Locate(r.Context())
	if address == "" {
		return nil, errors.New("no main answers")
	}
	// A frozen main closes no connection, so its successor is the only sign.
	ctx, abandon := context.WithCancel(r.Context())
	waiting, answered := context.WithCancel(ctx)
	var looking sync.WaitGroup
	looking.Go(func() { d.abandonIfReplaced(waiting, address, abandon) })

	out := r.Clone(ctx)
	out.URL.Scheme, out.URL.Host = "https", address
	if out.Body, out.ContentLength, out.TransferEncoding = http.NoBody, int64(len(d.body)), nil; len(d.body) > 0 {
		out.Body = io.NopCloser(bytes.NewReader(d.body))
	}
	reply, err := d.Transport.RoundTrip(out)
	answered()
	looking.Wait()
	if err == nil && ctx.Err() != nil { // its body can no longer be read
		reply.Body.Close()
		return nil, ctx.Err()
	}
	return reply, err
}

func (d *Door) abandonIfReplaced(ctx context.Context, address string, abandon func()) {
	for tick := time.Tick(lookEvery); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		if leader, leads := d.Locate(ctx); leads && leader != address && ctx.Err() == nil {
			abandon()
		}
	}
}

package frontdoor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

const (
	// hold outlasts an election on Raft's own timers.
	hold       = 10 * time.Second
	retryEvery = 20 * time.Millisecond
	// lookEvery is how soon a request leaves a main that has been replaced, and
	// lostAfter one that has stopped leading and has no successor.
	lookEvery, lostAfter = 100 * time.Millisecond, 3 * time.Second
)

// delivery takes one request to whichever main will serve it.
type delivery struct {
	*Door
	body   []byte
	unsure bool // an attempt may have changed something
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
		}
		late := time.Now().After(deadline)
		if late && !d.unsure { // else a member's refusal would pass for the outcome
			return reply, err
		}
		if err == nil {
			var problem api.Problem
			_ = json.NewDecoder(reply.Body).Decode(&problem) // a page is not one
			reply.Body.Close()
			d.unsure = d.unsure || problem.Unknown
		}
		if late {
			return nil, errors.New("no leader has settled it")
		}
		if !cluster.Sleep(r.Context(), retryEvery) {
			return nil, r.Context().Err()
		}
	}
}

func (d *delivery) try(r *http.Request) (*http.Response, error) {
	address, led := d.Locate(r.Context())
	if address == "" {
		return nil, errors.New("no main answers")
	}
	// A frozen main closes no connection, so its successor is the only sign.
	ctx, abandon := context.WithCancel(r.Context())
	waiting, answered := context.WithCancel(ctx)
	var looking sync.WaitGroup
	looking.Go(func() { d.abandonIfReplaced(waiting, address, led, abandon) })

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
		reply, err = nil, ctx.Err()
	}
	if failure, ok := errors.AsType[*net.OpError](err); err != nil && mutates(r) && (!ok || failure.Op != "dial") {
		d.unsure = true
	}
	return reply, err
}

func (d *Door) abandonIfReplaced(ctx context.Context, address string, led bool, abandon func()) {
	for tick, seen := time.Tick(lookEvery), time.Now(); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		if leader, leads := d.Locate(ctx); leads && leader == address {
			seen = time.Now()
		} else if ctx.Err() == nil && (leads || led && time.Since(seen) > lostAfter) {
			abandon()
		}
	}
}

package client

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/regent/regent/cluster"
)

const (
	// slowAfter is when a call is slow enough to ask whether its main is alive.
	slowAfter    = 50 * time.Millisecond
	pingEvery    = 500 * time.Millisecond
	rivalEvery   = 15 * time.Millisecond
	rivalTimeout = time.Second
)

// watched runs try on main. A frozen or cut-off main closes no connection, so
// if it stops answering while another could serve, the try is abandoned and
// that rival returned.
func (c *Client) watched(ctx context.Context, main string, r request, try func(context.Context, string) error) (rival string, err error) {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	done := make(chan struct{})
	timer := time.AfterFunc(slowAfter, func() {
		defer close(done)
		rival = c.awaitRival(ctx, main, r)
		abandon()
	})
	err = try(ctx, main)
	if !timer.Stop() {
		abandon()
		<-done
	}
	return rival, err
}

func (c *Client) awaitRival(ctx context.Context, main string, r request) string {
	var pinging sync.WaitGroup
	defer pinging.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	able := "/healthz"
	if r.key != "" {
		able = "/readyz"
	}
	for {
		unanswered, answered := context.WithCancel(ctx)
		pinging.Go(func() {
			for unanswered.Err() == nil && !c.answers(unanswered, main, "/healthz") {
				cluster.Sleep(unanswered, pingEvery) // a handshake that timed out is no answer either
			}
			answered()
		})
		cluster.Sleep(unanswered, slowAfter)
		for wait := rivalEvery; unanswered.Err() == nil; wait = min(wait*17/16, pingEvery) {
			if rival := c.firstToAnswer(unanswered, without(c.mains.all(), main), able); rival != "" {
				return rival
			}
			cluster.Sleep(unanswered, wait)
		}
		if !cluster.Sleep(ctx, pingEvery) {
			return ""
		}
	}
}

func (c *Client) firstToAnswer(ctx context.Context, mains []string, path string) (first string) {
	ctx, cancel := context.WithTimeout(ctx, rivalTimeout)
	defer cancel()
	var asking sync.WaitGroup
	var once sync.Once
	for _, main := range mains {
		asking.Go(func() {
			if c.answers(ctx, main, path) {
				once.Do(func() { first = main })
				cancel()
			}
		})
	}
	asking.Wait()
	return first
}

func (c *Client) answers(ctx context.Context, main, path string) bool {
	_, err := c.send(ctx, main, request{method: http.MethodGet, path: path})
	return err == nil
}

// Package client calls Regent's API so that a failover is a pause, and never a
// duplicate.
//
// It knows several mains, follows a member's hint to the leader, leaves a main
// that has gone silent, and repeats a mutation under one idempotency key.
package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

const (
	// patience outlasts an election on Raft's own timers and a database failover.
	patience = 30 * time.Second
	// unreachablePatience is shorter: when no main answers at all, the address
	// is more likely wrong than the cluster busy.
	unreachablePatience = 3 * time.Second
	dialTimeout         = 3 * time.Second
)

// Config says how to reach a cluster.
type Config struct {
	Mains []string // https URLs
	Token string
	TLS   *tls.Config // trusting only the cluster's CA, or nil for the system's
}

// Client is safe for concurrent use.
type Client struct {
	http  *http.Client
	token string
	mains *mains
}

// New returns a client that has yet to connect.
func New(config Config) *Client {
	transport := &http.Transport{
		TLSClientConfig:     config.TLS,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSHandshakeTimeout: dialTimeout,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     time.Minute,
	}
	return &Client{
		http:  &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		token: config.Token,
		mains: newMains(config.Mains, config.TLS != nil),
	}
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// OutageError is a call that was given up on.
type OutageError struct {
	Last    error
	Unknown bool // a mutation reached a main, and may have taken effect
}

func (e *OutageError) Error() string {
	if e.Unknown {
		return fmt.Sprintf("the outcome is unknown, so look before you repeat this: %v", e.Last)
	}
	return fmt.Sprintf("no main could serve the request, and nothing was changed: %v", e.Last)
}

func (e *OutageError) Unwrap() error { return e.Last }

type request struct {
	method, path string
	body         []byte
	key          string // set exactly for a mutation
}

// Do sends in, unless it is nil, and decodes the reply into out. A refusal is an
// *api.Problem, and anything else that goes wrong an *OutageError.
func (c *Client) Do(ctx context.Context, method, path string, in, out any) (err error) {
	r := request{method: method, path: path}
	if method != http.MethodGet {
		r.key = rand.Text()
	}
	if in != nil {
		if r.body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	var body []byte
	err = c.persist(ctx, r, func(ctx context.Context, main string) (err error) {
		body, err = c.send(ctx, main, r)
		return err
	})
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(body, out)
}

// persist tries the mains in turn until one gives a final answer.
func (c *Client) persist(ctx context.Context, r request, try func(ctx context.Context, main string) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	pause := &backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, Multiplier: 1.5, RandomizationFactor: 0.3, MaxInterval: 250 * time.Millisecond}
	outage := &OutageError{}
	began, reached, hopeless := time.Now(), false, 0
	for tries := 1; ; tries++ {
		main := c.mains.first()
		rival, err := c.watched(ctx, main, r, try)
		problem, answered := errors.AsType[*api.Problem](err)
		if err == nil || answered && !transient(problem) {
			return err
		}
		if answered && problem.Leader != "" {
			rival = problem.Leader
		}
		c.mains.leave(main, rival)
		reached = reached || answered || !neverSent(err)
		outage.Unknown = outage.Unknown || r.key != "" && (answered && problem.Unknown || !answered && !neverSent(err))
		if outage.Last == nil || answered || ctx.Err() == nil && !reached {
			outage.Last = err // a main's own words say the most
		}
		// Waiting mends neither a certificate nor an offline machine.
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || answered && problem.Status == http.StatusBadGateway {
			hopeless++
		}
		known := c.mains.count()
		if ctx.Err() != nil || hopeless >= known || !reached && tries >= known && time.Since(began) > unreachablePatience {
			return outage
		}
		if tries%known == 0 {
			cluster.Sleep(ctx, pause.NextBackOff())
		}
	}
}

func transient(p *api.Problem) bool {
	return p.Status == http.StatusMisdirectedRequest || p.Status == http.StatusServiceUnavailable || p.Status == http.StatusBadGateway
}

func neverSent(err error) bool {
	_, unsent := errors.AsType[unsentError](err)
	return unsent
}

// unsentError is a failure before there was a connection to send on.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

func (c *Client) send(ctx context.Context, main string, r request) ([]byte, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, err := http.NewRequestWithContext(ctx, r.method, main+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	if r.key != "" {
		req.Header.Set("Idempotency-Key", r.key)
		req.Header.Set("Content-Type", "application/json")
	}
	reply, err := c.http.Do(req)
	if err != nil && !connected.Load() {
		return nil, unsentError{err}
	} else if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode < http.StatusMultipleChoices {
		return body, err
	}
	problem := api.Errorf(reply.StatusCode, "%s answered %s", main, reply.Status)
	_ = json.Unmarshal(body, problem) // a proxy's error page leaves the words above
	return nil, problem
}

package provider

import (
	"bytes"
	"io"
	"net/http"
	"net/url"

	"golang.org/x/time/rate"
)

// maxReply is several times the largest page that is asked for.
const maxReply = 8 << 20

// gate is the way out to a provider's HTTP API. It spends the budget, follows
// no redirect, and reads a reply whole within its bound.
type gate struct {
	budget    *rate.Limiter
	simulator *url.URL
}

func (g gate) send(req *http.Request) (*http.Response, []byte, error) {
	if g.budget.Wait(req.Context()) != nil {
		return nil, nil, &Error{Category: Throttled}
	}
	if g.simulator != nil {
		req.URL.Scheme, req.URL.Host = g.simulator.Scheme, g.simulator.Host
	}
	write := req.Method != http.MethodGet
	reply, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return nil, nil, unanswered(err, write)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReply+1))
	if err != nil || len(body) > maxReply {
		return nil, nil, &Error{Category: BadReply, Uncertain: write}
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	return reply, body, nil
}

// Do makes a gate the AWS SDK's HTTP client.
func (g gate) Do(req *http.Request) (*http.Response, error) {
	reply, _, err := g.send(req)
	return reply, err
}

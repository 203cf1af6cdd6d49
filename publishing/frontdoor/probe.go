package frontdoor

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// probeLife is how long an answer is reused, so load adds no probes.
	probeLife = 50 * time.Millisecond
	// lastLeaderWait is the head start of the main that led before.
	lastLeaderWait = 100 * time.Millisecond
	probeTimeout   = time.Second
)

// Prober finds the leader for a door that stands outside the cluster, by asking
// the mains whether they are ready.
type Prober struct {
	Mains     []string // HOST:PORT
	Transport http.RoundTripper

	mu      sync.Mutex
	address string
	leads   bool
	asked   time.Time
}

// Locate is for Door.Locate.
func (p *Prober) Locate(ctx context.Context) (address string, leads bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.asked) > probeLife && ctx.Err() == nil {
		ctx = context.WithoutCancel(ctx) // others wait for this answer too
		if !p.leads || p.status(ctx, p.address, lastLeaderWait) != http.StatusOK {
			p.address, p.leads = p.askAll(ctx)
		}
		p.asked = time.Now()
	}
	return p.address, p.leads
}

// askAll waits for the first answer, and then briefly for a better one.
func (p *Prober) askAll(ctx context.Context) (address string, leads bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var asking sync.WaitGroup
	var answering sync.Mutex
	for _, main := range p.Mains {
		asking.Go(func() {
			status := p.status(ctx, main, probeTimeout)
			answering.Lock()
			defer answering.Unlock()
			if status == http.StatusOK {
				address, leads = main, true
				cancel()
			} else if status != 0 && address == "" {
				address = main
				time.AfterFunc(lastLeaderWait, cancel)
			}
		})
	}
	asking.Wait()
	return address, leads
}

// status returns what a main's /readyz answers, or 0 if it does not.
func (p *Prober) status(ctx context.Context, address string, timeout time.Duration) int {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/readyz", nil)
	if err != nil {
		return 0
	}
	reply, err := p.Transport.RoundTrip(r)
	if err != nil {
		return 0
	}
	defer reply.Body.Close()
	_, _ = io.Copy(io.Discard, reply.Body) // so that the connection is kept
	return reply.StatusCode
}

package bench

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
)

const (
	// The probe starts a write on each survivor this often, without waiting for
	// earlier ones, since etcd holds a write that it forwarded to a dead leader.
	probeEvery   = 5 * time.Millisecond
	probeTimeout = time.Second
)

// subject is a three-node system, as the probe sees it.
type subject struct {
	b       *testing.B
	nodes   []*rig.Process
	urls    []string
	network *rig.Network
	http    *http.Client
	every   time.Duration // in place of probeEvery
	write   func(url, key string) *http.Request
	settle  func() (leader int) // restarts dead nodes and waits until all are well
}

// fault harms a node, and returns what undoes the harm, short of a restart.
type fault func(*subject, *rig.Process) (undo func())

func sigkill(_ *subject, p *rig.Process) func() {
	p.Signal(syscall.SIGKILL)
	return func() { <-p.Exited() }
}

func sigterm(_ *subject, p *rig.Process) func() {
	p.Signal(syscall.SIGTERM)
	return func() { <-p.Exited() }
}

func sigstop(_ *subject, p *rig.Process) func() {
	p.Pause()
	return p.Resume
}

func partition(s *subject, p *rig.Process) func() {
	s.network.Isolate(p)
	return s.network.Heal
}

func probeClient(trust *tls.Config) *http.Client {
	return &http.Client{Timeout: probeTimeout, Transport: &http.Transport{TLSClientConfig: trust, MaxIdleConnsPerHost: 256}}
}

// settled returns the leader at a random point in the cycle of heartbeats.
func (s *subject) settled() int {
	s.settle()
	s.connect()
	time.Sleep(200*time.Millisecond + rand.N(100*time.Millisecond))
	return s.settle()
}

// connect opens connections ahead, so that the probe's own handshakes do not
// take the processor from the failover. It asks for a path that neither system has.
func (s *subject) connect() {
	var opening sync.WaitGroup
	defer opening.Wait()
	for _, url := range slices.Repeat(s.urls, 12) {
		opening.Go(func() {
			if reply, err := s.http.Get(url + "/api/v1/nothing"); err == nil {
				_, _ = io.Copy(io.Discard, reply.Body)
				reply.Body.Close()
			}
		})
	}
}

// failover is the time from a fault on the leader to the first write that a
// survivor acknowledges.
func (s *subject) failover(harm fault) time.Duration {
	leader := s.settled()
	ctx, cancel := context.WithTimeout(s.b.Context(), regenttest.Patience)
	defer cancel()
	acknowledged := make(chan time.Time, 1)
	var writing sync.WaitGroup
	defer writing.Wait()
	ticker := time.NewTicker(cmp.Or(s.every, probeEvery))
	defer ticker.Stop()

	defer harm(s, s.nodes[leader])()
	began := time.Now()
	defer cancel()
	for {
		select {
		case at := <-acknowledged:
			return at.Sub(began)
		case <-ctx.Done():
			s.b.Fatal("no write was acknowledged")
		case <-ticker.C:
		}
		for _, url := range slices.Delete(slices.Clone(s.urls), leader, leader+1) {
			writing.Go(func() {
				if s.acknowledges(ctx, url) {
					select {
					case acknowledged <- time.Now():
					default:
					}
				}
			})
		}
	}
}

func (s *subject) acknowledges(ctx context.Context, url string) bool {
	reply, err := s.http.Do(s.write(url, api.NewID()).WithContext(ctx))
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	_, err = io.Copy(io.Discard, reply.Body)
	return err == nil && reply.StatusCode < http.StatusMultipleChoices
}

func (s *subject) everyNodeWrites() bool {
	return !slices.ContainsFunc(s.urls, func(url string) bool { return !s.acknowledges(s.b.Context(), url) })
}

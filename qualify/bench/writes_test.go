package bench

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/services/api"
)

const (
	writers     = 32
	writeRound  = 2 * time.Second
	writeRounds = 5
)

// BenchmarkWrites sends 32 clients at the leader of each system in turn. Only
// Regent's writes are over TLS, authenticated and audited.
func BenchmarkWrites(b *testing.B) {
	regent, c := startRegent(b, false)
	etcd, nomad := startEtcd(b, false), startNomad(b)
	epoch, etcdLeader, leader := c.Status().Epoch, etcd.urls[etcd.settle()], regent.urls[regent.settle()]
	var acknowledged int
	rates := medianRates(writeRounds,
		func() float64 {
			round := hammer(b, func(key string) *http.Request { return regent.write(leader, key) })
			acknowledged += round.count
			return round.rate
		},
		func() float64 {
			return hammer(b, func(key string) *http.Request { return etcd.write(etcdLeader, key) }).rate
		},
		func() float64 { return hammer(b, nomad.putVariable).rate },
	)
	for i, who := range []string{"Regent", "etcd", "Nomad"} {
		fmt.Printf("%-62s median %9.0f writes/s\n", "32 clients: "+who, rates[i])
	}
	atMost(b, "32 clients: etcd, over Regent", rates[1], rates[0], 1)
	atMost(b, "32 clients: Nomad, over Regent", rates[2], rates[0], 0.5)
	require.GreaterOrEqual(b, c.Count(`SELECT count(*) FROM audit JOIN projects ON name = subject COLLATE "C"`), acknowledged)
	require.Equal(b, epoch, c.Status().Epoch, "the load caused an election")
}

// medianRates alternates the rates, and returns the median of each.
func medianRates(rounds int, rates ...func() float64) (medians []float64) {
	for _, taken := range alternate(rounds, rates...) {
		medians = append(medians, median(taken))
	}
	return medians
}

// hammer counts the writes of one round. Each client is one lean HTTP/1.1
// connection, which leaves the two cores to what is measured.
func hammer(b *testing.B, write func(key string) *http.Request) written {
	request := write("any")
	dial := (&net.Dialer{}).DialContext
	if request.URL.Scheme == "https" {
		dial = (&tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}).DialContext
	}
	var conns []net.Conn
	for range writers {
		conn, err := dial(b.Context(), "tcp", request.URL.Host)
		require.NoError(b, err)
		defer conn.Close()
		conns = append(conns, conn)
	}
	return inParallel(b, writeRound, func(i int) func(context.Context) error {
		replies, wire := bufio.NewReader(conns[i]), &bytes.Buffer{}
		return func(context.Context) error {
			wire.Reset()
			_ = write(api.NewID()).Write(wire)
			if _, err := conns[i].Write(wire.Bytes()); err != nil {
				return err
			}
			reply, err := http.ReadResponse(replies, nil)
			if err != nil {
				return err
			}
			defer reply.Body.Close()
			if _, err = io.Copy(io.Discard, reply.Body); reply.StatusCode >= http.StatusMultipleChoices {
				return fmt.Errorf("a write was answered with %s", reply.Status)
			}
			return err
		}
	})
}

type written struct {
	count int
	rate  float64 // a second
}

// inParallel counts the writes that all writers begin in one round.
func inParallel(b *testing.B, round time.Duration, writer func(i int) func(context.Context) error) written {
	var writing errgroup.Group
	var done atomic.Int64
	began := time.Now()
	for i := range writers {
		write := writer(i)
		writing.Go(func() (err error) {
			for ; err == nil && time.Since(began) < round; done.Add(1) {
				err = write(b.Context())
			}
			return err
		})
	}
	require.NoError(b, writing.Wait())
	return written{int(done.Load()), float64(done.Load()) / time.Since(began).Seconds()}
}

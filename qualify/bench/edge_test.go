package bench

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/sites"
)

const (
	visitors   = 64
	manySites  = 1000
	edgeRound  = 1500 * time.Millisecond
	edgeRounds = 3
)

// BenchmarkEdge sends HTTPS through a main and a broker, beside Caddy in front of
// an ssh tunnel, which is the same job, and Caddy alone, which is a smaller one.
func BenchmarkEdge(b *testing.B) {
	block := make([]byte, 256<<10)
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header()["Content-Length"], w.Header()["Content-Type"] = []string{strconv.Itoa(size)}, []string{"application/octet-stream"}
		for ; size > 0; size -= len(block) {
			_, _ = w.Write(block[:min(size, len(block))])
		}
	}))
	defer origin.Close()
	upstream, first := origin.Listener.Addr(), regenttest.Ports(b)
	tunnel := regenttest.Loopback(first)
	startTunnel(b, tunnel, upstream.String())

	p := regenttest.StartPublisher(b, regenttest.Options{Mains: 3, Brokers: 1}, 0)
	p.AwaitLinks()
	leader, epoch := p.Leader(), p.Status().Epoch
	var hostnames []string
	grow := func(n int) (edges [3]string) {
		began, had := time.Now(), len(hostnames)
		for i := had; i < n; i++ {
			hostnames = append(hostnames, fmt.Sprintf("s%d.example.test", i))
			p.Publish(hostnames[i], upstream.(*net.TCPAddr).Port)
		}
		for live := 0; live < n; {
			before := live
			regenttest.Await(b, "more are live", func() bool {
				live = p.Count(`SELECT count(*) FROM sites WHERE state = $1`, sites.Live)
				return live > before
			})
		}
		fmt.Printf("%-62s        %9.2f s\n", fmt.Sprintf("publish: %d sites live", n-had), time.Since(began).Seconds())
		first += 2
		edges = [3]string{p.Edges[leader], regenttest.Loopback(first - 1), regenttest.Loopback(first)}
		startCaddy(b, edges[1], tunnel, hostnames)
		startCaddy(b, edges[2], upstream.String(), hostnames)
		return edges
	}
	resident := func() (total float64) {
		for _, pid := range []int{leader.PID(), p.Brokers[0].PID()} {
			memory, err := (&process.Process{Pid: int32(pid)}).MemoryInfo()
			require.NoError(b, err)
			total += float64(memory.RSS)
		}
		return total
	}

	edges := grow(1)
	download(b, edges[0], hostnames[0], 100<<20)
	before := resident()
	compareEdges(b, "1 GiB download", "MB/s", edges, func(edge string) float64 { return download(b, edge, hostnames[0], 1<<30) })
	atMost(b, "memory of main and broker: after 1 GiB, over after 100 MiB", resident(), before, 1.25)
	compareEdges(b, "1 KiB replies", "requests/s", edges, func(edge string) float64 { return browse(b, edge, hostnames) })
	compareEdges(b, "1 KiB replies, 1,000 sites", "requests/s", grow(manySites), func(edge string) float64 { return browse(b, edge, hostnames) })
	require.Equal(b, epoch, p.Status().Epoch, "the load on the leader's edge caused an election")
}

func compareEdges(b *testing.B, name, unit string, edges [3]string, rate func(edge string) float64) {
	at := func(i int) func() float64 { return func() float64 { return rate(edges[i]) } }
	medians := medianRates(edgeRounds, at(0), at(1), at(2))
	for i, who := range []string{"Regent", "Caddy and ssh -R", "Caddy alone"} {
		fmt.Printf("%-62s median %9.0f %s\n", name+": "+who, medians[i], unit)
	}
	atMost(b, name+": Caddy and ssh -R, over Regent", medians[1], medians[0], 1)
	atMost(b, name+": Caddy alone, over Regent", medians[2], medians[0], 1/0.7)
}

// visitor is a lean HTTP/1.1 client, which leaves the two cores to what is measured.
type visitor struct {
	*tls.Conn
	replies *bufio.Reader
	buffer  []byte
}

func newVisitor(b *testing.B, edge, hostname string) visitor {
	conn, err := tls.Dial("tcp", edge, &tls.Config{ServerName: hostname, InsecureSkipVerify: true})
	require.NoError(b, err)
	return visitor{conn, bufio.NewReader(conn), make([]byte, 64<<10)}
}

func (v visitor) get(hostname string, size int) error {
	if _, err := fmt.Fprintf(v, "GET /%d HTTP/1.1\r\nHost: %s\r\nUser-Agent: bench\r\nAccept-Encoding: identity\r\n\r\n", size, hostname); err != nil {
		return err
	}
	reply, err := http.ReadResponse(v.replies, nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, reply.Body, v.buffer)
	if err == nil && (reply.StatusCode != http.StatusOK || n != int64(size)) {
		err = fmt.Errorf("%s, with %d of %d bytes", reply.Status, n, size)
	}
	return err
}

func download(b *testing.B, edge, hostname string, size int) (megabytesPerSecond float64) {
	v := newVisitor(b, edge, hostname)
	defer v.Close()
	began := time.Now()
	require.NoError(b, v.get(hostname, size))
	return float64(size) / 1e6 / time.Since(began).Seconds()
}

// browse asks for the sites in turn, over connections that are open already.
func browse(b *testing.B, edge string, hostnames []string) (perSecond float64) {
	var all []visitor
	for range visitors {
		all = append(all, newVisitor(b, edge, hostnames[0]))
	}
	var browsing errgroup.Group
	var done atomic.Int64
	began := time.Now()
	for _, v := range all {
		browsing.Go(func() (err error) {
			defer v.Close()
			for err == nil && time.Since(began) < edgeRound {
				err = v.get(hostnames[int(done.Add(1))%len(hostnames)], 1<<10)
			}
			return err
		})
	}
	require.NoError(b, browsing.Wait())
	return float64(done.Load()) / time.Since(began).Seconds()
}

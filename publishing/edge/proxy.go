package edge

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"sync"
	"time"

	"github.com/regent/regent/broker/link"
)

const (
	// A connection to a port takes a round trip to the machine, so it is kept.
	idlePerPort  = 256
	idleInAll    = 1024
	poolTimeout  = 90 * time.Second
	maxReplyHead = 256 << 10
	copyBuffer   = 128 << 10
)

// ErrOffline is what Dial returns for a machine that has no link to this main.
var ErrOffline = errors.New("the machine is offline")

func newPool(dial func(context.Context, string, int) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			machineID, port, _ := net.SplitHostPort(address) // as rewrite joined them
			number, _ := strconv.Atoi(port)
			return dial(ctx, machineID, number)
		},
		MaxIdleConnsPerHost: idlePerPort, MaxIdleConns: idleInAll, IdleConnTimeout: poolTimeout,
		MaxResponseHeaderBytes: maxReplyHead, DisableCompression: true, ExpectContinueTimeout: time.Second,
	}
}

func newProxy(transport http.RoundTripper) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite: rewrite, Transport: transport, BufferPool: &buffers{}, ErrorHandler: explain,
		ModifyResponse: func(reply *http.Response) error {
			cleanReply(reply.Header)
			return nil
		},
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug), // only of streams that were cut
	}
}

func rewrite(p *httputil.ProxyRequest) {
	x := exchangeOf(p.In)
	p.Out.URL.Scheme, p.Out.URL.Host = "http", net.JoinHostPort(x.target.MachineID, strconv.Itoa(x.target.Port))
	p.Out.URL.RawQuery = p.In.URL.RawQuery // nothing here reads it, so the site gets it as it was sent
	cleanRequest(p.Out.Header)
	forwardedFor(p.Out.Header, x.client, p.In.Host)
}

func explain(w http.ResponseWriter, r *http.Request, err error) {
	refusal, refused := errors.AsType[link.Refusal](err)
	why := brokenSite
	switch {
	case errors.Is(err, ErrOffline):
		why = offlineSite
	case refusal == link.ErrCrowded:
		why = busyEdge
	case refused:
		why = stoppedSite
	}
	if exchangeOf(r).probe { // visitors are not told about the machine
		why.Reason = err.Error()
	}
	why.write(w)
}

type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte {
	if buffer, ok := b.pool.Get().(*[copyBuffer]byte); ok {
		return buffer[:]
	}
	return make([]byte, copyBuffer)
}

func (b *buffers) Put(buffer []byte) { b.pool.Put((*[copyBuffer]byte)(buffer)) }

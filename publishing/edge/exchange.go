package edge

import (
	"context"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/regent/regent/broker/link"
)

// exchange is one request in progress, and the writer of its reply.
type exchange struct {
	http.ResponseWriter
	host    string
	client  netip.Addr
	proxied bool // client is a declared proxy, or its loopback, and so could be anyone
	probe   bool
	target  *Target
	cancel  context.CancelFunc
	cork    *link.Corked
	unsent  int64 // of a reply whose length is known

	reading, writing wait
	uploading        atomic.Bool // an HTTP/1 request's body has yet to end

	mu   sync.Mutex
	over bool // and its ResponseWriter may not be touched
}

type exchangeKey struct{}

func exchangeOf(r *http.Request) *exchange { return r.Context().Value(exchangeKey{}).(*exchange) }

// wait is how many sweeps have seen one wait for the client, plus one, or zero.
type wait struct{ sweeps atomic.Int32 }

func (w *wait) begin() { w.sweeps.Store(1) }
func (w *wait) end()   { w.sweeps.Store(0) }

func (w *wait) sweep() (stalled bool) {
	n := w.sweeps.Load()
	return n > 0 && w.sweeps.CompareAndSwap(n, n+1) && n > stallSweeps
}

func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func (x *exchange) WriteHeader(status int) {
	h := x.Header()
	if _, given := h["Content-Type"]; !given {
		h["Content-Type"] = nil // or the server would guess one
	}
	if length := h["Content-Length"]; len(length) == 1 {
		x.unsent, _ = strconv.ParseInt(length[0], 10, 64)
	}
	if status >= http.StatusOK && x.uploading.Load() {
		h.Set("Connection", "close") // a full-duplex server cannot tell what is left from the next request
	}
	x.ResponseWriter.WriteHeader(status)
}

// Write holds nothing back of a reply that comes in parts. The proxy itself does
// so only when the length is unknown.
func (x *exchange) Write(p []byte) (n int, err error) {
	x.writing.begin()
	defer x.writing.end()
	err = x.cork.Together(len(p), func() (err error) {
		n, err = x.ResponseWriter.Write(p)
		if x.unsent -= int64(n); err == nil && x.unsent > 0 {
			err = http.NewResponseController(x.ResponseWriter).Flush()
		}
		return err
	})
	return n, err
}

// FlushError is for http.ResponseController.
func (x *exchange) FlushError() error {
	x.writing.begin()
	defer x.writing.end()
	return http.NewResponseController(x.ResponseWriter).Flush()
}

// abort also ends a read or write that waits for the client.
func (x *exchange) abort() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.over {
		x.cancel()
		control, past := http.NewResponseController(x.ResponseWriter), time.Unix(1, 0)
		_, _ = control.SetReadDeadline(past), control.SetWriteDeadline(past)
	}
}

// upload is a request's body.
type upload struct {
	io.ReadCloser
	x *exchange
}

func (u *upload) Read(p []byte) (int, error) {
	u.x.reading.begin()
	defer u.x.reading.end()
	n, err := u.ReadCloser.Read(p)
	if err == io.EOF {
		u.x.uploading.Store(false)
	}
	return n, err
}

// Close reads what is left of the body.
func (u *upload) Close() error {
	u.x.reading.begin()
	defer u.x.reading.end()
	return u.ReadCloser.Close()
}

package link

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// download visits a port that sends body and closes. asked has the main's answer to
// each request for an express, once that has ended.
func download(t *testing.T, body []byte) (main *Conn, port net.Conn, asked chan error) {
	main, broker, _ := pair(t)
	asked = make(chan error, 2)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == ExpressProtocol {
			asked <- main.AcceptExpress(w, r)
		} else if lane, err := AcceptLane(w); assert.NoError(t, err) {
			main.Join(lane)
		}
	}))
	t.Cleanup(server.Close)
	dial := func(ctx context.Context) (*Conn, error) {
		return DialLane(ctx, func(ctx context.Context, header http.Header) (Upgraded, error) {
			trust := server.Client().Transport.(*http.Transport).TLSClientConfig
			return Upgrade(ctx, server.Listener.Addr().String(), trust, header, func(*http.Response) error { return errors.New("refused") })
		})
	}
	serve(t, broker, nil, WithLane(dial, nil, []Handler{Reach.Stream(func(ctx context.Context, visit Visit, s *Stream) error {
		near, far := net.Pipe()
		go func() {
			_, _ = far.Write(body)
			far.Close()
		}()
		visit.Serve(ctx, s, near)
		return nil
	})})...)
	port, err := main.DialPort(t.Context(), 80)
	require.NoError(t, err)
	t.Cleanup(func() { port.Close() })
	return main, port, asked
}

func noise(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	return body
}

func arrives(t *testing.T, want []byte, from io.Reader) {
	t.Helper()
	got, err := io.ReadAll(from)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(want, got))
}

func TestOnlyALongDownloadMovesToAnExpress(t *testing.T) {
	long, short := noise(2*expressAfter), noise(expressAfter-1)
	_, port, _ := download(t, short)
	arrives(t, short, port)
	assert.Empty(t, expressRoom)

	_, port, asked := download(t, long)
	arrives(t, long, port)
	assert.Len(t, expressRoom, 1)
	port.Close()
	assert.NoError(t, <-asked)
	assert.Empty(t, expressRoom)
}

func TestWithNoRoomADownloadStaysInItsLane(t *testing.T) {
	for range cap(expressRoom) {
		expressRoom <- struct{}{}
		defer func() { <-expressRoom }()
	}
	body := noise(2 * expressAfter)
	_, port, asked := download(t, body)
	arrives(t, body, port)
	assert.ErrorIs(t, <-asked, ErrCrowded)
	assert.Empty(t, asked, "the broker asks once")
}

// Revoking a machine cuts its link, and must not wait for the broker to hang up.
func TestAnExpressEndsWithItsLink(t *testing.T) {
	main, port, asked := download(t, make([]byte, 16*expressAfter))
	_, err := io.CopyN(io.Discard, port, 2*expressAfter)
	require.NoError(t, err)
	main.Close()
	select {
	case err = <-asked:
		assert.NoError(t, err)
	case <-time.After(time.Minute):
		t.Fatal("the main still holds the express")
	}
	_, err = io.Copy(io.Discard, port)
	assert.Error(t, err, "a cut download passed for a whole one")
}

func TestAnExpressNeedsItsTicket(t *testing.T) {
	main, _, _ := download(t, nil)
	r := httptest.NewRequest(http.MethodGet, Path, nil)
	r.Header.Set(ticketHeader, "guess")
	assert.ErrorContains(t, main.AcceptExpress(httptest.NewRecorder(), r), "ticket")
}

package dnssim

import (
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"time"

	"github.com/letsencrypt/pebble/v2/ca"
	"github.com/letsencrypt/pebble/v2/db"
	"github.com/letsencrypt/pebble/v2/va"
	"github.com/letsencrypt/pebble/v2/wfe"
)

// CA is Pebble, an ACME CA for tests, on loopback.
type CA struct {
	URL   string         // of its directory
	Roots *x509.CertPool // that verify that URL
	Root  *x509.Certificate
	// Orders counts the orders that were asked for.
	Orders atomic.Int64
	// RateLimited makes it refuse new orders with 429.
	RateLimited atomic.Bool

	server *httptest.Server
}

// StartCA starts a CA that checks challenges at the simulator's name server, and
// at no other.
func (s *Simulator) StartCA() (*CA, error) { return s.startCA(0, 0) }

func (s *Simulator) startCA(port int, life time.Duration) (*CA, error) {
	// Pebble's only settings for these. It would sleep, and fail at random.
	err := errors.Join(os.Setenv("PEBBLE_VA_NOSLEEP", "1"), os.Setenv("PEBBLE_WFE_NONCEREJECT", "0"), os.Setenv("PEBBLE_AUTHZREUSE", "0"), os.Unsetenv("PEBBLE_VA_ALWAYS_VALID"))
	if err != nil {
		return nil, err
	}
	quiet, store := log.New(io.Discard, "", 0), db.NewMemoryStore()
	signer := ca.New(quiet, store, "", "ecdsa", 0, 1, map[string]ca.Profile{"default": {ValidityPeriod: uint64(life.Seconds())}})
	front := wfe.New(quiet, store, va.New(quiet, 0, 0, false, s.Nameserver, store), signer, []string{"pebble.invalid"}, false, false, 0, 0)
	pebble := front.Handler()

	listener, err := listen(port)
	if err != nil {
		return nil, err
	}
	c := &CA{Roots: x509.NewCertPool(), Root: signer.GetRootCert(0).Cert}
	c.server = &httptest.Server{Listener: listener, Config: &http.Server{ErrorLog: quiet, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/order-plz" {
			if c.Orders.Add(1); c.RateLimited.Load() {
				w.Header().Set("Content-Type", "application/problem+json")
				w.WriteHeader(http.StatusTooManyRequests)
				_, _ = io.WriteString(w, `{"type": "urn:ietf:params:acme:error:rateLimited", "status": 429, "detail": "too many orders"}`)
				return
			}
		}
		pebble.ServeHTTP(w, r)
	})}}
	c.server.StartTLS()
	c.URL = c.server.URL + wfe.DirectoryPath
	c.Roots.AddCert(c.server.Certificate())
	return c, nil
}

// Close stops it.
func (c *CA) Close() { c.server.Close() }

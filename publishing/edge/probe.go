package edge

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
)

// probeHeader carries Config.ProbeKey.
const probeHeader = "Regent-Probe"

// Probe asks the edge at an address for a site's first page, over HTTPS, at the
// target that is wanted for it. Any answer of the site's own passes.
func (e *Edge) Probe(ctx context.Context, address, host string, roots *x509.CertPool) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/", nil)
	if err != nil {
		return err
	}
	r.Host = host
	r.Header.Set(probeHeader, e.config.ProbeKey)
	r.Header.Set("User-Agent", "regent-probe")
	reply, err := (&http.Transport{TLSClientConfig: &tls.Config{ServerName: host, RootCAs: roots}, DisableKeepAlives: true}).RoundTrip(r)
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("it did not answer in time")
	} else if err != nil {
		return fmt.Errorf("the edge at %s failed: %w", address, err)
	}
	defer reply.Body.Close()
	if problem := reply.Header.Get(problemHeader); problem != "" {
		return fmt.Errorf("%.300s", problem)
	}
	return nil
}

package machines_test

import (
	"compress/gzip"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/services/machines"
)

// holdsAnExpress looks at the leader's goroutines, since a visitor cannot tell.
func (c fleet) holdsAnExpress() bool {
	profile, err := gzip.NewReader(strings.NewReader(c.Send(c.Leader(), regenttest.Request{Path: "/api/v1/profiles/goroutine", Token: c.Token}).Body))
	require.NoError(c.t, err)
	names, err := io.ReadAll(profile)
	require.NoError(c.t, err)
	return strings.Contains(string(names), "AcceptExpress")
}

func TestADownloadGetsAnExpressAfterARenewalAndLosesItAtARevocation(t *testing.T) {
	t.Parallel()
	p := regenttest.StartPublisher(t, regenttest.Options{Mains: 1, Brokers: 1}, 0)
	c := fleet{p.Cluster, t}
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for block, more := make([]byte, 1<<20), r.URL.Path == "/endless"; more; {
			_, err := w.Write(block)
			more = err == nil
		}
	}))
	defer origin.Close()
	p.Publish("app.example.test", origin.Listener.Addr().(*net.TCPAddr).Port)
	p.AwaitSite("app.example.test", sites.Live) // its probe has opened the lane

	old := c.machine("m1").KeyID
	c.renew("m1")
	c.await("m1", "has a new key", func(m machines.Machine) bool { return m.KeyID != old })
	regenttest.Await(t, "the main has forgotten the old key", func() bool {
		roll, _ := os.ReadFile(filepath.Join(c.Mains[0].Dir, "machines.json"))
		return !strings.Contains(string(roll), old)
	})

	reply, err := p.Visitor(c.Mains[0]).Get("https://app.example.test/endless")
	require.NoError(t, err)
	defer reply.Body.Close()
	regenttest.Await(t, "the download has moved", func() bool {
		_, err = io.CopyN(io.Discard, reply.Body, 8<<20)
		require.NoError(t, err)
		return c.holdsAnExpress()
	})

	c.MustRegent("machine", "revoke", "m1")
	regenttest.Await(t, "the express has ended", func() bool { return !c.holdsAnExpress() })
	_, err = io.Copy(io.Discard, reply.Body)
	assert.Error(t, err, "a cut download passed for a whole one")
}

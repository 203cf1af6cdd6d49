package sites_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

const app = "app.example.test"

func listen(t *testing.T, handler http.HandlerFunc) (port int) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

// serve starts a site that says its name and then the Authorization and body that
// it was sent, and echoes WebSockets.
func serve(t *testing.T, name string) (port int) {
	return listen(t, func(w http.ResponseWriter, r *http.Request) {
		if !websocket.IsWebSocketUpgrade(r) {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprint(w, name, r.Header.Get("Authorization"), string(body))
		} else if ws, err := (&websocket.Upgrader{}).Upgrade(w, r, nil); err == nil {
			defer ws.Close()
			for kind, message, err := ws.ReadMessage(); err == nil; kind, message, err = ws.ReadMessage() {
				_ = ws.WriteMessage(kind, message)
			}
		}
	})
}

// visit returns a 200's body, or else the status or the error.
func visit(visitor *http.Client, hostname string) string {
	request, _ := http.NewRequest(http.MethodGet, "https://"+hostname, nil)
	return send(visitor, request)
}

func send(visitor *http.Client, request *http.Request) string {
	reply, err := visitor.Do(request)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return err.Error()
	} else if reply.StatusCode != http.StatusOK {
		return fmt.Sprint(reply.StatusCode)
	}
	return string(body)
}

func socket(t *testing.T, visitor *http.Client, hostname string) (echoes func() bool) {
	transport := visitor.Transport.(*http.Transport)
	ws, reply, err := (&websocket.Dialer{NetDialContext: transport.DialContext, TLSClientConfig: transport.TLSClientConfig}).Dial("wss://"+hostname, nil)
	require.NoError(t, err)
	reply.Body.Close()
	t.Cleanup(func() { ws.Close() })
	return func() bool {
		_ = ws.WriteMessage(websocket.TextMessage, []byte("hello"))
		_, message, _ := ws.ReadMessage()
		return string(message) == "hello"
	}
}

func zone(p *regenttest.Publisher) []string {
	lines := []string{}
	for _, e := range p.World.Entries(regenttest.Zone) {
		lines = append(lines, fmt.Sprint(e.Name, " ", e.Type, " ", e.Value))
	}
	slices.Sort(lines)
	return lines
}

func awaitZone(t *testing.T, p *regenttest.Publisher, want ...string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("the zone is %q", zone(p))
		}
	}()
	regenttest.Await(t, fmt.Sprintf("the zone is %q", want), func() bool { return slices.Equal(zone(p), want) })
}

func alias(hostname string) string { return hostname + " CNAME regent-edge.example.test" }

func edgeAt(n int) string { return fmt.Sprint("regent-edge.example.test A 127.0.0.", 100+n) }

func awaitProblem(t *testing.T, p *regenttest.Publisher, hostname, text string) (site sites.Site) {
	t.Helper()
	regenttest.Await(t, hostname+" says: "+text, func() bool {
		site = regenttest.Get[sites.Site](p.Cluster, client.Path("sites", hostname))
		return strings.Contains(site.Problem, text)
	})
	return site
}

func open(p *regenttest.Publisher, kind string) []inbox.Item {
	return regenttest.Get[api.List[inbox.Item]](p.Cluster, client.Path("inbox")+"?kind="+kind).Items
}

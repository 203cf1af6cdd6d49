package frontdoor_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/frontdoor"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func TestAFailoverIsOnlyAPause(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3, Prepare: func(m *rig.Main) { m.Argv = append(m.Argv, "--trusted-proxy", "127.0.0.1") }})
	trust, err := client.Trust(c.CAFile())
	require.NoError(t, err)
	transport := &http.Transport{TLSClientConfig: trust}
	prober := &frontdoor.Prober{Mains: []string{c.Mains[0].Listen, c.Mains[1].Listen, c.Mains[2].Listen}, Transport: transport}
	door := &frontdoor.Door{Locate: prober.Locate, Transport: transport}
	send := func(method, path, body string) *httptest.ResponseRecorder {
		r, w := httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body)), httptest.NewRecorder()
		r.RemoteAddr = "192.0.2.7:1234"
		r.Header.Set("Authorization", "Bearer "+c.Token)
		r.Header.Set("X-Forwarded-For", "198.51.100.1")
		door.ServeHTTP(w, r)
		return w
	}
	made := 0
	create := func() {
		made++
		reply := send(http.MethodPost, "/api/v1/projects", fmt.Sprintf(`{"name": "p%d"}`, made))
		require.Equal(t, http.StatusCreated, reply.Code, reply.Body)
	}

	for _, harm := range []func(*rig.Main){(*rig.Main).Pause, (*rig.Main).Kill} {
		c.Heal()
		leader := c.Leader()
		create()
		harm(leader)
		create()
	}
	assert.Equal(t, made, c.Count(`SELECT count(*) FROM audit WHERE action = 'project.create' AND refusal = '' AND address = '192.0.2.7'`))
	assert.Equal(t, http.StatusRequestEntityTooLarge, send(http.MethodPost, "/api/v1/projects", strings.Repeat(" ", 1<<20+1)).Code)

	c.Leader().Kill()
	assert.Contains(t, send(http.MethodGet, "/api/v1/cluster", "").Body.String(), `"seen_by"`, "the last main still answers")
}

func TestAWebSocketPassesThrough(t *testing.T) {
	main := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := (&websocket.Upgrader{}).Upgrade(w, r, nil); assert.NoError(t, err) {
			defer conn.Close()
			kind, message, _ := conn.ReadMessage()
			assert.NoError(t, conn.WriteMessage(kind, message))
		}
	}))
	defer main.Close()
	door := httptest.NewServer(&frontdoor.Door{Transport: main.Client().Transport, Locate: func(context.Context) (string, bool) { return main.Listener.Addr().String(), true }})
	defer door.Close()

	conn, reply, err := websocket.DefaultDialer.Dial("ws://"+door.Listener.Addr().String(), http.Header{"Origin": {door.URL}})
	require.NoError(t, err)
	defer reply.Body.Close()
	defer conn.Close()
	require.NoError(t, conn.WriteMessage(websocket.TextMessage, []byte("hello")))
	_, echo, err := conn.ReadMessage()
	require.NoError(t, err)
	assert.Equal(t, "hello", string(echo))
}

func TestOnlyADeclaredProxyIsBelieved(t *testing.T) {
	proxies, err := frontdoor.ParseProxies([]string{" 10.0.0.0/24", "::1"})
	require.NoError(t, err)
	handler := frontdoor.Believe(proxies, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, api.ClientAddress(r)+" "+api.Origin(r))
	}))
	for _, test := range []struct{ peer, host, forwardedFor, want string }{
		{"192.0.2.1:1", "localhost", "198.51.100.1", "192.0.2.1 https://localhost"},
		{"10.0.0.1:1", "localhost", "198.51.100.1", "198.51.100.1 http://localhost"},
		{"[::1]:1", "localhost", "10.0.0.9, 198.51.100.1, 10.0.0.2", "198.51.100.1 http://localhost"},
		{"10.0.0.1:1", "localhost", "198.51.100.1, nonsense", "10.0.0.1 http://localhost"},
		{"10.0.0.1:1", "regent.example.test", "", "10.0.0.1 https://regent.example.test"},
	} {
		r, w := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		r.RemoteAddr, r.Host = test.peer, test.host
		r.Header = http.Header{"X-Forwarded-For": {test.forwardedFor}, "X-Forwarded-Proto": {"http"}}
		handler.ServeHTTP(w, r)
		assert.Equal(t, test.want, w.Body.String())
	}
	_, err = frontdoor.ParseProxies([]string{"proxy.example.test"})
	require.ErrorContains(t, err, "not an IP address")
}

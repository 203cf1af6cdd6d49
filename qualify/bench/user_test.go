package bench

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
)

// user is somebody with a login, whose connection stays open.
type user struct {
	b     *testing.B
	http  *http.Client
	login string
}

func newUser(b *testing.B, c *regenttest.Cluster, login string) user {
	trust, err := client.Trust(c.CAFile())
	require.NoError(b, err)
	return user{b, &http.Client{Transport: &http.Transport{TLSClientConfig: trust}}, login}
}

func (u user) asBrowser(r *http.Request) {
	r.Header.Set("Cookie", "__Host-"+string(api.LoginCookie)+"="+u.login)
	r.Header.Set("Origin", "https://"+r.URL.Host)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
}

// fetch returns the length of a reply, which must be a success. It follows a
// form to the page after it.
func (u user) fetch(m *rig.Main, method, path, body string, dress func(*http.Request)) int {
	r, err := http.NewRequestWithContext(u.b.Context(), method, m.URL()+path, strings.NewReader(body))
	require.NoError(u.b, err)
	dress(r)
	reply, err := u.http.Do(r)
	require.NoError(u.b, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	require.NoError(u.b, err)
	ended := reply.Request.URL.Path
	require.True(u.b, reply.StatusCode < http.StatusMultipleChoices && ended != "/login" && ended != "/verify", "%s %s: %s at %s: %s", method, path, reply.Status, ended, text)
	return len(text)
}

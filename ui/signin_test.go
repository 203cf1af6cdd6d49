package ui_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/people/signin"
	"github.com/regent/regent/ui/uitest"
)

func (j *journey) scan() {
	j.seed = strings.ReplaceAll(j.Text("#seed"), " ", "")
	j.Type("Code", regenttest.Code(j.t, j.seed))
}

func (j *journey) setUp() (recoveryCodes []string) {
	link := j.c.MustRegent("person", "recover", "--data-dir", j.c.Mains[0].Dir)
	j.Open(link)
	j.Inspect("setup")
	offered := j.Text("#seed")
	j.Type("Name", "First ")
	j.Type("Password", password)
	j.Type("Code", "12345")
	j.Press("Finish setup")
	j.Want("not the code for this key")
	require.Equal(j.t, offered, j.Text("#seed"), "the app has this key by now")
	j.Type("Password", password)
	j.scan()
	j.Press("Finish setup")
	j.Inspect("recovery-codes")
	recoveryCodes = strings.Fields(j.Text("#codes"))
	require.Len(j.t, recoveryCodes, 10)

	require.Len(j.t, j.Cookies(), 2)
	for _, cookie := range j.Cookies() {
		assert.True(j.t, cookie.HTTPOnly && cookie.SameSite == "Lax", cookie.Name)
		if cookie.Name == "regent_login" {
			assert.WithinDuration(j.t, time.Now().Add(14*24*time.Hour), time.Unix(int64(cookie.Expires), 0), time.Hour)
		}
	}
	j.Press("I have saved them")
	j.signedInAs("first", "owner")
	j.Open(link)
	j.Want("This link is used")
	j.Inspect("used-link")
	return recoveryCodes
}

func (j *journey) signIn(name, password, code string) {
	j.Type("Name", name)
	j.Type("Password", password)
	j.Type("Code", code)
	j.Press("Sign in")
}

func (j *journey) signInWithCodes(codes []string) {
	j.visit("/")
	j.signOut()
	j.Inspect("sign-in")
	j.weigh("sign-in", 15_000)

	j.signIn(`"><img src=x>`, password, codes[0])
	j.Want("is wrong")
	j.Inspect("sign-in-refused")
	j.visit("/login?next=//example.test/")
	j.signIn("FIRST", password, strings.ToUpper(codes[0]))
	j.signedInAs("first", "owner")
	j.Want("9 left")
}

func (j *journey) addAPasskey() {
	j.c.Tamper(`UPDATE tokens SET verified_at = now() - interval '11 minutes'; UPDATE people SET totp_step = 0`)
	j.Press("Add a passkey")
	j.Want("Confirm that it is you")
	j.Inspect("verify")
	j.Type("Password", password)
	j.Type("Code", regenttest.Code(j.t, j.seed))
	j.Press("Confirm")
	hostile := "<b>key</b>" + strings.Repeat("w", 60)
	j.Type("Name", hostile)
	j.Inspect("add-passkey")
	j.Press("Add passkey")
	j.Want(hostile)
	j.Inspect("account")

	j.signOut()
	j.Press("Sign in with a passkey")
	j.signedInAs("first", "owner")
}

func (j *journey) racePasskeyAnswer() {
	answer := func() string {
		body, err := json.Marshal(signin.Proof{Passkey: uitest.Eval[string](j.Browser, `fetch("/api/v1/sign-in/passkey").then(r => r.json())
			.then(b => navigator.credentials.get({publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(JSON.parse(b.options))})).then(JSON.stringify)`)})
		require.NoError(j.t, err)
		return string(body)
	}
	post := func(url, body string) func() regenttest.Reply {
		status := make(chan int, 1)
		go func() {
			defer close(status)
			if reply, err := http.Post(url+"/api/v1/sign-in", "application/json", strings.NewReader(body)); err == nil {
				reply.Body.Close()
				status <- reply.StatusCode
			}
		}()
		return func() regenttest.Reply { return regenttest.Reply{Status: <-status} }
	}
	body := answer()
	twice := func() func() regenttest.Reply { return post(j.dashboard, body) }
	assert.Equal(j.t, []int{http.StatusCreated, http.StatusUnauthorized}, j.c.Race(twice, twice))
}

func (j *journey) pairACLI() {
	home := j.t.TempDir()
	regent := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(j.t.Context(), j.c.Binary, args...)
		cmd.Env = []string{"HOME=" + home, "XDG_CONFIG_HOME=" + home, "GORACE=atexit_sleep_ms=0"}
		return cmd
	}
	ask := func() (*exec.Cmd, io.Reader) {
		cmd := regent("login", j.c.Mains[0].Listen, "--ca-file", j.c.CAFile(), "--name", "laptop")
		stderr, err := cmd.StderrPipe()
		require.NoError(j.t, err)
		require.NoError(j.t, cmd.Start())
		for said := bufio.NewReader(stderr); ; {
			line, err := said.ReadString('\n')
			require.NoError(j.t, err, line)
			if link := regexp.MustCompile(`http://\S+`).FindString(line); link != "" {
				j.Open(link)
				return cmd, said
			}
		}
	}

	cmd, stderr := ask()
	j.Press("Deny")
	said, _ := io.ReadAll(stderr)
	assert.Contains(j.t, string(said), "denied")
	require.Error(j.t, cmd.Wait())

	j.c.Tamper(`UPDATE tokens SET verified_at = now() - interval '11 minutes'`)
	cmd, _ = ask()
	j.Press("Confirm with a passkey")
	j.Want("laptop")
	j.Inspect("approve-cli")
	j.Press("Approve")
	require.NoError(j.t, cmd.Wait())
	saved, err := os.Stat(filepath.Join(home, "regent", "login.json"))
	require.NoError(j.t, err)
	assert.Equal(j.t, os.FileMode(0o600), saved.Mode().Perm())
	assert.Contains(j.t, regenttest.Run(j.t, regent("whoami")).Stdout, "first")
	assert.Contains(j.t, j.c.MustRegent("token", "list"), "laptop-")
	assert.Zero(j.t, regenttest.Run(j.t, regent("logout")).Code)
	assert.NotContains(j.t, j.c.MustRegent("token", "list"), "laptop-")
	assert.Contains(j.t, regenttest.Run(j.t, regent("whoami")).Stderr, "regent login")
}

func (j *journey) changeEverything() {
	j.c.MustRegent("token", "create", "monitoring")
	j.visit("/account")
	j.Press("Revoke monitoring")
	j.Want("Revoke the token “monitoring”?")
	j.Press("Revoke")
	assert.NotContains(j.t, j.c.MustRegent("token", "list"), "monitoring")

	j.Press("Change password")
	j.Type("New password", "another "+password)
	j.Press("Change password")
	assert.Equal(j.t, 1, j.c.Count(`SELECT count(*) FROM tokens WHERE kind = 'login'`))
	j.Press("Replace authenticator")
	j.scan()
	j.Press("Replace")
	j.Press("Renew recovery codes")
	j.Press("Renew")
	j.Press("I have saved them")
	j.visit("/account")
	j.Want("10 left")

	j.signOut()
	j.c.Tamper(`UPDATE people SET totp_step = 0`)
	j.signIn("first", "another "+password, regenttest.Code(j.t, j.seed))
	j.signedInAs("first", "owner")
}

func (j *journey) endARevokedStream() {
	r, err := http.NewRequestWithContext(j.t.Context(), http.MethodGet, j.dashboard+"/events?section=/sessions", nil)
	require.NoError(j.t, err)
	r.Header.Set("Authorization", "Bearer "+j.c.NewPerson("listener", "viewer").Token)
	opened := time.Now()
	stream, err := http.DefaultTransport.RoundTrip(r)
	require.NoError(j.t, err)
	defer stream.Body.Close()
	require.Equal(j.t, "text/event-stream", stream.Header.Get("Content-Type"))
	j.c.MustRegent("person", "remove", "listener")
	_, err = io.Copy(io.Discard, stream.Body)
	require.NoError(j.t, err)
	assert.Less(j.t, time.Since(opened), time.Minute, "it has not ended by age")
}

func (j *journey) inviteAndRecover() {
	j.Open(j.c.MustRegent("person", "invite", "second", "--role", "operator"))
	j.Inspect("invitation")
	j.Type("Password", password)
	j.scan()
	j.Press("Accept invitation")
	j.Press("I have saved them")
	j.signedInAs("second", "operator")
	j.c.MustRegent("person", "remove", "second")
	j.visit("/")
	j.Want("Sign in with a passkey")

	j.Open(j.c.MustRegent("person", "recover", "--data-dir", j.c.Mains[0].Dir))
	j.Type("Password", password)
	j.scan()
	j.Press("Replace and sign in")
	j.Press("I have saved them")
	j.signedInAs("first", "owner")
	assert.Zero(j.t, j.c.Count(`SELECT count(*) FROM passkeys`))
	assert.Equal(j.t, 1, j.c.Count(`SELECT count(*) FROM tokens WHERE kind = 'login'`))
}

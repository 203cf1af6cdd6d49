package signin_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
	"github.com/regent/regent/services/people/signin"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

// post is a request with no idempotency key, so that a repeat is a second one.
func post(t *testing.T, path string, in any) regenttest.Request {
	body, err := json.Marshal(in)
	require.NoError(t, err)
	return regenttest.Request{Method: http.MethodPost, Path: "/api/v1" + path, Body: string(body)}
}

func TestWhatIsSingleUseIsUsedOnce(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	race := func(first, second regenttest.Request) []int {
		return c.Race(
			func() func() regenttest.Reply { return c.SendLater(c.Mains[0], first) },
			func() func() regenttest.Reply { return c.SendLater(c.Mains[0], second) },
		)
	}

	link := c.MustRegent("person", "invite", "guest")
	assert.Equal(t, []int{http.StatusCreated, http.StatusNotFound},
		race(post(t, "/sign-up", regenttest.Acceptance(t, link)), post(t, "/sign-up", regenttest.Acceptance(t, link))), "an invitation")

	// The two come by different lanes, or the throttle's rows would make them take turns.
	account := c.SignUp("someone", api.Operator)
	stranger := c.Attempt(account)
	for what, code := range map[string]string{"a TOTP code": stranger.Code, "a recovery code": account.RecoveryCodes[0]} {
		stranger.Code = code
		known := stranger
		known.Device = account.Device
		assert.Equal(t, []int{http.StatusCreated, http.StatusUnauthorized}, race(post(t, "/sign-in", stranger), post(t, "/sign-in", known)), what)
	}

	pairing := regenttest.Post[signin.Pairing](c, client.Path("pairings"), signin.NewPairing{Name: "laptop"})
	claim, approve := post(t, "/pairings/claim", signin.Claim{Secret: pairing.Secret}), post(t, "/pairings/"+strings.ToLower(pairing.Code)+"/approval", api.None{})
	assert.Equal(t, http.StatusNotFound, c.Send(c.Mains[0], claim).Status, "nobody has approved it")
	approve.Token = account.Token
	assert.Equal(t, []int{http.StatusOK, http.StatusNotFound}, race(approve, approve), "a pairing's code")
	assert.Equal(t, []int{http.StatusCreated, http.StatusNotFound}, race(claim, claim), "a pairing's secret")
}

func TestProofs(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	account := c.SignUp("someone", api.Viewer)
	try := func(change func(*signin.Attempt)) regenttest.Reply {
		attempt := c.Attempt(account)
		change(&attempt)
		return c.Send(c.Mains[0], post(t, "/sign-in", attempt))
	}

	wrong := try(func(a *signin.Attempt) { a.Password += "x" })
	require.Equal(t, http.StatusUnauthorized, wrong.Status)
	for what, change := range map[string]func(*signin.Attempt){
		"an unknown name":           func(a *signin.Attempt) { a.Name = api.Name(a.Password) },
		"a person with no password": func(a *signin.Attempt) { a.Name = "owner" },
		"an old code":               func(a *signin.Attempt) { a.Code, _ = totp.GenerateCode(account.Seed, time.Now().Add(-2*time.Minute)) },
		"a recovery code alone":     func(a *signin.Attempt) { a.Password, a.Code = "x", account.RecoveryCodes[0] },
	} {
		assert.Equal(t, wrong.Body, try(change).Body, what)
	}
	for what, change := range map[string]func(*signin.Attempt){
		"as people type":     func(a *signin.Attempt) { a.Name, a.Code = " SomeOne", a.Code[:3]+" "+a.Code[3:]+"\r\n" },
		"another keyboard":   func(a *signin.Attempt) { a.Password = strings.Replace(a.Password, "\u00e9", "e\u0301", 1) },
		"a code still there": func(a *signin.Attempt) { a.Code = strings.ReplaceAll(account.RecoveryCodes[0], "-", "\u00a0") },
	} {
		assert.Equal(t, http.StatusCreated, try(change).Status, what)
	}

	assert.Equal(t, http.StatusRequestEntityTooLarge, try(func(a *signin.Attempt) { a.Password = strings.Repeat("x", 64<<10) }).Status)

	// A client that lost the reply gets the same login, though its code is spent.
	repeated := post(t, "/sign-in", c.Attempt(account))
	repeated.Key = "once"
	first := c.Send(c.Mains[0], repeated)
	require.Equal(t, http.StatusCreated, first.Status)
	assert.Equal(t, first.Body, c.Send(c.Mains[0], repeated).Body)

	link := regenttest.Post[people.Link](c, client.Path("people"), people.Invitee{Name: "late"})
	assert.WithinDuration(t, time.Now().Add(72*time.Hour), link.ExpiresAt, time.Hour)
	for says, spoil := range map[string]func(*signin.Acceptance){
		"password must be at least 12": func(a *signin.Acceptance) { a.Password = "short" },
		"totp_seed must be":            func(a *signin.Acceptance) { a.Seed = a.Seed[:16] },
		"cannot change that name":      func(a *signin.Acceptance) { a.Name = "early" },
	} {
		acceptance := regenttest.Acceptance(t, link.URL)
		spoil(&acceptance)
		assert.Contains(t, c.Send(c.Mains[0], post(t, "/sign-up", acceptance)).Body, says)
	}

	pairing := regenttest.Post[signin.Pairing](c, client.Path("pairings"), signin.NewPairing{Name: "laptop"})
	u, err := url.Parse(link.URL)
	require.NoError(t, err)
	log, err := os.ReadFile(c.Mains[0].Log)
	require.NoError(t, err)
	for _, secret := range []string{account.Password, account.Seed, account.Token, c.Token, u.Query().Get("secret"), pairing.Secret,
		account.RecoveryCodes[1], strings.ToUpper(strings.ReplaceAll(account.RecoveryCodes[1], "-", ""))} {
		assert.NotContains(t, string(log), secret)
		assert.Zero(t, c.Count(`SELECT count(*) FROM pg_tables, LATERAL (SELECT query_to_xml(format('SELECT t::text FROM %I t', tablename), false, false, '')::text) AS d (dump)
			WHERE schemaname = current_schema() AND (strpos(dump, $1) > 0 OR strpos(dump, encode(convert_to($1, 'UTF8'), 'hex')) > 0)`, secret), "stored in the clear: %s", secret)
	}

	c.Tamper(`UPDATE links SET expires_at = now()`)
	assert.Equal(t, http.StatusNotFound, c.Send(c.Mains[0], post(t, "/sign-up", regenttest.Acceptance(t, link.URL))).Status)
	c.MustRegent("person", "remove", "someone")
	assert.Equal(t, wrong.Body, try(func(*signin.Attempt) {}).Body)
	assert.Equal(t, http.StatusUnauthorized, c.Send(c.Mains[0], regenttest.Request{Path: "/api/v1/me", Token: account.Token}).Status)
}

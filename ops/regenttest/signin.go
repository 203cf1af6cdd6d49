package regenttest

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people"
	"github.com/regent/regent/services/people/signin"
)

// Account is a person who has accepted a link, and all that they know.
type Account struct {
	signin.Login
	Password, Seed string
}

// SignUp invites a person, and accepts for them.
func (c *Cluster) SignUp(name string, role api.Access) Account {
	c.t.Helper()
	in := Acceptance(c.t, Post[people.Link](c, client.Path("people"), people.Invitee{Name: api.Name(name), Role: api.Name(role)}).URL)
	return Account{Post[signin.Login](c, client.Path("sign-up"), in), in.Password, in.Seed}
}

// Acceptance is a right answer to a link.
func Acceptance(t testing.TB, link string) signin.Acceptance {
	t.Helper()
	u, err := url.Parse(link)
	require.NoError(t, err)
	seed := signin.NewSeed()
	return signin.Acceptance{
		Secret:        u.Query().Get("secret"),
		NewPassword:   signin.NewPassword{Password: "caf\u00e9 " + strings.ToLower(signin.NewSeed())},
		Authenticator: signin.Authenticator{Seed: seed, Code: Code(t, seed)},
	}
}

// Code is what an authenticator with this seed shows now.
func Code(t testing.TB, seed string) string {
	t.Helper()
	code, err := totp.GenerateCode(seed, time.Now())
	require.NoError(t, err)
	return code
}

// Attempt is a right one. It makes the cluster forget the last code that it
// took, in place of waiting for the next.
func (c *Cluster) Attempt(a Account) signin.Attempt {
	c.t.Helper()
	c.Tamper(`UPDATE people SET totp_step = 0`)
	return signin.Attempt{Name: a.Person, Proof: signin.Proof{Password: a.Password, Code: Code(c.t, a.Seed)}}
}

// Alone begins a script that changes the authority row. It holds the fence's lock
// as a takeover does, so no write can be half way through the fence.
const Alone = `SELECT pg_advisory_xact_lock(125779851964020); SELECT regent_admit(); `

// Tamper writes past the fence, for a test that cannot wait for time to pass.
func (c *Cluster) Tamper(sql string) {
	c.t.Helper()
	_, err := c.DB.Exec(c.t.Context(), `SELECT regent_admit(); `+sql)
	require.NoError(c.t, err)
}

// Race starts two mutations, lets neither commit until both are inside their
// transactions, and returns their statuses in rising order.
func (c *Cluster) Race(first, second func() (wait func() Reply)) []int {
	c.t.Helper()
	holder := postgrestest.Connect(c.t, c.DatabaseURL)
	_, err := holder.Exec(c.t.Context(), `BEGIN; LOCK audit IN SHARE MODE`) // which every mutation writes to
	require.NoError(c.t, err)
	one, other := first(), second()
	Await(c.t, "both mutations wait for a lock", func() bool {
		return c.Count(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query NOT LIKE '%refusal%'`) >= 2
	})
	require.NoError(c.t, holder.Close(c.t.Context()))
	return slices.Sorted(slices.Values([]int{one().Status, other().Status}))
}

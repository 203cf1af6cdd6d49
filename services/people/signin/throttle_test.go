package signin_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people/signin"
)

// The test plays a declared proxy, so that its attempts seem to come from many
// addresses. No packet goes to any of them.
func from(t *testing.T, address string, attempt signin.Attempt) regenttest.Request {
	r := post(t, "/sign-in", attempt)
	r.Header = http.Header{"X-Forwarded-For": {address}}
	return r
}

func TestGuessingAndFlooding(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3, Prepare: func(m *rig.Main) { m.Argv = append(m.Argv, "--trusted-proxy", "127.0.0.1") }})
	account := c.SignUp("someone", api.Owner)
	guess := signin.Attempt{Name: "someone", Proof: signin.Proof{Password: "a guess", Code: "000000"}}
	status := func(address string, attempt signin.Attempt) (status int) {
		r := from(t, address, attempt)
		r.Key = api.NewID()
		regenttest.Await(t, "a leader answers", func() bool {
			status = c.Send(c.Leader(), r).Status
			return status != http.StatusMisdirectedRequest && status != http.StatusServiceUnavailable
		})
		return status
	}
	guessUntilThrottled := func(address func(int) string) (guesses int) {
		for guesses < 30 && status(address(guesses), guess) == http.StatusUnauthorized {
			guesses++
		}
		return guesses
	}

	// One subscriber runs out of guesses, and that bars nobody else. An election
	// on a busy machine can cost a guess, but never give one.
	assert.InDelta(t, 9, guessUntilThrottled(func(i int) string { return fmt.Sprintf("2001:db8::%x", i+1) }), 1)
	assert.Equal(t, http.StatusCreated, status("192.0.2.200", c.Attempt(account)))

	old := c.Leader()
	old.Kill()
	leader := c.AwaitNewLeader(old)
	assert.Equal(t, http.StatusTooManyRequests, status("2001:db8::ffff", c.Attempt(account)), "the throttle outlives the leader")
	assert.Equal(t, http.StatusOK, c.Send(leader, regenttest.Request{Path: "/api/v1/me", Token: account.Token}).Status, "and so does a login")
	c.Heal()

	// Many strangers use up the name's guesses, and still do not lock its person out.
	assert.InDelta(t, 14, guessUntilThrottled(func(i int) string { return fmt.Sprint("192.0.2.", i+1) }), 1)
	attempt := c.Attempt(account)
	assert.Equal(t, http.StatusTooManyRequests, status("192.0.2.200", attempt))
	attempt.Device = account.Device
	assert.Equal(t, http.StatusCreated, status("2001:db8::1", attempt), "a browser that has signed in before")
	attempt.Device, attempt.Code = "", account.RecoveryCodes[0]
	assert.Equal(t, http.StatusCreated, status("192.0.2.200", attempt), "a recovery code")

	c.Tamper(`UPDATE throttles SET expires_at = now()`)
	assert.Equal(t, http.StatusCreated, status("2001:db8::1", c.Attempt(account)), "the window has passed")

	// A busy machine can cause an election by itself, but not in every round.
	for round := 0; !flood(t, c, account, round); round++ {
		require.Less(t, round, 2, "every flood caused an election")
		c.Heal()
	}
}

// flood sends guesses at once, each with its own name and address, so that no
// throttle stops them. Hashed together they would need 19 MiB each.
func flood(t *testing.T, c *regenttest.Cluster, account regenttest.Account, round int) (leaderHeld bool) {
	const guesses = 150
	leader, epoch := c.Leader(), c.Status().Epoch
	main, err := process.NewProcess(int32(leader.PID()))
	require.NoError(t, err)
	resident := func() int {
		memory, err := main.MemoryInfo()
		require.NoError(t, err)
		return int(memory.RSS >> 20)
	}
	own := c.Attempt(account)
	own.Device = account.Device
	before, peak, statuses := resident(), 0, map[int]int{}

	var replies []func() regenttest.Reply
	for i := range guesses {
		guess := signin.Attempt{Name: api.Name(fmt.Sprint("name", i)), Proof: signin.Proof{Password: "a guess", Code: "000000"}}
		replies = append(replies, c.SendLater(leader, from(t, fmt.Sprintf("2001:db8:%d:%x::1", round+1, i), guess)))
	}
	owner := c.SendLater(leader, from(t, "192.0.2.200", own))
	for _, reply := range replies {
		statuses[reply().Status]++
		peak = max(peak, resident())
	}
	t.Logf("the flood was answered %v, and took the leader from %d to %d MiB", statuses, before, peak)
	assert.Less(t, peak-before, guesses*19/4)
	if signedIn := owner().Status; c.Status().Epoch == epoch {
		assert.Equal(t, http.StatusCreated, signedIn, "the owner, in the middle of it")
		assert.Equal(t, guesses, statuses[http.StatusUnauthorized]+statuses[http.StatusTooManyRequests])
		return true
	}
	return false
}

package ui_test

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/frontdoor"
	"github.com/regent/regent/ui/uitest"
)

func (j *journey) killTheLeader() {
	old := j.c.Leader()
	old.Kill()
	j.c.AwaitNewLeader(old)
	j.Want("has taken over as the leader")
}

func (j *journey) growToThree() {
	for _, name := range []string{"b", "c"} {
		j.fill("/new/main", "Make the command", "Name", name)
		_, token, _ := strings.Cut(j.Text("#copyable"), "--join ")
		require.NoError(j.t, j.c.AddMain(name).Start("REGENT_JOIN="+token))
		j.pointTheDoor()
		j.Press("Done")
		j.Want("Main " + name)
	}
	require.NoError(j.t, j.c.AwaitHealthy(j.t.Context()))
	j.c.AwaitLinks()
}

// insist types until the terminal shows want, since keys that are pressed with no
// connection are dropped.
func (j *journey) insist(want string, keys func()) {
	j.t.Helper()
	regenttest.Await(j.t, "the terminal shows "+want, func() bool {
		keys()
		return uitest.Eval[bool](j.Browser, fmt.Sprintf(`new Promise(done => setTimeout(() => done(document.querySelector(".xterm-rows").innerText.includes(%q)), 200))`, want))
	})
}

func (j *journey) typeThroughAFailover() {
	j.visit(j.session)
	j.Want("Connected")
	j.run("clear")
	j.insist("echo typed", func() {
		j.Keys("u", chromedp.ModifierCtrl)
		j.Insert("echo typed$((n += 1))")
	})
	j.killTheLeader()
	j.insist("typed1", func() { j.Keys(kb.Enter) })
	j.insist("ran1", func() { j.run("echo ran$n") })
	assert.Equal(j.t, 1, strings.Count(j.Text(".xterm-rows"), "typed1"), "nothing was drawn twice")
	j.Inspect("session-terminal")
	j.c.Heal()
}

// loseAnAnswer lets the next form act, and breaks the connection before its answer.
func (j *journey) loseAnAnswer() {
	uitest.Eval[bool](j.Browser, `(real => window.fetch = async (url, init) => {
		const reply = await real(url, init)
		if (init?.method != "POST") return reply
		window.fetch = real
		throw new TypeError("the connection broke")
	})(fetch), true`)
}

func (j *journey) submitThroughAFailover() {
	j.visit("/new/session")
	j.Type("Command", "echo only")
	j.killTheLeader()
	j.Insert(" once")
	assert.Equal(j.t, "echo only once", j.Value("Command"))
	j.c.Heal()

	j.loseAnAnswer()
	j.Press("Start")
	j.Want("may or may not have been done")
	j.Press("More settings")
	j.Type("Time limit", "soon")
	j.Press("Start")
	j.Want("Time limit must be")
	j.Type("Time limit", "")
	j.Press("Start")
	j.Want("exit 0")
	assert.Equal(j.t, 1, j.c.Count(`SELECT count(*) FROM sessions WHERE command[3] = 'echo only once'`))

	heir := j.c.Members()[0].Name
	j.visit("/cluster")
	j.confirm("Hand over to main "+heir, "main "+heir, "Hand over")
	j.Want("→ " + heir)
	j.Inspect("cluster")
}

// passAMember has a member serve the open page for a moment, as in a failover.
func (j *journey) passAMember() {
	banner := func() string {
		return uitest.Eval[string](j.Browser, `import(document.querySelector("script[src$='/live.js']").src).then(live => live.refresh()).then(() => standing.innerText)`)
	}
	regenttest.Await(j.t, "a member serves the page", func() bool {
		j.prober.Store(&frontdoor.Prober{Transport: j.door.Transport, Mains: []string{j.c.Members()[0].Listen}})
		return strings.Contains(banner(), "Read-only")
	})
	j.pointTheDoor()
	regenttest.Await(j.t, "the leader serves it again", func() bool { return banner() == "" })
}

// keepLiveFormsThroughAFailover is about forms that a member's page does not have.
func (j *journey) keepLiveFormsThroughAFailover() {
	j.visit(j.session + "/text")
	j.Type("Type a line", "echo half")
	j.passAMember()
	j.Insert(" typed")
	assert.Equal(j.t, "echo half typed", j.Value("Type a line"))

	j.visit("/schedules/exact")
	j.loseAnAnswer()
	j.Press("Run now")
	j.passAMember()
	j.Press("Run now")
	assert.Equal(j.t, 1, j.c.Count(`SELECT count(*) FROM audit WHERE action = 'schedule.run' AND subject = 'exact'`))
}

func (j *journey) lookAtAMember() {
	j.c.Tamper(`UPDATE people SET totp_step = 0`)
	member := j.c.Members()[0]
	j.Open(member.URL() + "/sessions")
	j.signIn("first", password, regenttest.Code(j.t, j.seed))
	j.Want("echo only once")
	regenttest.Await(j.t, "it is read-only, and names the leader", func() bool {
		leader := j.c.Leader()
		if leader == member { // a busy host has held an election
			j.c.Regent("cluster", "handover")
		}
		banner := j.Text("#standing")
		return strings.Contains(banner, "Read-only") && strings.Contains(banner, "leads, at "+leader.URL())
	})
	assert.NotContains(j.t, j.Text("main"), "New session")
	j.Inspect("member")
}

func (j *journey) removeAMain() {
	gone := j.c.Members()[0]
	j.visit("/cluster")
	j.confirm("Remove main "+gone.Name, "main "+gone.Name, "Remove")
	j.Want("Main " + gone.Name + " is removed")
	j.Want("regent secret rotate-key")
	assert.NotContains(j.t, j.c.MustRegent("cluster", "status"), gone.URL())
}

func (j *journey) loseTheDatabase() {
	address, err := url.Parse(j.c.DatabaseURL)
	require.NoError(j.t, err)
	name := strings.TrimPrefix(address.Path, "/")
	address.Path = "/postgres"
	admin := postgrestest.Connect(j.t, address.String())
	admit := func(allowed bool) {
		_, err := admin.Exec(j.t.Context(), fmt.Sprintf(`ALTER DATABASE %s ALLOW_CONNECTIONS %t`, name, allowed))
		require.NoError(j.t, err)
	}
	j.visit("/sessions")
	admit(false)
	_, err = admin.Exec(j.t.Context(), `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1`, name)
	require.NoError(j.t, err)
	j.Want("Start PostgreSQL")
	j.Await("the list is marked as stale", `"stale" in document.documentElement.dataset`)
	j.Want("echo only once")
	j.Inspect("stale")
	j.Press("See the cluster")
	j.Want("Unknown: the timeline")
	j.Inspect("cluster-no-database")
	j.visit("/")
	j.Want("No database")
	assert.NotContains(j.t, j.Text("main"), "Machines online", "what is unknown is not counted")
	admit(true)
	j.Want("Machines online") // by itself
}

func (j *journey) loseTheQuorum() {
	j.c.Leader()
	for _, m := range j.c.Members() {
		m.Kill()
	}
	j.Want("No main leads")
	j.Want("start the others or mend the network")
	j.Inspect("no-quorum")
}

package ui_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/publishing/frontdoor"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/ui/uitest"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

const password = "a long enough password"

// journey is a cluster behind a front door, and a browser.
type journey struct {
	*uitest.Browser
	t         *testing.T
	c         *regenttest.Publisher
	door      *frontdoor.Door
	prober    atomic.Pointer[frontdoor.Prober]
	dashboard string
	seed      string
	session   string // the address of a shell's page
}

func start(t *testing.T, screen uitest.Screen) *journey {
	server := httptest.NewUnstartedServer(nil)
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	j := &journey{t: t, dashboard: "http://localhost:" + port}
	j.c = regenttest.StartPublisher(t, regenttest.Options{Mains: 1, Prepare: func(m *rig.Main) {
		m.Argv = append(m.Argv, "--dashboard-url", j.dashboard, "--trusted-proxy", "127.0.0.1")
	}}, 0)
	trust, err := client.Trust(j.c.CAFile())
	require.NoError(t, err)
	j.door = &frontdoor.Door{Transport: &http.Transport{TLSClientConfig: trust}, Locate: func(ctx context.Context) (string, bool) { return j.prober.Load().Locate(ctx) }}
	j.pointTheDoor()
	server.Config.Handler = j.door
	server.Start()
	t.Cleanup(server.Close)
	j.Browser = uitest.Start(t, screen)
	return j
}

func (j *journey) pointTheDoor() {
	prober := &frontdoor.Prober{Transport: j.door.Transport}
	for _, m := range j.c.Mains {
		prober.Mains = append(prober.Mains, m.Listen)
	}
	j.prober.Store(prober)
}

// visit opens a page of the dashboard.
func (j *journey) visit(path string) { j.Open(j.dashboard + path) }

// signedInAs waits for the dashboard, and goes on to the account's page.
func (j *journey) signedInAs(name, role string) {
	j.t.Helper()
	j.Want("Overview")
	j.visit("/account")
	j.Want("You are " + name + ", with the role " + role)
}

func (j *journey) signOut() {
	j.Press("Menu")
	j.Press("Sign out")
}

func TestTheFirstDayOnAPhone(t *testing.T) {
	t.Parallel()
	j := start(t, uitest.Phone)
	codes := j.setUp()
	j.firstDay()
	j.useTheKeyBar()
	j.workWithAnAgent()
	j.withoutScript()
	j.endARevokedStream()
	j.signInWithCodes(codes)
	j.addAPasskey()
	j.racePasskeyAnswer()
	j.pairACLI()
	j.changeEverything()
	j.inviteAndRecover()
}

func TestTheFirstDayAtADesk(t *testing.T) {
	t.Parallel()
	j := start(t, uitest.Desktop)
	j.Open(j.c.MustRegent("person", "recover", "--data-dir", j.c.Mains[0].Dir))
	j.Type("Name", "first")
	j.Type("Password", password)
	j.scan()
	j.Press("Finish setup")
	j.Press("I have saved them")
	j.c.Tamper(`UPDATE tokens SET verified_at = now() + interval '1 day'`) // however long the day takes
	j.Inspect("overview-new")
	j.firstDay()
	j.keepSecrets()
	j.schedule()
	j.adoptAndRelease()
	j.lookAfterPeople()
	j.answerTheInbox()
	j.useTheKeyboard()
	j.inspectTheRest()
	j.windDown()
	j.growToThree()
	j.typeThroughAFailover()
	j.submitThroughAFailover()
	j.keepLiveFormsThroughAFailover()
	j.lookAtAMember()
	j.removeAMain()
	j.loseTheDatabase()
	j.loseTheQuorum()
}

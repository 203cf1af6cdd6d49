package terminals_test

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
)

func TestATerminalOutlastsItsLeaderAndItsBroker(t *testing.T) {
	s := begin(t, 3)
	s.AwaitLinks()
	id, file := s.shell(editor + `exec tee "$0"`)
	w := s.window("attach", id)
	w.see("漢字 ready")
	address, _ := s.portForward(id, echoServer(t))

	// A key that is pressed between two connections is dropped, so the user
	// presses it until it arrives.
	carryOn := func(key string) {
		t.Helper()
		regenttest.Await(t, key+" arrives", func() bool {
			w.press(key)
			got, err := os.ReadFile(file)
			return err == nil && strings.Contains(string(got), key)
		})
		s.mirrors(w, id)
	}
	carryOn("a")

	// The leader freezes, and wakes to find input in its sockets.
	forwarded := s.dialEcho(address)
	frozen := s.Leader()
	other, otherFile := s.shell(recorder)
	stale := s.open(frozen, "", other+"/terminal")
	frozen.Pause()
	s.AwaitNewLeader(frozen)
	carryOn("b")
	stale.write("STALE") // the broker has just obeyed the new leader
	_, err := io.ReadAll(forwarded)
	assert.ErrorIs(t, err, syscall.ECONNRESET)
	s.Heal()
	carryOn("c")
	require.Error(t, stale.end())
	s.MustRegent("session", "send", other, "-n", "fresh")
	s.awaitFile(otherFile, "fresh")

	// A send is repeated to the next leader.
	send := regenttest.Request{Method: http.MethodPost, Path: client.Path("sessions", id, "input"), Token: s.Token, Key: "key", Body: `{"text": "ONCE"}`}
	settle := func() {
		regenttest.Await(t, "the send is accepted", func() bool { return s.Send(s.Leader(), send).Status == http.StatusOK })
	}
	settle()
	killed := s.Leader()
	killed.Kill()
	s.AwaitNewLeader(killed)
	settle()
	carryOn("d")
	s.dialEcho(address)

	// A send that was committed and never typed is typed by its repeat.
	s.Brokers[0].Kill()
	send.Key, send.Body = "another", `{"text": "LATE"}`
	regenttest.Await(t, "the send fails", func() bool { return s.Send(s.Leader(), send).Status == http.StatusBadGateway })
	require.NoError(t, s.Brokers[0].Start())
	settle()
	carryOn("e")

	got, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, "ONCELATE", regexp.MustCompile(`[a-e]`).ReplaceAllString(string(got), ""))

	// A member shows the screen.
	for _, member := range s.Members() {
		if member != killed {
			regenttest.Await(t, "the member is linked", func() bool {
				ws, _, _ := s.handshake(member, id+"/view", bearer(s.Token))
				return ws != nil
			})
			s.open(member, "", id+"/view")
		}
	}
}

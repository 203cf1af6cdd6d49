package terminals_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/sessions"
)

func TestTerminalsThroughOneMain(t *testing.T) {
	s := begin(t, 1)
	for _, chapter := range []func(story){
		bytesArriveWholeAndInOrder, aStalledViewerHoldsUpNobody, nonsenseIsRefused, oneWriterAtATime, aQuestionIsAnsweredOnce,
		attachIsLikeALocalTerminal, sendWaitAndLogs, aPortIsForwarded, revocationEndsEverything,
	} {
		chapter(s)
	}
}

func bytesArriveWholeAndInOrder(s story) {
	id, file := s.shell(recorder)
	writer, viewer := s.open(nil, "", id+"/terminal"), s.open(nil, "", id+"/view")
	writer.write("a\xe2\x82")
	s.awaitFile(file, "a\xe2\x82") // so the rest of the character is in another read
	writer.write("\xac\xff")
	writer.see("a€\xff")

	paste, random := make([]byte, 1<<20), rand.New(rand.NewPCG(1, 2))
	for i := range paste {
		if paste[i] = byte(random.Uint32()); paste[i] == 0x1b {
			paste[i] = '.' // once echoed, it could ask tmux for an answer
		}
	}
	want := "a€\xff" + string(paste) + "done"
	writer.write(string(paste) + "done")
	s.awaitFile(file, want)
	for _, ws := range []*socket{writer, viewer} {
		ws.see("done")
		require.True(s.t, bytes.Equal(bytes.TrimPrefix(ws.seen, []byte("ready")), []byte(want)), "the output differs")
	}
}

func aStalledViewerHoldsUpNobody(s story) {
	// Padding, which terminals ignore, floods cheaply. There is more of it than
	// all the buffers on the way can hold, and than is sent unpaced.
	id, _ := s.shell(`echo ready; read x; head -c 24000000 /dev/zero; echo flooded; read x; echo "got $x"; read x`)
	stalled, writer := s.open(nil, "", id+"/view"), s.open(nil, "", id+"/terminal")
	writer.write("\r")
	writer.see("flooded")
	writer.write("more\r")
	writer.see("got more")

	stalled.see("got more")
	assert.Less(s.t, len(stalled.seen), 12<<20, "the flood was kept for it")
	assert.Greater(s.t, stalled.paints, 1)
}

func nonsenseIsRefused(s story) {
	id, _ := s.shell(`echo ready; while read x; do stty size; done`)
	for _, query := range []string{"columns=0&rows=0", "columns=80", "columns=1001&rows=24", "columns=-1&rows=24", "offset=-1"} {
		_, status, _ := s.handshake(s.Mains[0], id+"/terminal?"+query, bearer(s.Token))
		assert.Equal(s.t, http.StatusUnprocessableEntity, status, query)
	}
	viewer := s.open(nil, "", id+"/view")
	viewer.send(websocket.TextMessage, `{"type": "resize", "columns": 5, "rows": 5}`)
	for _, message := range []string{`{"type": "resize", "columns": 0, "rows": 0}`, `{"type": "resize"}`, `resize`, strings.Repeat(" ", 1<<20)} {
		ws := s.open(nil, "", id+"/terminal?takeover=true")
		_ = ws.WriteMessage(websocket.TextMessage, []byte(message)) // a long one is cut short
		if err := ws.end(); len(message) < 100 {
			assert.True(s.t, websocket.IsCloseError(err, websocket.ClosePolicyViolation), err)
		}
	}
	s.MustRegent("session", "send", id, "")
	viewer.see("40 120")

	header := bearer(s.Token)
	for origin, want := range map[string]int{"https://elsewhere.test": http.StatusForbidden, s.Mains[0].URL(): http.StatusSwitchingProtocols} {
		header.Set("Origin", origin)
		_, status, _ := s.handshake(s.Mains[0], id+"/terminal", header)
		assert.Equal(s.t, want, status, origin)
	}
}

func oneWriterAtATime(s story) {
	id, file := s.shell(recorder)
	ann, vic := s.NewPerson("ann", api.Owner), s.NewPerson("vic", api.Viewer)
	first, second, viewer := s.open(nil, "", id+"/terminal"), s.open(nil, ann.Token, id+"/terminal?columns=50&rows=10"), s.open(nil, vic.Token, id+"/view")
	assert.Equal(s.t, link.Signal{Type: link.SignalState, Size: link.Size{Columns: 120, Rows: 40}, Writer: "owner"}, second.state)
	_, status, _ := s.handshake(s.Mains[0], id+"/terminal", bearer(vic.Token))
	assert.Equal(s.t, http.StatusForbidden, status)

	ignored := func(ws *socket) { // a paint shows that what came before has been dealt with
		ws.write("ignored")
		ws.send(websocket.TextMessage, `{"type": "paint"}`)
		before := ws.paints
		ws.until(func() bool { return ws.paints > before })
	}
	ignored(second)
	ignored(viewer)
	send := func(token, body string) int {
		return s.Send(s.Mains[0], regenttest.Request{Method: http.MethodPost, Path: client.Path("sessions", id, "input"), Token: token, Body: body}).Status
	}
	assert.Equal(s.t, http.StatusConflict, send(ann.Token, `{"text": "refused"}`))
	assert.Equal(s.t, http.StatusOK, send(s.Token, `{"text": "mine "}`))
	first.write("first ")
	s.awaitFile(file, "mine first ")

	third := s.open(nil, ann.Token, id+"/terminal?takeover=true&columns=50&rows=10")
	first.until(func() bool { return first.state.Writer == "ann" && first.state.Columns == 50 })
	assert.False(s.t, first.state.Writing)
	ignored(first)
	third.write("third")
	s.awaitFile(file, "mine first third")
	assert.Equal(s.t, 1, s.Count(`SELECT count(*) FROM audit WHERE actor = 'ann' AND action = 'session.attach' AND refusal = '' AND subject = $1`, id+" (takeover)"))

	third.Close()
	viewer.until(func() bool { return viewer.state.Writer == "" })
}

func aQuestionIsAnsweredOnce(s story) {
	id, file := s.shell(`stty raw -echo; printf ready; head -c 1 >/dev/null; printf '\033[3;7H\033[6nasked'; exec cat >"$0"`)
	w := s.window("attach", id)
	w.see("ready")
	w.press("x")
	w.see("asked")
	s.awaitFile(file, "\x1b[3;7R")
	w.press("done")
	s.awaitFile(file, "\x1b[3;7Rdone")
}

// editor draws as a full-screen program does, over a prompt.
const editor = `stty raw -echo; : >"$0"; printf 'prompt \033[32mgreen\033[m\r\n\033[?1049h\033[?1h\033[?25l\033[?1003h\033[?2004h'
	printf '\033[2;5H\033[1;38;5;202m漢字 ready\033[m\033[6;1H\033[44mblue\033[4m'; `

func attachIsLikeALocalTerminal(s story) {
	id, file := s.shell(editor + `tee "$0" | grep -q quit; printf '\033[?1049l'; exit 7`)
	w := s.window("attach", id)
	w.see("漢字 ready")
	s.mirrors(w, id)
	w.tmux("resize-window", "-x", "70", "-y", "20")
	s.mirrors(w, id)

	// tmux's prefix is the program's, as are keys in the modes that it chose.
	w.press("C-b", "d", "C-b", ":", "Up", "C-]", "C-]", "C-c")
	w.tmux("set-buffer", "pasted", ";", "paste-buffer", "-p")
	typed := "\x02d\x02:\x1bOA\x1d\x03\x1b[200~pasted\x1b[201~"
	s.awaitFile(file, typed)

	other := s.window("attach", id)
	other.see("takes over from owner")
	other.press("C-]", "t")
	w.see("Watching")
	s.mirrors(other, id)
	w.press("C-]", "d")
	w.see("exit 0")
	w.see("prompt green")
	assert.Contains(s.t, w.picture(":"), " 0 1 0 0 0-19\n", "the terminal is not as it was")

	other.press("quit", "C-j", "C-j")
	regenttest.Await(s.t, "it exits", func() bool { // tee ends only at a write after grep has
		other.press("x")
		return strings.Contains(other.picture(":"), "exit 7")
	})
	assert.Contains(s.t, s.Regent("attach", id).Stderr, "has ended")
}

func sendWaitAndLogs(s story) {
	id := s.MustRegent("run", "--detach", "--", "sh", "-c", `stty -echo; while read x; do [ "$x" = 'select 1;' ] && exit 3; printf 'got \033[1m%s\033[m.\n' "$x"; done`)
	s.MustRegent("session", "send", id, "one") // perhaps before it runs
	after := s.MustRegent("session", "wait", id, "--text", "got one.")
	late := s.Regent("session", "wait", id, "--text", "got one.", "--after", after, "--timeout", "100ms")
	assert.Equal(s.t, regenttest.Result{Code: 1, Stderr: "regent: timed out after 100ms; session " + id + " was not seen to print the text\n"}, late)

	piped := s.Command(s.t.Context(), "session", "send", id)
	piped.Stdin = strings.NewReader("two\n")
	assert.Zero(s.t, regenttest.Run(s.t, piped))

	// A repeat types nothing, even once the input has ended the session.
	repeat := func(key, text string) {
		reply := s.Send(s.Mains[0], regenttest.Request{Method: http.MethodPost, Path: client.Path("sessions", id, "input"), Token: s.Token, Key: key, Body: fmt.Sprintf(`{"text": %q, "enter": true}`, text)})
		require.Equal(s.t, http.StatusOK, reply.Status, reply.Body)
	}
	repeat("a", "three")
	repeat("a", "three")
	repeat("b", "select 1;")
	assert.Equal(s.t, 3, s.Regent("session", "wait", id).Code)
	repeat("b", "select 1;")
	assert.Equal(s.t, 4, s.Count(`SELECT count(*) FROM audit WHERE action = 'session.send' AND refusal = '' AND subject = $1`, id))

	logs := s.MustRegent("session", "logs", "-f", id)
	assert.True(s.t, strings.HasSuffix(logs, "got \x1b[1mone\x1b[m.\ngot \x1b[1mtwo\x1b[m.\ngot \x1b[1mthree\x1b[m."), logs)
	assert.Contains(s.t, s.Regent("session", "wait", id, "--text", "four").Stderr, "ended without printing")
	assert.Contains(s.t, s.Regent("session", "send", id, "four").Stderr, "has ended")
}

func revocationEndsEverything(s story) {
	id, file := s.shell(recorder)
	port := echoServer(s.t)
	openAll := func(token string) []*socket {
		forward, _, refusal := s.handshake(s.Mains[0], fmt.Sprintf("%s/ports/%d", id, port), bearer(token))
		require.NotNil(s.t, forward, refusal)
		return []*socket{s.open(nil, token, id+"/terminal?takeover=true"), s.open(nil, token, id+"/view"), forward}
	}
	bob := s.NewPerson("bob", api.Owner)
	theirs := openAll(bob.Token)
	s.Remove(bob)
	for _, ws := range theirs {
		err := ws.end()
		assert.True(s.t, websocket.IsCloseError(err, 4000+http.StatusUnauthorized), err)
	}

	eve := s.NewPerson("eve", api.Operator)
	s.Grant(eve, nil, []api.Name{"m1"})
	hers, err := client.Post[sessions.Session](s.t.Context(), eve.Client, client.Path("sessions"), sessions.New{Machine: "m1", Command: []string{"cat"}})
	require.NoError(s.t, err)
	s.AwaitSession(hers.ID, "running")
	_, status, _ := s.handshake(s.Mains[0], id+"/view", bearer(eve.Token))
	assert.Equal(s.t, http.StatusNotFound, status)
	granted := s.open(nil, eve.Token, hers.ID+"/terminal")
	s.Grant(eve, nil, nil)
	assert.True(s.t, websocket.IsCloseError(granted.end(), 4000+http.StatusForbidden))

	mine := openAll(s.Token)
	mine[0].write("still here")
	s.awaitFile(file, "still here")
	regenttest.Post[any](s.Cluster, client.Path("machines", "m1", "revoke"), nil)
	for _, ws := range mine {
		assert.NotErrorIs(s.t, ws.end(), os.ErrDeadlineExceeded)
	}
}

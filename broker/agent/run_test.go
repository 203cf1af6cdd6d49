package agent

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
)

const secret = `s3cr"et\<value>`

// story is a Run on a clock that jumps, at a terminal that only records.
type story struct {
	*Run
	t        *testing.T
	finished chan int32

	keys  sync.Mutex
	typed string
	deaf  bool // a question is on the screen, and echoes nothing
}

func tell(t *testing.T, name string, fn func(*story)) {
	synctest.Test(t, func(t *testing.T) { fn(begin(t, name, t.TempDir(), link.AgentLaunch{AnswerSeconds: 600})) })
}

func begin(t *testing.T, name, folder string, launch link.AgentLaunch) *story {
	s := &story{t: t, finished: make(chan int32, 1)}
	session := link.Session{
		Attempt: 1, Command: []string{name}, Agent: &launch,
		Secrets: map[string]string{"A": secret}, Env: map[string]string{"API_KEY": "1234567890", "STAGE": "production", "DB": "postgres://app:pw@db/app"},
	}
	var err error
	s.Run, err = New(Config{Session: session, Folder: folder, Spool: NewSpool(), Terminal: s, Finish: func(code int32) { s.finished <- code }})
	require.NoError(t, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.begin(launch.Prompt != "")
	return s
}

func (s *story) Type(_ link.Writer, fn func(io.Writer)) { fn(s) }
func (s *story) Pastes() bool                           { return true }

func (s *story) Write(keys []byte) (int, error) {
	s.keys.Lock()
	defer s.keys.Unlock()
	s.typed += string(keys)
	return len(keys), nil
}

func (s *story) Screen() string {
	if s.deaf {
		return "Do you trust this folder? Press Enter to continue."
	}
	return s.words.secrets.Text(s.typed)
}

// hook returns what the hook prints, once it has ended.
func (s *story) hook(name string, pairs ...any) <-chan string {
	fields := map[string]any{"hook_event_name": name, "session_id": "first"}
	for pair := range slices.Chunk(pairs, 2) {
		fields[pair[0].(string)] = pair[1]
	}
	input, _ := json.Marshal(fields)
	event, err := s.agent.Read(input)
	require.NoError(s.t, err)
	printed := make(chan string, 1)
	if q := s.hear(event); q != nil {
		go func() { printed <- string(s.await(q, nil)) }()
	} else {
		printed <- ""
	}
	return printed
}

func (s *story) asks(command string, pairs ...any) <-chan string {
	return s.hook("PermissionRequest", append(pairs, "tool_name", "Bash", "tool_input", map[string]string{"command": command})...)
}

func (s *story) notes() []link.Note {
	synctest.Wait()
	notes, err := Notes(s.Folder, 1, 0)
	require.NoError(s.t, err)
	return notes
}

func (s *story) last() link.Note { return s.notes()[len(s.notes())-1] }

func (s *story) is(state link.AgentState) {
	s.t.Helper()
	assert.Equal(s.t, state, s.last().State)
}

func (s *story) answer(decision link.Decision) bool {
	for _, note := range slices.Backward(s.notes()) {
		if note.Asked != nil {
			return s.Answer(link.Verdict{ID: note.Asked.ID, Decision: decision})
		}
	}
	panic("nothing was asked")
}

func (s *story) receipts() (steps []link.Delivery) {
	for _, note := range s.notes() {
		if note.Told != nil {
			steps = append(steps, note.Told.Delivery)
		}
	}
	return steps
}

func TestStates(t *testing.T) {
	tell(t, "claude", func(s *story) {
		time.Sleep(greetWithin)
		s.is(link.NeedsYou)
		s.hook("SessionStart")
		s.is(link.Idle)
		time.Sleep(time.Hour)
		s.is(link.Idle)
		s.hook("PreToolUse", "tool_name", "Bash", "tool_input", map[string]string{"command": "make\n\x1b[2J " + secret + strings.Repeat("x", 1<<20)})
		assert.Regexp(t, `^Bash: make \\u001b\[2J \[redacted\]x{100,160}…$`, s.last().Doing)
		time.Sleep(10*time.Minute - time.Second)
		s.is(link.Working)
		time.Sleep(time.Second)
		s.is(link.Silent)
		s.hook("Notification", "notification_type", "elicitation_dialog")
		s.is(link.NeedsYou)
		s.Entered()
		s.is(link.Working)
		s.hook("Stop")
		s.is(link.Idle)
		assert.Empty(t, s.finished)
	})
}

func TestOnlyAPersonAllows(t *testing.T) {
	for name, end := range map[string]func(*story){
		"the cluster is away": func(*story) { time.Sleep(leaderLease) },
		"nobody answers": func(s *story) {
			began := time.Now()
			for s.answer(link.Undecided) {
				time.Sleep(2 * time.Second)
			}
			assert.Equal(t, 10*time.Minute, time.Since(began))
		},
		"a person is at the terminal": (*story).Entered,
		"the tool has run": func(s *story) {
			s.hook("PostToolUse", "tool_name", "Bash", "tool_input", map[string]string{"command": "ls"})
		},
		"the turn is over":    func(s *story) { s.hook("Stop") },
		"the agent has ended": (*story).Close,
	} {
		tell(t, "codex", func(s *story) {
			printed := s.asks("ls")
			s.hook("PostToolUse", "tool_name", "Bash", "tool_input", map[string]string{"command": "another"})
			s.is(link.NeedsYou)
			require.Empty(t, printed)
			end(s)
			assert.False(t, s.answer(link.Allow), name)
			assert.Empty(t, <-printed, name)
			assert.Zero(t, s.last().Asking, name)
		})
	}
	tell(t, "claude", func(s *story) {
		first := s.asks("one")
		s.answer(link.Deny)
		s.answer(link.Allow)
		assert.Contains(t, <-first, `"behavior":"deny"`)
		second := s.asks("two")
		s.answer(link.Allow)
		assert.JSONEq(t, `{"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}`, <-second)
		plan := s.hook("PermissionRequest", "tool_name", "ExitPlanMode", "tool_input", map[string]string{"plan": "Go."})
		s.answer(link.Allow)
		assert.Contains(t, <-plan, `"decision":{"behavior":"allow","updatedInput":{"plan":"Go."}}`)
	})
	_, err := claude{}.Arguments(Launch{Extra: []string{"--settings=denials.json"}})
	assert.ErrorContains(t, err, "put yours in", "the person's rules are not dropped")
}

func TestARequestIsShownWholeOrNotAtAll(t *testing.T) {
	tell(t, "claude", func(s *story) {
		long := strings.Repeat("x", 60000)
		s.hook("PermissionRequest", "tool_name", "Write", "tool_input", map[string]any{secret: []any{1234567890, "production \u202e" + secret, "postgres://app:pw@db", long}})
		assert.JSONEq(t, `{"[redacted]": ["[redacted]", "production \u202e[redacted]", "postgres://[redacted]@db", "`+long+`"]}`, s.last().Asked.Input)
		assert.NotContains(t, s.last().Asked.Input, "\u202e")
		s.hook("Stop")

		assert.Empty(t, <-s.asks(long+long))
		assert.Nil(t, s.last().Asked)
		s.is(link.NeedsYou)
		for range maxRequests + 5 {
			s.asks("ls")
		}
		assert.Equal(t, maxRequests, s.last().Asking)
		s.Close()
	})
}

func TestAMessageIsTypedOnceAndNeverAtAQuestion(t *testing.T) {
	tell(t, "claude", func(s *story) {
		message := link.Message{ID: "m1", Text: "two\nlines"}
		s.Tell(message) // it may be asking to trust the folder
		s.hook("SessionStart")
		s.asks("ls", "agent_id", "in the background")
		s.hook("Stop")
		s.Tell(message)
		assert.Empty(t, s.typed)
		s.answer(link.Deny)
		s.hook("Stop")

		s.Tell(message)
		s.Tell(message)
		s.Tell(link.Message{ID: "m2", Text: "too soon"})
		assert.Equal(t, "\x1b[200~two\nlines\x1b[201~\r", s.typed)
		s.hook("UserPromptSubmit", "prompt", "something else")
		time.Sleep(confirmWithin)
		s.hook("UserPromptSubmit", "prompt", "a draft two\r\nlines")
		assert.Equal(t, []link.Delivery{link.Typed, link.Typed, link.Unconfirmed, link.Confirmed}, s.receipts())
		assert.NotContains(t, s.last().Doing, "two", "which viewers see, and the database has in the clear")

		next := begin(s.t, "claude", s.Folder, link.AgentLaunch{})
		next.hook("SessionStart", "source", "resume")
		next.Tell(message)
		assert.Empty(t, next.typed)
		assert.Equal(t, []link.Delivery{link.Unconfirmed}, next.receipts())
	})
	tell(t, "claude", func(s *story) {
		s.hook("Notification", "notification_type", "permission_prompt")
		s.hook("Stop")
		s.Tell(link.Message{ID: "m1", Text: "it shows, less " + secret})
		assert.Contains(t, s.typed, "\r")
	})
	tell(t, "codex", func(s *story) { // which fires no hook to say that it is past its questions
		s.deaf = true
		time.Sleep(quietStart + time.Second)
		s.Tell(link.Message{ID: "m1", Text: "continue"})
		time.Sleep(confirmWithin)
		assert.NotContains(t, s.typed, "\r")
		assert.Equal(t, []link.Delivery{link.Typed, link.Unconfirmed}, s.receipts())
	})
}

func TestAConversationIsNeverSilentlyReplaced(t *testing.T) {
	tell(t, "codex", func(s *story) {
		s.hook("SessionStart", "session_id", "--flag")
		assert.Empty(t, s.last().Conversation)
		s.hook("SessionStart", "source", "startup")
		s.hook("SessionStart", "source", "clear", "session_id", "second")

		s = begin(s.t, "codex", s.Folder, link.AgentLaunch{Conversation: "first"}) // the leader is behind
		s.is(link.Recovering)
		s.hook("SessionStart", "source", "resume", "session_id", "another")
		s.hook("SessionStart", "source", "startup", "session_id", "blank")
		s.hook("UserPromptSubmit", "session_id", "blank")
		s.hook("Stop", "session_id", "blank")
		s.is(link.RecoveryNeeded)
		assert.Equal(t, "second", s.last().Conversation)
		s.Tell(link.Message{ID: "m1", Text: "hello"})
		assert.Empty(t, s.typed)
		s.hook("SessionStart", "source", "resume", "session_id", "second")
		s.hook("SessionStart", "source", "startup", "session_id", "spurious")
		s.is(link.Idle)
		assert.Equal(t, "second", s.last().Conversation)

		require.NoError(t, memory{Begun: true}.save(s.Folder))
		s.Session.Agent.Conversation = ""
		_, err := New(s.Config)
		assert.ErrorContains(t, err, "cannot be resumed")
	})
}

func TestAnUnattendedAgentEndsWithItsTurn(t *testing.T) {
	for event, code := range map[string]int32{"Stop": 0, "StopFailure": 1} {
		synctest.Test(t, func(t *testing.T) {
			s := begin(t, "claude", t.TempDir(), link.AgentLaunch{Prompt: "go", UntilIdle: true})
			s.hook("SessionStart")
			time.Sleep(time.Minute)
			s.is(link.Working)
			require.Empty(t, s.finished)
			s.hook(event)
			assert.Equal(t, code, <-s.finished)
		})
	}
}

func TestAFloodOfHooksIsBounded(t *testing.T) {
	tell(t, "claude", func(s *story) {
		for range 1000 {
			s.hook("UserPromptSubmit")
			s.hook("Stop")
		}
		assert.LessOrEqual(t, s.Spool.announced, int64(urgentBurst+1))
		require.Len(t, s.notes(), 1)
		time.Sleep(2 * routineEvery)
		assert.Nil(t, s.Spool.Beyond(s.last().Serial-1))
		assert.NotNil(t, s.Spool.Beyond(s.last().Serial))
		assert.Empty(t, s.notes(), "what the broker has stored is dropped")
	})
}

func FuzzHookInput(f *testing.F) {
	f.Add([]byte(`{"hook_event_name":"PermissionRequest","tool_name":"Bash","tool_input":{"command":"echo hunter\u0032","n":[1.50,null]}}`))
	f.Add([]byte(`{"tool_input":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + `}`))
	f.Add([]byte("{\"tool_input\":\"\xff\\u0000\"}"))
	w := wordsOf(link.Session{Secrets: map[string]string{"A": "hunter2"}})
	f.Fuzz(func(t *testing.T, input []byte) {
		event, err := commonHooks{}.Read(input)
		if err != nil {
			return
		}
		whole, fits := w.whole(event.Input)
		if fits && len(event.Input) > 0 {
			assert.True(t, json.Valid([]byte(whole)))
			assert.LessOrEqual(t, len(whole), link.MaxPermissionInput)
		}
		assert.NotRegexp(t, `hunter2|\x00`, whole+" "+w.summary(event))
	})
}

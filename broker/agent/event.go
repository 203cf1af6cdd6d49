package agent

import (
	"cmp"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Step is what a hook reports.
type Step int

// The zero Step shows only that the agent is alive.
const (
	Began    Step = iota + 1 // a conversation is open, and takes a prompt
	Prompted                 // with Event.Text
	Using                    // a tool
	Used
	Asks    // whether it may use a tool
	Waits   // for something that only its terminal can give
	Rests   // it has been at its prompt for a while
	Stopped // its turn is over
	Failed  // its turn ended in an error
)

// Opening is how a conversation came to be open, if the hook says.
type Opening string

// As the CLIs name them.
const (
	Startup Opening = "startup"
	Resumed Opening = "resume"
	Cleared Opening = "clear"
)

// Event is one hook's input. Nothing in it is redacted yet.
type Event struct {
	Step         Step
	Conversation string
	Opening      Opening
	Subagent     bool
	Tool         string
	Input        jsontext.Value
	Text         string
}

// conversationID is what may become an argument at the next launch.
var conversationID = regexp.MustCompile(`^[[:alnum:]][\w.-]*$`)

const (
	maxConversationID = 128
	// hookSeconds limits every hook but a permission request's.
	hookSeconds = 10
)

// commonHooks is the form of hooks that Claude Code and Codex share.
type commonHooks struct{}

var commonEvents = []string{"SessionStart", "UserPromptSubmit", "PreToolUse", "PermissionRequest", "PostToolUse", "Stop"}

func (l Launch) timeout(event string) int {
	if event == "PermissionRequest" {
		return l.AskSeconds
	}
	return hookSeconds
}

func (commonHooks) Read(input []byte) (Event, error) {
	var in struct {
		Name         string         `json:"hook_event_name"`
		Conversation string         `json:"session_id"`
		Subagent     string         `json:"agent_id"`
		Source       string         `json:"source"`
		Tool         string         `json:"tool_name"`
		Input        jsontext.Value `json:"tool_input"`
		Prompt       string         `json:"prompt"`
		Message      string         `json:"message"`
		Notification string         `json:"notification_type"`
	}
	if err := json.Unmarshal(input, &in, jsontext.AllowInvalidUTF8(true)); err != nil {
		return Event{}, err
	}
	e := Event{Subagent: in.Subagent != "", Tool: in.Tool, Input: in.Input, Text: cmp.Or(in.Prompt, in.Message)}
	if len(in.Conversation) <= maxConversationID && conversationID.MatchString(in.Conversation) {
		e.Conversation = in.Conversation
	}
	switch in.Name {
	case "SessionStart":
		if in.Source != "compact" {
			e.Step, e.Opening = Began, Opening(in.Source)
		}
	case "UserPromptSubmit":
		e.Step = Prompted
	case "PreToolUse":
		e.Step = Using
	case "PostToolUse", "PostToolUseFailure":
		e.Step = Used
	case "PermissionRequest":
		if e.Step = Asks; in.Tool == "AskUserQuestion" { // which allow or deny does not answer
			e.Step, e.Text = Waits, "it has a question"
		}
	case "Notification":
		e.Step = map[string]Step{"": Waits, "permission_prompt": Waits, "elicitation_dialog": Waits, "idle_prompt": Rests}[in.Notification]
	case "Stop":
		e.Step = Stopped
	case "StopFailure":
		e.Step = Failed
	}
	return e, nil
}

func (commonHooks) Answer(_ Event, allow bool) []byte {
	decision := `{"behavior":"deny","message":"A person denied this in Regent's Inbox."}`
	if allow {
		decision = `{"behavior":"allow"}`
	}
	return decide(decision)
}

func decide(decision string) []byte {
	return []byte(`{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":` + decision + "}}\n")
}

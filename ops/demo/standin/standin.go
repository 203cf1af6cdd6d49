// Package standin is a pretend coding agent, for the demo and the tests. It reads
// the settings that it is launched with, and calls their hooks as the vendors
// document. It has no model and runs no tool, so it proves nothing of a real CLI.
package standin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Hook is one command of an event.
type Hook struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
}

// Hooks is as both vendors write them.
type Hooks map[string][]struct {
	Hooks []Hook `json:"hooks"`
}

// Launch is what a command line asks for.
type Launch struct {
	Hooks        Hooks
	Conversation string
	Resumed      bool
	Prompt       string
	Shy          bool // SessionStart waits for the first prompt, as Codex's does
}

// AsClaude reads the arguments of Claude Code.
func AsClaude(args []string) (l Launch, _ error) {
	flags := flag.NewFlagSet("the stand-in agent", flag.ContinueOnError)
	path, resume := flags.String("settings", "", ""), flags.String("resume", "", "")
	flags.StringVar(&l.Conversation, "session-id", "", "")
	if err := flags.Parse(args); err != nil {
		return l, err
	}
	if l.Prompt, l.Resumed = flags.Arg(0), *resume != ""; l.Resumed {
		l.Conversation = *resume
	}
	settings, err := os.ReadFile(*path)
	if err != nil {
		return l, err
	}
	var parsed struct{ Hooks Hooks }
	err = json.Unmarshal(settings, &parsed)
	l.Hooks = parsed.Hooks
	return l, err
}

const banner = `STAND-IN AGENT. This is Regent's pretend agent: it has no model, and runs nothing.
Whatever you type, it asks for permission. Answer that in the Inbox.
It also knows /clear, /crash, /exit and /work.
`

// Run converses until it is told to end.
func (l Launch) Run() error {
	tty, err := openTerminal()
	if err != nil {
		return err
	}
	defer tty.close()
	tty.say("%s", banner)
	source := "startup"
	if l.Resumed {
		source = "resume"
	}
	tty.say("Conversation %s (%s).", l.Conversation, source)
	greet := func() {
		if source != "" {
			l.call("SessionStart", fields{"source": source})
			source = ""
		}
	}
	if !l.Shy {
		greet()
	}
	for prompt := strings.TrimSpace(l.Prompt); ; prompt = tty.read("> ") {
		switch prompt {
		case "":
		case "/exit":
			return nil
		case "/crash":
			return errors.New("the stand-in crashed, as it was told to")
		case "/clear":
			l.Conversation, source = uuid.NewString(), "clear"
			greet()
		default:
			greet()
			l.turn(tty, prompt)
		}
	}
}

type fields map[string]any

func (l Launch) turn(tty *terminal, prompt string) {
	l.call("UserPromptSubmit", fields{"prompt": prompt})
	for step := 1; prompt == "/work"; step++ { // for ever, at a hook a second
		tool := fields{"tool_name": "Read", "tool_input": fields{"file_path": fmt.Sprintf("stand-in/file%d.go", step)}}
		for _, event := range []string{"PreToolUse", "PostToolUse"} {
			l.call(event, tool)
			time.Sleep(time.Second)
		}
	}
	tool := fields{"tool_name": "Bash", "tool_input": fields{"command": "echo " + prompt, "description": "STAND-IN AGENT: nothing is run, whatever you answer"}}
	l.call("PreToolUse", tool)
	tty.say("Asking whether I may run: echo %s", prompt)
	var answer struct {
		HookSpecificOutput struct{ Decision struct{ Behavior string } }
	}
	_ = json.Unmarshal(l.call("PermissionRequest", tool), &answer) // no output is no decision
	behavior := answer.HookSpecificOutput.Decision.Behavior
	if behavior == "allow" || behavior == "" && tty.read("The hook gave no answer. Allow? (y/n) ") == "y" {
		tty.say("Allowed: %s", prompt)
		l.call("PostToolUse", tool)
	} else {
		tty.say("Denied: %s", prompt)
	}
	l.call("Stop", nil)
}

// call runs an event's hooks in a shell, and returns what they printed.
func (l Launch) call(event string, more fields) (output []byte) {
	dir, _ := os.Getwd()
	all := fields{"session_id": l.Conversation, "hook_event_name": event, "cwd": dir, "transcript_path": os.DevNull}
	maps.Copy(all, more)
	input, _ := json.Marshal(all) // plain values
	for _, group := range l.Hooks[event] {
		for _, hook := range group.Hooks {
			ctx, cancel := context.WithTimeout(context.Background(), time.Duration(hook.Timeout)*time.Second)
			cmd := exec.CommandContext(ctx, "sh", "-c", hook.Command)
			cmd.Stdin = bytes.NewReader(input)
			if printed, err := cmd.Output(); err == nil {
				output = append(output, printed...)
			}
			cancel()
		}
	}
	return output
}

// Package agent runs an unmodified coding-agent CLI, and knows from its hooks
// whether it needs a person.
//
// A Run lives in the session's runner, so it needs neither the broker nor a main.
// It distrusts what hooks say, redacts it, and appends notes to the session's
// spool, which the broker passes on. It allows a tool only on a person's word,
// types each message at most once, and never begins a second conversation.
package agent

import (
	"maps"
	"os/exec"
	"slices"
)

// Agent describes one CLI. To add one, write a file that registers it.
type Agent interface {
	// NewConversation returns an ID to begin with, or "" if the CLI chooses its own.
	NewConversation() string
	// Arguments returns those of the program, and writes any file that they name.
	Arguments(Launch) ([]string, error)
	// Read makes sense of a hook's input.
	Read(input []byte) (Event, error)
	// Answer returns what a permission hook prints.
	Answer(asked Event, allow bool) []byte
	Habits() Habits
}

// Launch is what an Agent's arguments must say.
type Launch struct {
	Conversation string
	Resume       bool
	Prompt       string
	Extra        []string // the person's own arguments
	// Hook is the shell command for every event, and AskSeconds its time limit
	// for a permission request.
	Hook       string
	AskSeconds int
	// Write makes a file that the agent can read, and returns its path.
	Write func(name string, data []byte) (string, error)
}

// Habits are where the CLIs differ at their terminals.
type Habits struct {
	Greets        bool // a hook fires at its start, before any prompt
	PromptsAtOnce bool // its own permission prompt shows while the hook waits
}

// agents holds each by the name of its program.
var agents = map[string]Agent{}

// Names returns every agent's.
func Names() []string { return slices.Sorted(maps.Keys(agents)) }

// Installed returns the names of those on this process's PATH.
func Installed() []string {
	return slices.DeleteFunc(Names(), func(name string) bool {
		_, err := exec.LookPath(name)
		return err != nil
	})
}

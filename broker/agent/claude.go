package agent

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"
)

func init() { agents["claude"] = claude{} }

// claude is Claude Code. It merges the file of --settings with the person's own.
type claude struct{ commonHooks }

func (claude) NewConversation() string { return uuid.NewString() }

func (claude) Habits() Habits { return Habits{Greets: true, PromptsAtOnce: true} }

// Answer gives a plan back as it came, without which its approval is ignored.
func (c claude) Answer(asked Event, allow bool) []byte {
	if allow && asked.Tool == "ExitPlanMode" && len(asked.Input) > 0 {
		return decide(`{"behavior":"allow","updatedInput":` + string(asked.Input) + "}")
	}
	return c.commonHooks.Answer(asked, allow)
}

func (claude) Arguments(l Launch) ([]string, error) {
	for _, arg := range l.Extra { // of two --settings, one is dropped without a word, with any rules that deny
		if flag, _, _ := strings.Cut(arg, "="); flag == "--settings" {
			return nil, errors.New("an agent's --settings holds Regent's hooks; put yours in .claude/settings.json, of the project or the account")
		}
	}
	hooks := map[string]any{}
	for _, event := range slices.Concat(commonEvents, []string{"PostToolUseFailure", "Notification", "StopFailure"}) {
		hooks[event] = []any{map[string]any{"matcher": "", "hooks": []any{map[string]any{"type": "command", "command": l.Hook, "timeout": l.timeout(event)}}}}
	}
	settings, _ := json.MarshalIndent(map[string]any{"hooks": hooks}, "", "  ") // plain values
	path, err := l.Write("settings.json", settings)
	args := slices.Concat(l.Extra, []string{"--settings", path, "--session-id", l.Conversation})
	if l.Resume {
		args[len(args)-2] = "--resume"
	}
	if l.Prompt == "" {
		return args, err
	}
	if strings.Trim(l.Prompt, "abcdefghijklmnopqrstuvwxyz-") == "" {
		l.Prompt += " " // one word, such as update, would be taken for a subcommand even after --
	}
	return append(args, "--", l.Prompt), err
}

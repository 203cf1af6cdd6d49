package agent

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

func init() { agents["codex"] = codex{} }

// codex is OpenAI's Codex CLI. Its -c flags form a layer of configuration beside
// the person's own, for this launch alone.
type codex struct{ commonHooks }

func (codex) NewConversation() string { return "" }

func (codex) Habits() Habits { return Habits{} }

// Arguments vouches for each hook by its hash, without which Codex would skip it.
// The flag that turns that check off would also run a repository's own hooks.
func (codex) Arguments(l Launch) (args []string, _ error) {
	command, err := jsontext.AppendQuote(nil, l.Hook) // also a TOML string
	if err != nil {
		return nil, err
	}
	if l.Resume {
		args = append(args, "resume", l.Conversation)
	}
	args = append(args, l.Extra...)
	var trusted []string
	wordBreak := regexp.MustCompile(`\B[A-Z]`)
	for _, event := range commonEvents {
		args = append(args, "-c", fmt.Sprintf(`hooks.%s=[{hooks=[{type="command",command=%s,timeout=%d}]}]`, event, command, l.timeout(event)))
		label := strings.ToLower(wordBreak.ReplaceAllString(event, "_$0"))
		canonical := fmt.Appendf(nil, `{"event_name":%q,"hooks":[{"async":false,"command":%s,"timeout":%d,"type":"command"}]}`, label, command, l.timeout(event))
		trusted = append(trusted, fmt.Sprintf(`"/<session-flags>/config.toml:%s:0:0"={trusted_hash="sha256:%x"}`, label, sha256.Sum256(canonical)))
	}
	args = append(args, "-c", "hooks.state={"+strings.Join(trusted, ",")+"}")
	if l.Prompt != "" {
		args = append(args, "--", l.Prompt)
	}
	return args, nil
}

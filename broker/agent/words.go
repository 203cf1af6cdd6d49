package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/redact"
)

// maxLine is the length of what an agent is doing, in characters.
const maxLine = 160

// words turns what hooks say into what may be stored and shown.
type words struct{ secrets *redact.Secrets }

// wordsOf hides a session's secrets, the variables that are named like one, and the
// logins in URLs. Hiding every variable would take "production" out of a command to be approved.
func wordsOf(session link.Session) words {
	values, secretName := slices.Collect(maps.Values(session.Secrets)), regexp.MustCompile(`(?i)key|token|secret|passw|credential`)
	login := regexp.MustCompile(`://([^/:]*:[^/]+)@`)
	for name, value := range session.Env {
		if secretName.MatchString(name) {
			values = append(values, value)
		} else if found := login.FindStringSubmatch(value); found != nil {
			values = append(values, found[1])
		}
	}
	return words{redact.New(values)}
}

// line redacts before it cuts, so that no secret's start is left.
func (w words) line(text string) string {
	text = strings.Join(strings.Fields(fmt.Sprintf("%.*s", 4*maxLine, w.secrets.Text(text))), " ")
	if short := fmt.Sprintf("%.*s", maxLine, text); short != text {
		text = short + "…"
	}
	return visible(text)
}

// summary names a tool, and what it is used on.
func (w words) summary(e Event) string {
	var in struct {
		Command any    `json:"command"`
		Path    string `json:"file_path"`
		URL     string `json:"url"`
		Pattern string `json:"pattern"`
		Query   string `json:"query"`
		About   string `json:"description"`
	}
	_ = json.Unmarshal(e.Input, &in, jsontext.AllowInvalidUTF8(true)) // any tool may have any input
	command, _ := in.Command.(string)
	return w.line(strings.TrimSuffix(cmp.Or(e.Tool, "a tool")+": "+cmp.Or(command, in.Path, in.URL, in.Pattern, in.Query, in.About), ": "))
}

// whole returns all of a tool's input as indented JSON, or false if it is too
// long. Each string is redacted as itself, not as JSON has escaped it.
func (w words) whole(input jsontext.Value) (string, bool) {
	var out bytes.Buffer
	from := jsontext.NewDecoder(bytes.NewReader(input), jsontext.AllowInvalidUTF8(true))
	to := jsontext.NewEncoder(&out, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for to.OutputOffset() <= link.MaxPermissionInput {
		token, err := from.ReadToken()
		if errors.Is(err, io.EOF) {
			text := visible(strings.TrimSpace(out.String()))
			return text, len(text) <= link.MaxPermissionInput
		} else if err != nil {
			break
		}
		if text := token.String(); token.Kind() == '"' || token.Kind() == '0' && w.secrets.Text(text) != text {
			token = jsontext.String(w.secrets.Text(text))
		}
		if to.WriteToken(token) != nil {
			break
		}
	}
	return "", false
}

// visible spells out, as JSON would, the characters that could hide or reorder text.
func visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) || r == '\n' {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// squeeze takes out the spaces and the box lines, which CLIs put around text.
func squeeze(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '│' }), "")
}

package ui

import (
	"cmp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
)

// invalid notes a field that could not be read, which stops the change.
func (v *visit) invalid(format string, args ...any) {
	v.err = cmp.Or[error](v.err, api.Invalid(format, args...))
}

func (v *visit) trimmed(field string) string { return strings.TrimSpace(v.field(field)) }

func (v *visit) name(field string) api.Name { return api.NewName(v.field(field)) }

func (v *visit) checked(field string) bool { return v.field(field) == "true" }

// block reads a text area, whose line ends a browser sends as CRLF.
func (v *visit) block(field string) string { return strings.ReplaceAll(v.field(field), "\r\n", "\n") }

// eachLine returns the lines of a field that are not blank.
func (v *visit) eachLine(field string) (all []string) {
	for line := range strings.Lines(v.field(field)) {
		if line = strings.TrimSpace(line); line != "" {
			all = append(all, line)
		}
	}
	return all
}

// words splits a field at commas and spaces.
func words[T ~string](v *visit, field string) []T {
	all := []T{}
	for word := range strings.FieldsFuncSeq(v.field(field), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		all = append(all, T(word))
	}
	return all
}

// whole reads a number. It is nil for an empty field, as is seconds.
func (v *visit) whole(field string) *int {
	if v.trimmed(field) == "" {
		return nil
	}
	n, err := strconv.Atoi(v.trimmed(field))
	if err != nil {
		v.invalid("%s must be a whole number", strings.ReplaceAll(field, "_", " "))
	}
	return &n
}

func (v *visit) seconds(field string) *int {
	if v.trimmed(field) == "" {
		return nil
	}
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(v.field(field), " ", "")))
	if err != nil || d%time.Second != 0 {
		v.invalid("%s must be a length of time in whole seconds, such as 90s, 15m or 1h30m", strings.ReplaceAll(field, "_", " "))
	}
	return new(int(d / time.Second))
}

func orZero[T any](p *T) (value T) { return *cmp.Or(p, &value) }

func (v *visit) labels(field string) machines.Labels {
	labels, err := machines.ParseLabels(v.field(field))
	if err != nil {
		v.invalid("%s", err)
	}
	return labels
}

// The inputs that several forms have.
var (
	nameInput    = input{Name: "name", Label: "Name", Hint: "Letters, digits, dots and dashes.", Required: true}
	machineInput = input{Name: "machine", Label: "Machine", Suggest: "machines", Half: true}
	projectInput = input{Name: "project", Label: "Project", Suggest: "projects", Half: true}
)

func (in input) filled(value string) input { in.Value = value; return in }

func (in input) hinted(hint string) input { in.Hint = hint; return in }

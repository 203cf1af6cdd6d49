package cli

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// print writes value as JSON if that was asked for, and else calls forPeople.
func (a *app) print(value any, forPeople func()) error {
	if !a.json {
		forPeople()
		return nil
	}
	out := json.NewEncoder(a.stdout)
	out.SetEscapeHTML(false)
	out.SetIndent("", "  ")
	return out.Encode(value)
}

// say writes one line of a result.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.stdout, printable(fmt.Sprintf(format, args...), "\n"))
}

// note writes something that is not the result.
func (a *app) note(text string) { fmt.Fprintln(a.stderr, "regent: "+printable(text, "\n\t")) }

func (a *app) rows(rows ...[]string) {
	w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = printable(cell, ""); cell == "" {
				row[i] = "-"
			}
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush()
}

// table prints items under a header whose columns are separated by commas.
func table[T any](a *app, header string, items []T, row func(T) []string) {
	rows := [][]string{strings.Split(header, ",")}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	a.rows(rows...)
}

// printable keeps users' text from steering the terminal.
func printable(text, allowed string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) || strings.ContainsRune(allowed, r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

func when(t *time.Time) string {
	if t == nil {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"golang.org/x/term"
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

// progress is a note without the program's name, for a plan or the steps of one.
func (a *app) progress(format string, args ...any) {
	fmt.Fprintln(a.stderr, printable(fmt.Sprintf(format, args...), "\n"))
}

// everySoOften returns a function that passes on a note every two seconds.
func (a *app) everySoOften() func(string) {
	told := time.Now()
	return func(text string) {
		if time.Since(told) > 2*time.Second {
			told = time.Now()
			a.note(text)
		}
	}
}

// toTerminal reports whether results go to a person, and not into a pipe or a file.
func toTerminal() bool { return term.IsTerminal(int(os.Stdout.Fd())) }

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

// milliseconds shows a short time, or nothing for one that is unknown.
func milliseconds(ms *float64) string {
	switch {
	case ms == nil:
		return ""
	case *ms < 10:
		return fmt.Sprintf("%.1f ms", *ms)
	case *ms < 10_000:
		return fmt.Sprintf("%.0f ms", *ms)
	}
	return (time.Duration(*ms/1000) * time.Second).String()
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

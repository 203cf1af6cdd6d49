// Package redact replaces known secrets in a stream, however it is cut into writes.
//
// It holds back only a tail that could still become a secret. It guards against
// accidents: a program that encodes or reformats a secret gets it through.
package redact

import (
	"io"
	"math"
	"strings"
)

const (
	// Mask stands in for a secret.
	Mask = "[redacted]"
	// MinLength keeps values such as "true" and "8080" from ruining all output.
	MinLength = 6
	// minLine does the same for the lines of a secret that has several.
	minLine = 16
)

// Secrets is a set of values to look for. It never changes, so writers can share it.
type Secrets struct{ automaton }

// New prepares to find values: as they are, as a terminal passes them on, and
// line by line, for a program that indents or prefixes what it prints.
func New(values []string) *Secrets {
	var patterns []string
	for _, value := range values {
		if value = strings.TrimSpace(value); len(value) < MinLength {
			continue
		}
		patterns = append(patterns, value, strings.ReplaceAll(value, "\n", "\r\n"))
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minLine {
				patterns = append(patterns, line)
			}
		}
	}
	return &Secrets{newAutomaton(patterns)}
}

// Text redacts a whole text.
func (s *Secrets) Text(text string) string {
	var out strings.Builder
	w := s.Writer(&out)
	_, _ = w.Write([]byte(text)) // a Builder does not fail
	_ = w.Flush()
	return out.String()
}

// Writer returns a writer that redacts on the way to out.
func (s *Secrets) Writer(out io.Writer) *Writer { return &Writer{automaton: &s.automaton, out: out} }

// Writer redacts a stream. It is not safe for concurrent use.
type Writer struct {
	automaton *automaton
	out       io.Writer
	state     int32

	// Offsets count bytes from the start of the stream.
	held    []byte // from passed on
	passed  int64
	masked  int64  // where the last mask ends
	matches []span // apart, in order, and not yet masked
	scratch []byte
}

type span struct{ start, end int64 }

func (w *Writer) Write(p []byte) (int, error) {
	a, state := w.automaton, w.state
	if len(a.nodes) == 1 {
		return w.out.Write(p)
	}
	end := w.passed + int64(len(w.held))
	for i, b := range p {
		if state == root && !a.mayStart(p[i:]) {
			continue
		}
		if state = a.step(state, b); a.nodes[state].match > 0 {
			at := end + int64(i) + 1
			w.hide(span{at - int64(a.nodes[state].match), at})
		}
	}
	w.state, w.held = state, append(w.held, p...)
	return len(p), w.pass(end + int64(len(p)) - int64(a.nodes[state].open))
}

// Flush passes on the tail that is held back. If a secret does grow out of it,
// only the rest of that secret is masked.
func (w *Writer) Flush() error { return w.pass(math.MaxInt64) }

// Held returns how many bytes Flush would pass on.
func (w *Writer) Held() int { return len(w.held) }

// hide adds a match. Secrets that overlap share one mask.
func (w *Writer) hide(s span) {
	for n := len(w.matches); n > 0 && w.matches[n-1].end > s.start; n-- {
		s.start, w.matches = min(s.start, w.matches[n-1].start), w.matches[:n-1]
	}
	w.matches = append(w.matches, s)
}

// pass writes out what starts before limit, where no later match can start.
func (w *Writer) pass(limit int64) error {
	out, rest := w.scratch[:0], w.held
	advance := func(to int64) (skipped []byte) {
		n := min(max(to-w.passed, 0), int64(len(rest)))
		skipped, rest, w.passed = rest[:n], rest[n:], w.passed+n
		return skipped
	}
	for ; len(w.matches) > 0 && w.matches[0].start < limit; w.matches = w.matches[1:] {
		s := w.matches[0]
		out = append(out, advance(s.start)...)
		if s.start >= w.masked {
			out = append(out, Mask...)
		}
		advance(s.end)
		w.masked = s.end
	}
	out = append(out, advance(limit)...)
	if w.scratch = out; len(rest) < len(w.held) {
		w.held = append(w.held[:0], rest...)
	}
	if len(out) == 0 {
		return nil
	}
	_, err := w.out.Write(out)
	return err
}

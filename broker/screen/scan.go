// Package screen reads the bytes that programs write to terminals.
//
// A session's program talks to tmux, which keeps its screen and answers its
// questions. Viewers get the same bytes, so that their own terminals scroll,
// colour and select as for a local program. This package removes what only tmux
// should hear, and draws tmux's picture of the screen for one who comes late.
package screen

import (
	"bytes"
	"unicode/utf8"
)

const (
	esc = 0x1b
	// maxSequence bounds what is held while a sequence has not ended. A longer
	// one is passed on as text.
	maxSequence = 64 << 10
)

// scanner cuts output into runs of text and escape sequences, wherever the reads
// happened to end. The zero value is ready.
type scanner struct{ held []byte }

// scan calls visit with each whole piece, and holds back an unfinished sequence
// or character for the next call. Pieces are valid only during the visit.
func (s *scanner) scan(output []byte, visit func(piece []byte, isSequence bool)) {
	if len(s.held) > 0 {
		s.held = append(s.held, output...)
		output = s.held
	}
	for len(output) > 0 {
		n, isSequence := textLength(output), false
		if output[0] == esc {
			if n, isSequence = sequenceLength(output[:min(len(output), maxSequence)]), true; n == 0 && len(output) >= maxSequence {
				n, isSequence = 1, false
			}
		}
		if n == 0 {
			break
		}
		visit(output[:n], isSequence)
		output = output[n:]
	}
	s.held = append(s.held[:0], output...)
}

func textLength(p []byte) int {
	if n := bytes.IndexByte(p, esc); n >= 0 {
		return n
	}
	for n := max(0, len(p)-utf8.UTFMax+1); n < len(p); n++ {
		if !utf8.FullRune(p[n:]) {
			return n
		}
	}
	return len(p)
}

// sequenceLength follows ECMA-48, and returns 0 if more is to come. A byte that
// cannot belong to the sequence ends it.
func sequenceLength(p []byte) int {
	if len(p) < 2 {
		return 0
	}
	if isString(p) {
		return stringLength(p)
	}
	n, final := 1, byte('0') // the lowest byte that ends it
	if p[1] == '[' {
		n, final = 2, '@'
	}
	for ; n < len(p); n++ {
		if p[n] < ' ' || p[n] > '~' {
			return n
		} else if p[n] >= final {
			return n + 1
		}
	}
	return 0
}

// isString knows OSC, DCS, SOS, PM and APC, and the window name of screen and tmux.
func isString(sequence []byte) bool {
	return len(sequence) > 1 && among(sequence[1], "]PX^_k")
}

func stringLength(p []byte) int {
	for n := 2; n < len(p); n++ {
		switch {
		case p[n] == '\a' && p[1] == ']', p[n] == 0x18, p[n] == 0x1a: // BEL, CAN and SUB
			return n + 1
		case p[n] != esc:
		case n+1 == len(p):
			return 0
		case p[n+1] == '\\':
			return n + 2
		default:
			return n
		}
	}
	return 0
}

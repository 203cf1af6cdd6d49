package screen

import (
	"bytes"
	"strings"
	"unicode"
)

// Text returns output as a person would read it: without escape sequences, and
// with what a carriage return or a backspace wrote over left out.
func Text(output []byte) string {
	var text strings.Builder
	var line []rune
	column := 0
	endLine := func() {
		text.WriteString(strings.TrimRight(string(line), " ") + "\n")
		line, column = line[:0], 0
	}
	new(scanner).scan(output, func(piece []byte, isSequence bool) {
		if isSequence {
			if s := string(piece); s == "\x1b[K" || s == "\x1b[0K" || s == "\x1b[2K" {
				line = line[:column]
			} else if strings.HasPrefix(s, "\x1b[") && strings.HasSuffix(s, "H") && len(line) > 0 {
				endLine() // the cursor has gone elsewhere
			}
			return
		}
		for _, r := range string(piece) {
			switch {
			case r == '\n':
				endLine()
			case r == '\r':
				column = 0
			case r == '\b':
				column = max(0, column-1)
			case unicode.IsControl(r) && r != '\t':
			case column < len(line):
				line[column], column = r, column+1
			default:
				line, column = append(line, r), column+1
			}
		}
	})
	endLine()
	return strings.TrimRight(text.String(), "\n")
}

// Painted returns the text that a paint leaves in view.
func Painted(paint []byte) string { return Text(paint[max(0, bytes.LastIndex(paint, []byte(blank))):]) }

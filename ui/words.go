package ui

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

func day(t time.Time) string { return t.Format("2\u00a0Jan\u00a02006") }

// sentence makes one of the API's messages stand alone.
func sentence(message string) string {
	first, size := utf8.DecodeRuneInString(message)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(message[size:], ".") + "."
}

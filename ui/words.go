package ui

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/a-h/templ"
	"github.com/dustin/go-humanize/english"
)

// ago shows how long before or after now a time is. It is nil for no time.
func ago(t *time.Time) templ.Component {
	if t == nil {
		return nil
	}
	return moment(*t, "ago")
}

// clock shows a time by the visitor's clock.
func clock(t time.Time) templ.Component { return moment(t, "clock") }

// duration writes seconds as a form reads them.
func duration(seconds int) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace((time.Duration(seconds) * time.Second).String())
}

// delay writes a round trip, which may not have been measured.
func delay(ms *float64) string {
	switch {
	case ms == nil:
		return "unknown"
	case *ms >= 1000:
		return fmt.Sprintf("%.1f\u00a0s", *ms/1000)
	}
	return fmt.Sprintf("%.*f\u00a0ms", choose(*ms < 10, choose(*ms < 1, 2, 1), 0), *ms)
}

func count(n int, noun string) string { return english.Plural(n, noun, "") }

func commas[T ~string](words []T) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, ", ")
}

// sentence makes one of the API's messages stand alone.
func sentence(message string) string {
	first, size := utf8.DecodeRuneInString(message)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(message[size:], ".") + "."
}

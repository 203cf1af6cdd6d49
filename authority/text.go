package authority

import (
	"fmt"
	"strings"
)

// Storable returns the first limit characters of text from outside, such as a
// server's error page, less what PostgreSQL would fail the whole write for.
func Storable(text string, limit int) string {
	return fmt.Sprintf("%.*s", limit, strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), ""))
}

package api

import (
	"crypto/rand"
	"strings"
)

// Name is what people call a thing. Letter case and surrounding space are not
// part of it. Validate one with the tag `name`.
type Name string

// NewName returns text as a name.
func NewName(text string) Name { return Name(strings.ToLower(strings.TrimSpace(text))) }

// UnmarshalText reads a name as it was typed.
func (n *Name) UnmarshalText(text []byte) error {
	*n = NewName(string(text))
	return nil
}

// NewID returns 80 random bits as 16 lower-case letters and digits.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

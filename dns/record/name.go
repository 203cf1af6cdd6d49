// Package record gives DNS names and values one canonical form, so that equal
// records compare equal however a person typed them or a provider lists them.
package record

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const maxName = 253

// Name is a domain name in lower-case ASCII, without a final dot.
type Name string

var (
	// Underscores are not host names, but challenges live under them.
	toASCII = sync.OnceValue(func() *idna.Profile {
		return idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.BidiRule())
	})
	label = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9_]([a-z0-9_-]*[a-z0-9_])?$`) })
)

// ParseName reads a name as it was typed. Its first label may be a wildcard.
func ParseName(text string) (Name, error) {
	if len(text) > 4*maxName {
		return "", fmt.Errorf("a DNS name has at most %d characters", maxName)
	}
	rest, wild := strings.CutPrefix(trim(text), "*.")
	ascii, err := toASCII().ToASCII(rest)
	ascii = strings.TrimSuffix(ascii, ".")
	labels := strings.Split(ascii, ".")
	_, notAddress := netip.ParseAddr(ascii)
	valid := err == nil && utf8.ValidString(text) && len(labels) > 1 && notAddress != nil
	for _, l := range labels {
		valid = valid && len(l) <= 63 && label().MatchString(l)
	}
	if wild {
		ascii = "*." + ascii
	}
	if !valid || len(ascii) > maxName {
		return "", fmt.Errorf("%.80q is not a DNS name; write it in full, like app.example.com, with at most 63 letters, digits or dashes to a label and %d in all", text, maxName)
	}
	return Name(ascii), nil
}

// ParseHost is ParseName for a name that must not be a wildcard.
func ParseHost(text string) (Name, error) {
	name, err := ParseName(text)
	if name.Wild() {
		return "", fmt.Errorf("%s must not be a wildcard", name)
	}
	return name, err
}

// Listed reads a name from a provider. It refuses none, since other people's
// records may have any name.
func Listed(text string) Name {
	return Name(strings.ReplaceAll(strings.ToLower(strings.TrimSuffix(text, ".")), `\052`, "*"))
}

// Wild reports whether the name is a wildcard.
func (n Name) Wild() bool { return strings.HasPrefix(string(n), "*.") }

// Absolute returns the name with its final dot.
func (n Name) Absolute() string { return string(n) + "." }

// In reports whether the name is zone or lies below it.
func (n Name) In(zone Name) bool { return n == zone || strings.HasSuffix(string(n), "."+string(zone)) }

// Zones returns the zones that could hold the name, longest first.
func (n Name) Zones() (zones []Name) {
	for rest, more := string(n), true; more; _, rest, more = strings.Cut(rest, ".") {
		zones = append(zones, Name(rest))
	}
	return zones
}

func trim(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")) }

package record

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

const (
	maxText = 255
	// MaxValues keeps a set within one DNS message and one provider request.
	MaxValues = 32
)

// Type is a record type, in capitals. Providers list more than those below.
type Type string

// The types that Regent writes.
const (
	A     Type = "A"
	AAAA  Type = "AAAA"
	CNAME Type = "CNAME"
	TXT   Type = "TXT"
)

// ParseType reads one of the types that Regent writes.
func ParseType(text string) (Type, error) {
	t := Type(strings.ToUpper(trim(text)))
	if !slices.Contains([]Type{A, AAAA, CNAME, TXT}, t) {
		return "", fmt.Errorf("%.20q is not one of A, AAAA, CNAME and TXT", text)
	}
	return t, nil
}

// Set is all that a zone holds of one name and type.
type Set struct {
	Name   Name     `json:"name"`
	Type   Type     `json:"type"`
	TTL    int      `json:"ttl"`
	Values []string `json:"values"` // sorted
	// Special marks what Regent never writes, such as an alias or a weighted set.
	Special bool `json:"special,omitempty,omitzero"`
}

// Change turns one set's values From into To. Either may be empty. A TXT set is
// shared, so there they name only the one value that comes or goes.
type Change struct {
	Name Name     `json:"name"`
	Type Type     `json:"type"`
	TTL  int      `json:"ttl"`
	From []string `json:"from"`
	To   []string `json:"to"`
}

// ParseValues returns a set's values in canonical form, sorted and unique.
func (t Type) ParseValues(texts []string) ([]string, error) {
	if len(texts) > MaxValues {
		return nil, fmt.Errorf("a record has at most %d values", MaxValues)
	}
	values := make([]string, len(texts))
	for i, text := range texts {
		var err error
		if values[i], err = t.parseValue(trim(text)); err != nil {
			return nil, err
		}
	}
	if values = Sorted(values); len(values) > 1 && (t == CNAME || t == TXT) {
		return nil, fmt.Errorf("a %s record takes one value", t)
	}
	return values, nil
}

func (t Type) parseValue(text string) (string, error) {
	switch t {
	case CNAME:
		target, err := ParseHost(text)
		return string(target), err
	case TXT:
		if !plainText(text) {
			return "", errors.New("a TXT value is 1 to 255 printable ASCII characters, without quotes or backslashes")
		}
		return text, nil
	}
	address, err := netip.ParseAddr(text)
	if err != nil || address.Is4() != (t == A) || address.Is4In6() || address.Zone() != "" {
		return "", fmt.Errorf("%.64q is not an %s address", text, map[Type]string{A: "IPv4", AAAA: "IPv6"}[t])
	}
	return address.String(), nil
}

// Listed reads a value from a provider. What Regent could not have written is
// left as it is.
func (t Type) Listed(text string) string {
	if t == A || t == AAAA || t == CNAME {
		if value, err := t.parseValue(text); err == nil {
			return value
		}
	}
	return text
}

// plainText reports whether every provider keeps a TXT value unchanged.
func plainText(text string) bool {
	return text != "" && len(text) <= maxText && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' })
}

// Sorted returns the distinct values of all lists, in order.
func Sorted(lists ...[]string) []string {
	all := append([]string{}, slices.Concat(lists...)...)
	slices.Sort(all)
	return slices.Compact(all)
}

// Without returns the values that are not among others.
func Without(values, others []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(v string) bool { return slices.Contains(others, v) })
}

// Find returns the set of a type among those of one name, or an empty one.
func Find(sets []Set, t Type) Set {
	if i := slices.IndexFunc(sets, func(s Set) bool { return s.Type == t }); i >= 0 {
		return sets[i]
	}
	return Set{Type: t}
}

// String shows the set as people write it.
func (s Set) String() string {
	return fmt.Sprintf("%s %s (TTL %d)", s.Type, strings.Join(s.Values, ", "), s.TTL)
}

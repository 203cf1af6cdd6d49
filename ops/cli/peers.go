package cli

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/regent/regent/cluster"
)

// peers is the value of --peers. It also takes URLs, as REGENT_URL has them.
type peers []string

func (p *peers) Set(list string) error {
	for _, text := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		address := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(text), "https://"), "/")
		if err := cluster.CheckAddress(address); err != nil {
			return fmt.Errorf("%q %w", text, err)
		}
		*p = append(*p, address)
	}
	return nil
}

func (p *peers) String() string { return strings.Join(*p, ",") }

func (*peers) Type() string { return "HOST:PORT,..." }

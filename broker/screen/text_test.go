package screen

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTextIsWhatWasLeftInView(t *testing.T) {
	for output, want := range map[string]string{
		"\x1b[1;31mred\x1b[m\r\nplain\r\n": "red\nplain",
		"10%\r100%\r\n":                    "100%",
		"working\r\x1b[Kok":                "ok",
		"tpyo\b\b\bypo\a":                  "typo",
		"\x1b]0;title\aone\x1b[5;1Htwo":    "one\ntwo",
		"caf\xc3\xa9 \xff!":                "café \uFFFD!",
	} {
		assert.Equal(t, want, Text([]byte(output)))
	}
	paint, err := new(Filter).Paint("1 0 0 0 0 0 1 0 0\neditor\nshell\n")
	require.NoError(t, err)
	assert.Equal(t, "editor", Painted(paint), "and not what the alternate screen hides")
}

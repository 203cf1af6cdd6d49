package dotenv

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const sample = `# Keys
export PLAIN=a=b#c\d   # a comment

  SPACED = two words
SINGLE='$HOME \n "x" # kept' # a comment
DOUBLE="tab\t\"é\" \$HOME \\ "
PRICE=5$ or $5
KEY="line one
line two"
EMPTY=
BLANK= # a comment
PRICE=5$ or $5
`

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for _, file := range []string{sample, crlf, "\uFEFF" + crlf, utf16, strings.TrimSpace(sample), strings.ReplaceAll(sample, "\n", "\r")} {
		got, err := Parse(strings.NewReader(file), false)
		require.NoError(t, err)
		require.Equal(t, []Variable{
			{"PLAIN", `a=b#c\d`}, {"SPACED", "two words"}, {"SINGLE", `$HOME \n "x" # kept`}, {"DOUBLE", "tab\t\"é\" $HOME \\ "},
			{"PRICE", "5$ or $5"}, {"KEY", "line one\nline two"}, {"EMPTY", ""}, {"BLANK", ""},
		}, got)
	}
}

func TestWhatIsAmbiguousIsRefusedByLineAndNeverQuoted(t *testing.T) {
	for line, want := range map[string]string{
		"B=canary$HOME":       "--literal",
		`B="canary${HOME}"`:   "--literal",
		"B=canary$(date)":     "--literal",
		`B="C:\canary"`:       "backslash",
		`B="canary`:           "never closed",
		`B='canary's'`:        "follows",
		"B=“canary”":          "curly",
		"B=`canary`":          "backticks",
		"canary":              "NAME=VALUE",
		"B: canary":           "NAME=VALUE",
		"A=canary":            "another value",
		"B=canary\xe9":        "UTF-8",
		"B=canary\x00":        "UTF-8",
		"B=-----BEGIN canary": "several lines",
		"B=\u200bcanary":      "invisible",
	} {
		_, err := Parse(strings.NewReader("A=1\r\n\r\n"+line), false)
		require.ErrorContains(t, err, "line 3: ", line)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "canary")
	}
	_, err := Parse(strings.NewReader(strings.Repeat("#", maxFile+1)), false)
	require.ErrorContains(t, err, "1 MiB")
}

func TestLiteralKeepsEveryDollar(t *testing.T) {
	got, err := Parse(strings.NewReader("A=pa$$word\nB=\"${A}\""), true)
	require.NoError(t, err)
	require.Equal(t, []Variable{{"A", "pa$$word"}, {"B", "${A}"}}, got)
}

// FuzzParse checks that whatever is read can be written and read again.
func FuzzParse(f *testing.F) {
	f.Add(sample)
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "\r", `\r`)
	f.Fuzz(func(t *testing.T, file string) {
		variables, _ := Parse(strings.NewReader(file), true)
		for _, v := range variables {
			require.True(t, utf8.ValidString(v.Value))
			again, err := Parse(strings.NewReader(v.Name+`="`+quote.Replace(v.Value)+`"`), false)
			require.NoError(t, err)
			require.Equal(t, []Variable{v}, again)
		}
	})
}

package screen

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	drawing   = "a€\xff\r\n\x1b[1;31m\x1b[2J\x1b[?25l\x1b(0\x1b7\x1b[2 q\x1b]0;title\a\x1b]8;;https://example.test\x1b\\"
	questions = "\x1b[6n\x1b[c\x1b[>c\x1b[>0q\x1b[?u\x1b[>1u\x1b[?2026$p\x1b[18t\x1bZ\x1b]11;?\a\x1b]52;c;?\x1b\\\x1bP+q544e\x1b\\\x1bkname\x1b\\"
)

func feed(f *Filter, output []byte, size int) (whole, shown string) {
	for part := range slices.Chunk(output, size) {
		w, s := f.Feed(part)
		whole, shown = whole+string(w), shown+string(s)
	}
	return whole, shown
}

func TestOnlyTmuxHearsQuestions(t *testing.T) {
	for _, size := range []int{1, 2, 7, 1000} {
		whole, shown := feed(&Filter{}, []byte(questions+drawing+questions), size)
		assert.Equal(t, questions+drawing+questions, whole)
		assert.Equal(t, drawing, shown)
	}
}

func TestAnEndlessSequenceIsNotHeld(t *testing.T) {
	var f Filter
	output := "\x1b]0;" + strings.Repeat("x", 3*maxSequence)
	_, shown := feed(&f, []byte(output), 4096)
	assert.Len(t, shown, len(output))
}

func TestAPaintEndsInTheProgramsSettings(t *testing.T) {
	var f Filter
	f.Feed([]byte("\x1b[?1000;2004h\x1b[?1003l\x1b[31m\x1b[0;1m\x1b[4m"))
	paint, err := f.Paint("3 4 1 0 1 0 0 0 0\none\ntwo\n\n\n")
	require.NoError(t, err)
	assert.Equal(t, Restore+"\x1b)0\x1b[H\x1b[Jone\r\ntwo\x1b[m\x0f\x1b[1;2r\x1b[2;5H\x1b[?1003l\x1b[?1000h\x1b[?2004h\x1b[m\x1b[0;1m\x1b[4m", string(paint))
	_, err = f.Paint("")
	assert.Error(t, err)
}

func TestASearchReadsAsAPersonDoes(t *testing.T) {
	const upToText = "\x1b]0;on €\nnow\aon on \x1b[1m€\x1b[m\r\nnow"
	for _, size := range []int{1, 3, 1000} {
		search, found := NewSearch("on €\nnow"), int64(-1)
		for part := range slices.Chunk([]byte(upToText+" and on"), size) {
			if length, ok := search.Feed(part); ok {
				found = length
				break
			}
		}
		assert.EqualValues(t, len(upToText), found)
	}
}

// FuzzFilter demands that tmux gets every byte, and that where reads end changes nothing.
func FuzzFilter(f *testing.F) {
	for _, seed := range []string{drawing + questions, "\x1b\x1b[\x1b]\x1b", "\x1b[?\x1b[m\x1b[0\xe2\x82", "\x1bP\x18\x1b[?h\x1bc"} {
		f.Add([]byte(seed), uint8(0))
	}
	f.Fuzz(func(t *testing.T, output []byte, size uint8) {
		var atOnce, inParts Filter
		whole, shown := feed(&inParts, output, int(size)+1)
		require.Equal(t, string(output), whole+string(inParts.held))
		_, want := atOnce.Feed(output)
		require.Equal(t, string(want), shown)
		require.Equal(t, atOnce.state(), inParts.state())
	})
}

package screen

import (
	"bytes"
	"maps"
	"slices"
	"strings"
)

// maxPen bounds the attributes kept for a program that never resets them.
const maxPen = 32

// settings are the private modes that outlast the text on the screen: cursor
// keys, wrapping, the cursor, the mouse, focus reports and bracketed paste.
var settings = []string{"1", "7", "25", "1000", "1002", "1003", "1004", "1005", "1006", "2004"}

// Restore puts a terminal back as a shell expects it, whatever a program has
// set, and leaves the cursor where it is. It enters the alternate screen first,
// since leaving that while not in it moves the cursor.
const Restore = "\x1b[?1049h\x1b[?1049l\x1b7\x1b[r\x1b8\x1b[m\x1b(B\x0f\x1b[4l\x1b>\x1b[0 q\x1b[?7;25h\x1b[?1;1000;1002;1003;1004;1005;1006;2004;2026l"

// Filter splits a program's output between tmux and viewers. The zero value is ready.
type Filter struct {
	scanner
	whole, shown []byte
	modes        map[string]string // each setting's latest sequence
	pen          []string
}

// Feed returns the output up to its last whole sequence or character, and the
// part of that which viewers get. Both are valid until the next call.
func (f *Filter) Feed(output []byte) (whole, shown []byte) {
	f.whole, f.shown = f.whole[:0], f.shown[:0]
	f.scan(output, func(piece []byte, isSequence bool) {
		f.whole = append(f.whole, piece...)
		if isSequence && forTmux(piece) {
			return
		} else if isSequence {
			f.note(piece)
		}
		f.shown = append(f.shown, piece...)
	})
	return f.whole, f.shown
}

// forTmux reports a question, which a viewer's terminal would answer a second
// time, or a request that tmux would not have passed on.
func forTmux(sequence []byte) bool {
	switch body, last := sequence[min(2, len(sequence)):], sequence[len(sequence)-1]; {
	case isString(sequence):
		number, _, _ := bytes.Cut(body, []byte(";"))
		return sequence[1] != ']' || !slices.Contains([]string{"0", "1", "2", "8", "133"}, string(number)) // titles, links and prompt marks
	case len(body) == 0:
		return last == 'Z'
	case sequence[1] != '[':
		return false
	case body[0] == '?':
		return !among(last, "hlJK") // all but modes and erasing
	default:
		return among(body[0], "<=>") || among(last, "cinptwxy") // keyboard protocols; reports, printing and windows
	}
}

func among(b byte, set string) bool { return strings.IndexByte(set, b) >= 0 }

func (f *Filter) note(sequence []byte) {
	if f.modes == nil {
		f.modes = map[string]string{}
	}
	switch last := sequence[len(sequence)-1]; {
	case last == 'm' && bytes.HasPrefix(sequence, []byte("\x1b[")):
		f.notePen(string(sequence))
	case (last == 'h' || last == 'l') && bytes.HasPrefix(sequence, []byte("\x1b[?")):
		for mode := range strings.SplitSeq(string(sequence[3:len(sequence)-1]), ";") {
			if slices.Contains(settings, mode) {
				f.modes[mode] = "\x1b[?" + mode + string(last)
			}
		}
	case string(sequence) == "\x1b=" || string(sequence) == "\x1b>":
		f.modes["keypad"] = string(sequence)
	case bytes.HasSuffix(sequence, []byte(" q")):
		f.modes["cursor"] = string(sequence)
	case string(sequence) == "\x1bc":
		f.modes, f.pen = nil, nil
	}
}

func (f *Filter) notePen(sequence string) {
	if first := strings.TrimLeft(sequence[2:], "0"); first[0] == 'm' || first[0] == ';' {
		f.pen = f.pen[:0]
	} else if len(f.pen) == maxPen {
		f.pen = slices.Delete(f.pen, 0, 1)
	}
	f.pen = append(f.pen, sequence)
}

// Pastes reports whether the program has asked for pastes to be bracketed.
func (f *Filter) Pastes() bool { return strings.HasSuffix(f.modes["2004"], "h") }

// state returns what brings a restored terminal to the program's settings.
// Modes that are off come first, as turning one mouse mode off ends them all.
func (f *Filter) state() string {
	modes := slices.SortedFunc(maps.Values(f.modes), func(a, b string) int { return strings.Compare(b[len(b)-1:]+a, a[len(a)-1:]+b) })
	return strings.Join(modes, "") + "\x1b[m" + strings.Join(f.pen, "")
}

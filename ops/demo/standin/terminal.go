package standin

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// terminal takes a bracketed paste whole, newlines and all, as the real CLIs do.
type terminal struct {
	keys   *bufio.Reader
	before *term.State
}

func openTerminal() (*terminal, error) {
	before, err := term.MakeRaw(int(os.Stdin.Fd()))
	fmt.Print("\x1b[?2004h")
	return &terminal{bufio.NewReader(os.Stdin), before}, err
}

func (t *terminal) close() {
	fmt.Print("\x1b[?2004l")
	_ = term.Restore(int(os.Stdin.Fd()), t.before)
}

func (t *terminal) say(format string, args ...any) {
	fmt.Print(strings.ReplaceAll(fmt.Sprintf(format+"\n", args...), "\n", "\r\n"))
}

func (t *terminal) read(prompt string) string {
	fmt.Print(prompt)
	var line []rune
	for pasting := false; ; {
		key, _, err := t.keys.ReadRune()
		switch {
		case err != nil, key == 3, key == 4: // Ctrl-C and Ctrl-D
			return "/exit"
		case key == 0x1b:
			pasting = t.sequence() == "[200~"
		case key == '\r' && !pasting:
			t.say("")
			return strings.TrimSpace(string(line))
		case key == 0x7f && len(line) > 0:
			line = line[:len(line)-1]
			fmt.Print("\b \b")
		case key != 0x7f:
			line = append(line, key)
			fmt.Print(strings.ReplaceAll(string(key), "\n", "\r\n"))
		}
	}
}

// sequence reads what follows an escape.
func (t *terminal) sequence() string {
	var read []byte
	for {
		key, err := t.keys.ReadByte()
		if read = append(read, key); err != nil || key >= '@' && key != '[' {
			return string(read)
		}
	}
}

package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
	"unicode/utf8"

	"golang.org/x/term"
)

// pasteGap is longer than the pauses within a paste.
const pasteGap = 150 * time.Millisecond

// readHidden reads up to limit bytes of standard input, or from a terminal up to
// Enter, without echo. term.ReadPassword would cut a long value short, and leave
// all but the first line of a pasted key for the shell to run.
func (a *app) readHidden(ctx context.Context, prompt string, limit int) (typed []byte, err error) {
	fd := int(os.Stdin.Fd())
	if !term.IsTerminal(fd) {
		return io.ReadAll(io.LimitReader(os.Stdin, int64(limit)))
	}
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, term.Restore(fd, before)) }()
	fmt.Fprint(a.stderr, prompt+" (hidden): ")
	defer fmt.Fprint(a.stderr, "\r\n")
	keys, failed := make(chan byte, 4096), make(chan error, 1)
	go func() { // ends with the process, since a read of the terminal cannot be cancelled
		for in := bufio.NewReader(os.Stdin); ; {
			key, err := in.ReadByte()
			if err != nil {
				failed <- err
				return
			}
			keys <- key
		}
	}()
	var entered <-chan time.Time
	var previous byte
	for {
		select {
		case key := <-keys:
			entered = nil
			switch key {
			case 3, 4, 27: // Ctrl-C, Ctrl-D, and Escape, with which arrow keys start
				return nil, errors.New("cancelled")
			case 21: // Ctrl-U
				typed = nil
			case 8, 127:
				_, size := utf8.DecodeLastRune(typed)
				typed = typed[:len(typed)-size]
			case '\r', '\n':
				if entered = time.After(pasteGap); key == '\r' || previous != '\r' {
					typed = append(typed, '\n')
				}
			default:
				typed = append(typed, key)
			}
			typed, previous = typed[:min(len(typed), limit)], key
		case <-entered:
			return typed, nil
		case err := <-failed:
			return nil, err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/screen"
	"github.com/regent/regent/ops/client"
)

// display shows an attached terminal, and notices on its last line.
type display struct {
	*app
	terminal  *client.Terminal
	tty       bool
	mustWrite bool // input is a program's, and would be dropped unseen
	begin     func() error
	end       func()

	begun   bool
	notice  string // why this is only a view
	refusal string // why it was refused the right to write
	spoiled bool   // a notice covers part of the screen
}

func (d *display) Write(output []byte) (int, error) { return d.stdout.Write(output) }

func (d *display) Signal(signal link.Signal) error {
	switch signal.Type {
	case link.SignalState:
		if d.mustWrite && !signal.Writing {
			return errors.New(cmp.Or(d.refusal, "somebody else is typing in the session; use --takeover, or --view to watch"))
		}
		if err := d.open(); err != nil {
			return err
		}
		d.notice = d.describe(signal)
		if d.spoiled {
			go d.terminal.Repaint() // it may have to wait behind input
		} else {
			d.show(d.notice)
		}
	case link.SignalLive:
		if d.spoiled = false; d.tty {
			d.show(d.notice)
		}
	}
	return nil
}

func (d *display) describe(state link.Signal) string {
	if state.Writing {
		return ""
	}
	text := "Watching. Ctrl-] d detaches, Ctrl-] t takes over"
	if d.refusal != "" {
		text = "Watching: " + d.refusal
	} else if state.Writer != "" {
		text += " from " + state.Writer
	}
	if local := localSize(); d.tty && (local.Columns < state.Columns || local.Rows < state.Rows) {
		text = fmt.Sprintf("Needs a window of %dx%d. %s", state.Columns, state.Rows, text)
	}
	return text
}

func (d *display) Trouble(err error) {
	if hasStatus(err, http.StatusForbidden) {
		d.refusal = err.Error()
	} else {
		d.show(err.Error())
	}
}

// open scrolls what the user had on screen out of the way of the first paint.
func (d *display) open() error {
	if d.begun {
		return nil
	}
	if d.begun = true; d.tty {
		d.note("attached; Ctrl-] d detaches")
		fmt.Fprint(d.stdout, strings.Repeat("\n", max(0, localSize().Rows-1)))
	}
	if d.begin == nil {
		return nil
	}
	return d.begin()
}

func (d *display) show(notice string) {
	if notice == "" {
		return
	} else if !d.tty {
		d.note(notice)
		return
	}
	d.spoiled = true
	fmt.Fprintf(d.stdout, "\x1b7\x1b[%d;1H\x1b[0;7m%.*s\x1b[m\x1b[K\x1b8", link.MaxSide, max(localSize().Columns-1, 20), printable(notice, ""))
}

func (d *display) close() {
	if d.begun && d.tty {
		fmt.Fprint(d.stdout, screen.Restore+"\r\n\x1b[J")
	}
	if d.end != nil {
		d.end()
	}
}

package screen

import (
	"fmt"
	"strings"
)

// Capture returns the arguments that make tmux describe a pane for Paint.
func Capture(pane string) []string {
	return []string{
		"display-message", "-p", "-t", pane, "#{pane_height} #{cursor_x} #{cursor_y} #{scroll_region_upper} #{scroll_region_lower} " +
			"#{insert_flag} #{alternate_on} #{?alternate_on,#{alternate_saved_x} #{alternate_saved_y},0 0}",
		";", "capture-pane", "-peN", "-t", pane,
		";", "capture-pane", "-peNaq", "-t", pane, // what the alternate screen hides
	}
}

// Paint returns the bytes that bring any terminal to what tmux has captured,
// which must be of all the output that f has been fed.
func (f *Filter) Paint(capture string) ([]byte, error) {
	var rows, x, y, top, bottom, hiddenX, hiddenY int
	var inserting, alternate bool
	lines := strings.Split(strings.TrimSuffix(capture, "\n"), "\n")
	if _, err := fmt.Sscan(lines[0], &rows, &x, &y, &top, &bottom, &inserting, &alternate, &hiddenX, &hiddenY); err != nil || rows < 1 || len(lines) <= rows {
		return nil, fmt.Errorf("tmux described the screen as %.80q", lines[0])
	}
	out := []byte(Restore + "\x1b)0") // tmux shifts to G1 for line drawing
	if alternate {
		out = fmt.Appendf(draw(out, lines[1+rows:]), "\x1b[%d;%dH\x1b[?1049h", min(hiddenY, rows-1)+1, min(hiddenX, 9999)+1)
	}
	out = draw(out, lines[1:1+rows])
	if top > 0 || bottom < rows-1 {
		out = fmt.Appendf(out, "\x1b[%d;%dr", top+1, bottom+1)
	}
	if inserting {
		out = append(out, "\x1b[4h"...)
	}
	return fmt.Appendf(out, "\x1b[%d;%dH%s", y+1, x+1, f.state()), nil
}

// blank empties the screen.
const blank = "\x1b[H\x1b[J"

// draw leaves out empty lines at the end, which would scroll a lower terminal.
func draw(out []byte, lines []string) []byte {
	return fmt.Appendf(out, blank+"%s\x1b[m\x0f", strings.TrimRight(strings.Join(lines, "\r\n"), "\r\n"))
}

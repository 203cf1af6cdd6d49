package ui

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	// pulse covers what no table holds, such as link delays, and shows the
	// browser that this main is not frozen.
	pulse = 2 * time.Second
	// streamLife is how soon a stream's login is checked again.
	streamLife = time.Minute
)

// streamEvents tells a browser when to ask for its page again. The events carry
// nothing, so what a visitor sees is always decided by a route.
func streamEvents(v *visit) error {
	ctx, cancel := context.WithTimeout(v.r.Context(), streamLife)
	defer cancel()
	tables := []string{"inbox"}
	if s := sectionOf(v.field("section")); v.sees(s.Role) {
		tables = append(tables, strings.Fields(s.Tables)...)
	}
	changed, _ := v.Watch(ctx, tables...) // a member hears of no commits, and has only the pulse
	v.w.Header().Set("Content-Type", "text/event-stream")
	v.w.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(v.w)
	for tick, open := time.Tick(pulse), true; open; {
		_ = control.SetWriteDeadline(time.Now().Add(formTimeout))
		_, _ = io.WriteString(v.w, "retry: 250\ndata:\n\n") // a failure ends ctx
		_ = control.Flush()
		time.Sleep(pulse / 20) // however busy the tables are
		select {
		case _, open = <-changed:
		case <-tick:
		case <-ctx.Done():
			open = false
		}
	}
	return control.SetWriteDeadline(time.Time{})
}

package ui

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/regent/regent/cluster"
)

const (
	// pulse covers what no table holds, such as link delays, and shows the
	// browser that this main is not frozen.
	pulse = 2 * time.Second
	// streamLife is how soon a stream follows a new role.
	streamLife = time.Minute
)

// streamEvents tells a browser when to ask for its page again. The events carry
// nothing, so what a visitor sees is always decided by a route. None is sent once
// their login has ended.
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
		open = open && v.standsAsBefore()
	}
	return control.SetWriteDeadline(time.Time{})
}

// standsAsBefore is false once the login has ended, or the leader has changed: a
// stream that met a member during a failover must move to where the commits are.
func (v *visit) standsAsBefore() bool {
	now, err := get[cluster.Status](v, "/cluster")
	return err == nil && now.Leader == v.status.Leader
}

package api

import (
	"context"
	"net/http"
	"reflect"
	"time"
)

// linesTimeout is how long a caller may take to read one batch of lines.
const linesTimeout = time.Minute

// Lines makes a route that any main serves, and that answers in JSON Lines. fn
// calls emit with each batch. A failure after the first breaks the connection,
// so that part of an answer never passes for the whole.
func Lines[In, Item any](spec Spec, fn func(ctx context.Context, c *Call, in In, emit func([]Item) error) error) Route {
	return Route{Spec: spec, in: reflect.TypeFor[In](), serve: func(x *exchange) error {
		var in In
		if err := x.decode(&in); err != nil {
			return err
		}
		control := http.NewResponseController(x.w)
		defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // the connection is gone
		began := false
		err := fn(x.r.Context(), &x.call, in, func(items []Item) error {
			if !began {
				began = true
				send(x.w, http.StatusOK, "application/jsonl", nil)
			}
			_ = control.SetWriteDeadline(time.Now().Add(linesTimeout))
			for _, item := range items {
				line, err := encode(item)
				if err == nil {
					_, err = x.w.Write(line)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil && began {
			panic(http.ErrAbortHandler)
		}
		return err
	}}
}

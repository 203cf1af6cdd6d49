package monitor

import (
	"context"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"
)

const (
	repeatEvery = time.Minute
	// maxComplaints bounds the memory of what was said. Others are all written.
	maxComplaints = 2000
)

// Quiet writes a warning or an error that keeps coming only once a minute, with
// how many it held back, so that retries through an outage do not bury its cause.
func Quiet(to slog.Handler) slog.Handler { return quiet{to, &complaints{said: map[string]complaint{}}} }

type quiet struct {
	slog.Handler
	*complaints
}

type complaints struct {
	mu    sync.Mutex
	said  map[string]complaint
	swept time.Time
}

type complaint struct {
	at   time.Time
	held int
}

func (q quiet) WithAttrs(attrs []slog.Attr) slog.Handler { return Quiet(q.Handler.WithAttrs(attrs)) }

func (q quiet) WithGroup(name string) slog.Handler { return Quiet(q.Handler.WithGroup(name)) }

func (q quiet) Handle(ctx context.Context, r slog.Record) error {
	if r.Level >= slog.LevelWarn {
		words := []string{r.Message}
		for attr := range r.Attrs {
			words = append(words, attr.String())
		}
		held, due := q.note(strings.Join(words, " "), r.Time)
		if !due {
			return nil
		} else if held > 0 {
			r = r.Clone()
			r.Add("repeats", held)
		}
	}
	return q.Handler.Handle(ctx, r)
}

func (c *complaints) note(text string, now time.Time) (held int, due bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, known := c.said[text]
	if known && now.Sub(last.at) < repeatEvery {
		c.said[text] = complaint{last.at, last.held + 1}
		return 0, false
	}
	if now.Sub(c.swept) > repeatEvery {
		c.swept = now
		maps.DeleteFunc(c.said, func(_ string, old complaint) bool { return now.Sub(old.at) > 2*repeatEvery })
	}
	if known || len(c.said) < maxComplaints {
		c.said[text] = complaint{at: now}
	}
	return last.held, true
}

package runner

import (
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/redact"
)

// The log holds the possible start of a secret for as long as it takes. The
// screen cannot, or a typed letter that starts one would never echo.
const (
	echoBytes = 4
	echoAfter = 20 * time.Millisecond
	showAfter = time.Second // for more than echoBytes
)

// redaction takes a command's output to its log and its screen, less its secrets.
type redaction struct {
	mu          sync.Mutex
	log, screen *redact.Writer
	show        *time.Timer
}

func secretsOf(session link.Session) *redact.Secrets {
	return redact.New(slices.Collect(maps.Values(session.Secrets)))
}

func newRedaction(secrets *redact.Secrets, log, screen io.Writer) *redaction {
	r := &redaction{log: secrets.Writer(log), screen: secrets.Writer(screen)}
	r.show = time.AfterFunc(showAfter, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		_ = r.screen.Flush()
	})
	r.show.Stop()
	return r
}

// Write never fails: the command outlasts its log and its screen.
func (r *redaction) Write(output []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.show.Stop()
	_, _ = r.log.Write(output)
	_, _ = r.screen.Write(output)
	if held := r.screen.Held(); held > echoBytes {
		r.show.Reset(showAfter)
	} else if held > 0 {
		r.show.Reset(echoAfter)
	}
	return len(output), nil
}

// flush ends the output.
func (r *redaction) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, _ = r.log.Flush(), r.screen.Flush()
}

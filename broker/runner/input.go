package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/regent/regent/broker/link"
)

const (
	// typedDir holds an empty file for each input that has been typed.
	typedDir = "typed"
	// typedLife outlasts a request's idempotency key.
	typedLife = 48 * time.Hour
	// readTimeout is how long a command may leave earlier input unread before
	// more is refused.
	readTimeout = 5 * time.Second
)

var inputID = regexp.MustCompile(`^[a-z0-9]{16,64}$`)

// Send types input once, however often it is asked to.
func (f Folder) Send(ctx context.Context, input link.Input) (link.Outcome, error) {
	if !inputID.MatchString(input.ID) {
		return "", fmt.Errorf("%.70q is not an input's ID", input.ID)
	}
	if _, err := os.Stat(f.typed(input.ID)); err == nil { // and that may be what ended the command
		return link.Granted, nil
	}
	conn, outcome, err := f.call(ctx, request{Send: &input})
	if conn != nil {
		conn.Close()
	}
	return outcome, err
}

func (f Folder) typed(id string) string { return filepath.Join(f.path(typedDir), id) }

// call makes a request that is answered with an outcome. The connection comes
// back only if that is link.Granted.
func (f Folder) call(ctx context.Context, r request) (*net.UnixConn, link.Outcome, error) {
	conn, err := dial(ctx, f.path(socketFile))
	if errors.Is(err, ErrGone) {
		return nil, link.NotRunning, nil
	} else if err != nil {
		return nil, "", err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	body, _ := json.Marshal(r) // with no newline, which would be left for the channel
	_, _ = conn.Write(body)    // the reply tells
	answer, _, err := link.Framed(conn).Next()
	outcome := link.Outcome(answer)
	if outcome == link.Granted {
		return conn.(*net.UnixConn), outcome, nil
	}
	conn.Close()
	if err != nil {
		return nil, link.NotRunning, ctx.Err()
	}
	return nil, outcome, nil
}

func reply(conn net.Conn, outcome link.Outcome) {
	_, _ = link.Framed(conn).Write([]byte(outcome)) // the broker has gone
}

// answer serves a request that is the terminal's, and reports whether it was.
func (t *terminal) answer(conn net.Conn, req request) bool {
	if req.Attach == nil && req.Send == nil {
		return false
	}
	select {
	case <-t.opened:
	default:
		reply(conn, link.NotRunning)
		return true
	}
	if req.Attach != nil {
		t.serve(conn, *req.Attach)
	} else {
		t.send(conn, *req.Send)
	}
	return true
}

// write types a viewer's data, if it is the writer when its turn comes.
func (t *terminal) write(ctx context.Context, v *viewer, data []byte) {
	if !t.writes(v) {
		return
	}
	select {
	case t.typing <- struct{}{}:
		defer func() { <-t.typing }()
	case <-ctx.Done():
		return
	}
	if t.writes(v) {
		_, _ = t.command.Write(data) // it has ended
	}
}

func (t *terminal) send(conn net.Conn, input link.Input) {
	select {
	case t.typing <- struct{}{}:
		defer func() { <-t.typing }()
	case <-time.After(readTimeout):
		reply(conn, link.NotReading)
		return
	}
	if !t.admit(input.Writer) {
		reply(conn, link.Occupied)
		return
	}
	err := t.folder.markTyped(input.ID)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		reply(conn, link.Outcome(err.Error()))
		return
	}
	reply(conn, link.Granted) // first, since a busy command can take its time
	if err == nil {
		_, _ = t.command.Write(input.Data)
	}
}

// admit lets a person send beside their own attachment, and nobody else.
func (t *terminal) admit(sender link.Writer) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.writer == nil || t.writer.Writer.Person == sender.Person {
		return true
	}
	if sender.Takeover {
		t.writer = nil
		t.wakeAll()
	}
	return sender.Takeover
}

// markTyped needs no sync: what loses the mark ends the command too.
func (f Folder) markTyped(id string) error {
	if err := os.Mkdir(f.path(typedDir), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if id[:2] == "00" { // one random ID in 256
		f.forgetOldMarks()
	}
	mark, err := os.OpenFile(f.typed(id), os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return mark.Close()
}

func (f Folder) forgetOldMarks() {
	marks, _ := os.ReadDir(f.path(typedDir))
	for _, mark := range marks {
		if info, err := mark.Info(); err == nil && time.Since(info.ModTime()) > typedLife {
			_ = os.Remove(f.typed(mark.Name()))
		}
	}
}

package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/screen"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/sessions"
)

// outputWait, in seconds, is below patience, so a quiet session is not an outage.
const outputWait = 20

// AwaitText waits, through any outage, until a session has printed text at or
// after an offset. It returns the offset that follows the text.
func (c *Client) AwaitText(ctx context.Context, id, text string, offset int64, notify func(string)) (int64, error) {
	search, start := screen.NewSearch(text), offset
	for {
		out, err := c.output(ctx, id, offset, true, notify)
		if err != nil {
			return 0, err
		}
		if out.Offset > offset {
			notify(fmt.Sprintf("%d bytes of output are no longer kept, and were not searched", out.Offset-offset))
			search, start = screen.NewSearch(text), out.Offset
		}
		if length, found := search.Feed(out.Data); found {
			return start + length, nil
		} else if out.Ended {
			return 0, errors.New("the session ended without printing the text")
		}
		offset = out.Offset + int64(len(out.Data))
	}
}

// CopyOutput writes a session's output to w, and notes on the way to notify.
// With follow, it goes on through any outage until the output ends.
func (c *Client) CopyOutput(ctx context.Context, id string, follow bool, w io.Writer, notify func(string)) error {
	var offset int64
	for {
		out, err := c.output(ctx, id, offset, follow, notify)
		if err != nil {
			return err
		}
		if out.Offset > offset {
			notify(fmt.Sprintf("%d bytes of output are no longer kept", out.Offset-offset))
		}
		if _, err := w.Write(out.Data); err != nil || out.Ended || !follow && len(out.Data) == 0 {
			return err
		}
		offset = out.Offset + int64(len(out.Data))
	}
}

// output reads from an offset. With follow, it waits for more, and through any outage.
func (c *Client) output(ctx context.Context, id string, offset int64, follow bool, notify func(string)) (link.Output, error) {
	path := fmt.Sprintf("%s?offset=%d", Path("sessions", id, "output"), offset)
	if follow {
		path += "&wait=" + strconv.Itoa(outputWait)
	}
	return patiently(ctx, follow, notify, func() (link.Output, error) { return Get[link.Output](ctx, c, path) })
}

// AwaitEnd returns a session once its end is recorded, through any outage.
func (c *Client) AwaitEnd(ctx context.Context, id string, notify func(string)) (sessions.Session, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		session, err := patiently(ctx, true, notify, func() (sessions.Session, error) { return Get[sessions.Session](ctx, c, Path("sessions", id)) })
		if err != nil || session.State.Final() {
			return session, err
		}
		cluster.Sleep(ctx, pause)
	}
}

func patiently[T any](ctx context.Context, wait bool, notify func(string), call func() (T, error)) (T, error) {
	for told := false; ; told = true {
		out, err := call()
		outage, ok := errors.AsType[*OutageError](err)
		if !ok || !wait || ctx.Err() != nil {
			return out, err
		}
		if !told {
			notify(fmt.Sprintf("still waiting: %v", outage.Last))
		}
		cluster.Sleep(ctx, pingEvery)
	}
}

package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/screen"
)

// ErrNeverPrinted means that a session's output ended without the awaited text.
var ErrNeverPrinted = errors.New("the session ended without printing the text")

// AwaitText waits, through any outage, until a session has printed text at or
// after an offset. It returns the offset that follows the text.
func (c *Client) AwaitText(ctx context.Context, id, text string, offset int64, notify func(string)) (int64, error) {
	search, start := screen.NewSearch(text), offset
	for {
		path := fmt.Sprintf("%s?offset=%d&wait=%d", Path("sessions", id, "output"), offset, outputWait)
		out, err := patiently(ctx, true, notify, func() (link.Output, error) { return Get[link.Output](ctx, c, path) })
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
			return 0, ErrNeverPrinted
		}
		offset = out.Offset + int64(len(out.Data))
	}
}

package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/sessions"
)

const (
	maxPage = 1000
	// outputWait is below patience, so a quiet session is not an outage.
	outputWait = 20
)

// Path joins escaped segments onto /api/v1.
func Path(segments ...string) string {
	parts := []string{"/api/v1"}
	for _, segment := range segments {
		parts = append(parts, url.PathEscape(segment))
	}
	return strings.Join(parts, "/")
}

// Get reads one thing.
func Get[T any](ctx context.Context, c *Client, path string) (out T, err error) {
	err = c.Do(ctx, http.MethodGet, path, nil, &out)
	return out, err
}

// Post makes one change.
func Post[T any](ctx context.Context, c *Client, path string, in any) (out T, err error) {
	err = c.Do(ctx, http.MethodPost, path, in, &out)
	return out, err
}

// List reads pages until it has limit items, or all of them if limit is 0.
func List[T any](ctx context.Context, c *Client, path string, filters url.Values, limit int) (api.List[T], error) {
	all, query := api.List[T]{Items: []T{}}, url.Values{}
	maps.Copy(query, filters)
	for {
		query.Set("limit", strconv.Itoa(maxPage))
		if left := limit - len(all.Items); limit > 0 && left < maxPage {
			query.Set("limit", strconv.Itoa(left))
		}
		page, err := Get[api.List[T]](ctx, c, path+"?"+query.Encode())
		all.Items, all.Next = append(all.Items, page.Items...), page.Next
		if err != nil || page.Next == "" || limit > 0 && len(all.Items) >= limit {
			return all, err
		}
		query.Set("cursor", page.Next)
	}
}

// Status prefers the view of a main that knows a leader, since the first to
// answer may be the one that is cut off.
func (c *Client) Status(ctx context.Context) (cluster.Status, error) {
	status, err := Get[cluster.Status](ctx, c, Path("cluster"))
	for _, main := range c.mains.all()[1:] {
		if err != nil || status.Leader != "" {
			break
		}
		ctx, cancel := context.WithTimeout(ctx, 2*rivalTimeout)
		body, _ := c.send(ctx, main, request{method: http.MethodGet, path: Path("cluster")})
		cancel()
		var other cluster.Status
		if json.Unmarshal(body, &other) == nil && other.Leader != "" {
			status = other
		}
	}
	return status, err
}

// CopyOutput writes a session's output to w, and notes on the way to notify.
// With follow, it goes on through any outage until the output ends.
func (c *Client) CopyOutput(ctx context.Context, id string, follow bool, w io.Writer, notify func(string)) error {
	var offset int64
	for {
		path := fmt.Sprintf("%s?offset=%d", Path("sessions", id, "output"), offset)
		if follow {
			path += "&wait=" + strconv.Itoa(outputWait)
		}
		out, err := patiently(ctx, follow, notify, func() (link.Output, error) { return Get[link.Output](ctx, c, path) })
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

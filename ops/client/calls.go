package client

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

const maxPage = 1000

// Path joins escaped segments onto /api/v1.
func Path(segments ...string) string {
	parts := []string{"/api/v1"}
	for _, segment := range segments {
		parts = append(parts, url.PathEscape(segment))
	}
	return strings.Join(parts, "/")
}

// Send makes one request, and returns its reply.
func Send[T any](ctx context.Context, c *Client, method, path string, in any) (out T, err error) {
	err = c.Do(ctx, method, path, in, &out)
	return out, err
}

// Get reads one thing.
func Get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return Send[T](ctx, c, http.MethodGet, path, nil)
}

// Post makes one change.
func Post[T any](ctx context.Context, c *Client, path string, in any) (T, error) {
	return Send[T](ctx, c, http.MethodPost, path, in)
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

// ErrUnlisted refuses to show the token to a main that nothing vouches for.
var ErrUnlisted = errors.New("it is not in REGENT_URL; add it there, or set REGENT_CA_FILE")

// From reads from one main, once, for what each answers for itself.
func (c *Client) From(ctx context.Context, main, path string) ([]byte, error) {
	if !slices.Contains(c.mains.all(), main) && (!c.mains.pinned || !strings.HasPrefix(main, "https://")) {
		return nil, ErrUnlisted
	}
	return c.send(ctx, main, request{method: http.MethodGet, path: path})
}

package client

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
)

// ErrUnlisted refuses to show the token to a main that nothing vouches for.
var ErrUnlisted = errors.New("it is not in REGENT_URL; add it there, or set REGENT_CA_FILE")

// From reads from one main, once, for what each answers for itself.
func (c *Client) From(ctx context.Context, main, path string) ([]byte, error) {
	if !slices.Contains(c.mains.all(), main) && (!c.mains.pinned || !strings.HasPrefix(main, "https://")) {
		return nil, ErrUnlisted
	}
	return c.send(ctx, main, request{method: http.MethodGet, path: path})
}

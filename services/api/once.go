package api

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
)

// Once has an outside effect follow the commit, and follow it again on each
// repeat of the request, since the leader may have died in between. The effect
// must act once for each id, which is the same for all repeats.
func (c *Change) Once(effect func(ctx context.Context, id string) error) {
	id := sha256.Sum256(c.key)
	if c.key == nil {
		_, _ = rand.Read(id[:]) // it never fails
	}
	c.Then = func(ctx context.Context) error { return effect(ctx, hex.EncodeToString(id[:16])) }
	c.Repeated = func(ctx context.Context, _ []byte) error { return c.Then(ctx) }
}

// Package record is what a target learns between backups: what was revoked, and
// which generations there have been. Both are signed, and hold only IDs and names.
//
// Each batch of revocations is a new file, never changed. Each generation has one
// file, which its leader rewrites to say up to when the record is complete.
package record

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/backup/archive"
	"github.com/regent/regent/ops/backup/target"
)

const (
	revocations archive.Purpose = "revocations"
	generations archive.Purpose = "generation"
)

// concurrentReads hides the round trips to a bucket that holds years of batches.
const concurrentReads = 16

// Revocation is one piece of trust that was taken away, or of work that was ended.
type Revocation struct {
	ID   string    `json:"id"`
	At   time.Time `json:"at"`
	Kind string    `json:"kind"`
	Key  []string  `json:"key"`
}

// Generation says that a generation has begun.
type Generation struct {
	cluster.Generation
	Cluster string `json:"cluster"`
	// CompleteAt is a time before which all its revocations are in the record.
	CompleteAt time.Time `json:"complete_at,omitzero"`
}

func revocationPrefix(signer ed25519.PublicKey) string {
	return "revoked-" + archive.SignerID(signer) + "-"
}
func generationPrefix(clusterID string) string { return "generation-" + clusterID + "-" }

// Append adds revocations. Adding one twice does no harm.
func Append(ctx context.Context, t target.Target, key ed25519.PrivateKey, batch []Revocation) error {
	return put(ctx, t, revocationPrefix(key.Public().(ed25519.PublicKey))+rand.Text()+".json", revocations, key, batch)
}

// Announce adds a generation, or moves its CompleteAt.
func Announce(ctx context.Context, t target.Target, key ed25519.PrivateKey, g Generation) error {
	return put(ctx, t, fmt.Sprintf("%s%d-%s.json", generationPrefix(g.Cluster), g.Counter, g.ID), generations, key, g)
}

func put(ctx context.Context, t target.Target, name string, p archive.Purpose, key ed25519.PrivateKey, body any) error {
	signed, err := p.Sign(key, body)
	if err != nil {
		return err
	}
	return t.Put(ctx, name, bytes.NewReader(signed))
}

// Record is all that a target holds of one cluster's record.
type Record struct {
	Revocations []Revocation // oldest first
	Highest     uint64       // generation
	CompleteAt  time.Time    // zero if no leader has said
}

// Read returns the record. Revocations that cannot be read are an error, since
// going on without them would let somebody back in.
func Read(ctx context.Context, t target.Target, clusterID string, signer ed25519.PublicKey) (r Record, _ error) {
	names, err := t.List(ctx, generationPrefix(clusterID))
	if err != nil {
		return r, err
	}
	for _, name := range names {
		// The name alone raises the generation. A replacement signs with a key that
		// this kit does not know, and too high a generation harms nothing.
		counter, _, _ := strings.Cut(strings.TrimPrefix(name, generationPrefix(clusterID)), "-")
		if n, err := strconv.ParseUint(counter, 10, 32); err == nil {
			r.Highest = max(r.Highest, n)
		}
		var g Generation
		if target.Read(ctx, t, name, func(f io.Reader) error { return generations.Verify(f, signer, &g) }) == nil && g.CompleteAt.After(r.CompleteAt) {
			r.CompleteAt = g.CompleteAt
		}
	}
	if names, err = t.List(ctx, revocationPrefix(signer)); err != nil {
		return r, err
	}
	batches := make([][]Revocation, len(names))
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(concurrentReads)
	for i, name := range names {
		reading.Go(func() error {
			if err := target.Read(ctx, t, name, func(f io.Reader) error { return revocations.Verify(f, signer, &batches[i]) }); err != nil {
				return fmt.Errorf("cannot read the revocations in %s: %w; to go on without them, move that file out of the target", name, err)
			}
			return nil
		})
	}
	if err := reading.Wait(); err != nil {
		return r, err
	}
	r.Revocations = slices.Concat(batches...)
	slices.SortStableFunc(r.Revocations, func(a, b Revocation) int { return a.At.Compare(b.At) })
	return r, nil
}

package vault

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

// rotationSweep catches a request whose commit landed late, and so woke nobody.
const rotationSweep = 30 * time.Second

// Rotation is one change of master key.
type Rotation struct {
	ID          int64      `json:"id"`
	State       string     `json:"state" jsonschema:"enum=requested,enum=resealing,enum=finished"`
	Key         string     `json:"key,omitempty"` // the new key's fingerprint
	Resealed    int64      `json:"resealed"`
	Problem     string     `json:"problem,omitempty"` // why it has to be tried again
	RequestedAt time.Time  `json:"requested_at"`
	FinishedAt  *time.Time `json:"finished_at,omitempty"`
}

const rotationColumns = `id, coalesce(key, '') AS key, resealed, problem, requested_at, finished_at,
	CASE WHEN key IS NULL THEN 'requested' WHEN finished_at IS NULL THEN 'resealing' ELSE 'finished' END AS state`

type rotationRef struct {
	ID api.Name `param:"id" json:"-"`
}

func (s *Service) requestRotation(ctx context.Context, c *api.Change, _ api.None) (Rotation, error) {
	c.Tx.Wake(s.requested.Ring)
	r, err := authority.One[Rotation](ctx, c.Tx, `INSERT INTO key_rotations DEFAULT VALUES RETURNING `+rotationColumns)
	c.Subject = strconv.FormatInt(r.ID, 10)
	return r, err
}

func showRotation(ctx context.Context, c *api.Call, in rotationRef) (Rotation, error) {
	r, err := authority.One[Rotation](ctx, c.DB, `SELECT `+rotationColumns+` FROM key_rotations WHERE id::text = $1`, in.ID)
	return r, api.IfMissing(err, api.NotFound("no rotation has the ID %.64q", in.ID))
}

func listRotations(ctx context.Context, c *api.Call, page api.Page) (api.List[Rotation], error) {
	before, err := page.Before()
	if err != nil {
		return api.List[Rotation]{}, err
	}
	rows, err := authority.All[Rotation](ctx, c.DB, `SELECT `+rotationColumns+` FROM key_rotations WHERE id < $1 ORDER BY id DESC LIMIT $2`, before, page.Fetch())
	return api.NewList(rows, page, func(r Rotation) string { return strconv.FormatInt(r.ID, 10) }), err
}

// Rotator carries out the rotations that have been requested.
func (s *Service) Rotator() authority.Worker {
	return authority.Worker{Name: "key rotation", Every: rotationSweep, Wake: s.requested, Pass: func(ctx context.Context, term *authority.Term) error {
		// Several requests share one key, made after the last of them.
		open, err := authority.Values[int64](ctx, s.db, `SELECT id FROM key_rotations WHERE finished_at IS NULL`)
		if err != nil || len(open) == 0 {
			return err
		}
		failure := s.rotate(ctx, term, open)
		if failure == nil || errors.Is(failure, cluster.ErrDeposed) { // a handover is no problem
			return nil
		}
		return errors.Join(failure, term.Exec(ctx, `UPDATE key_rotations SET problem = $2 WHERE id = ANY($1) AND finished_at IS NULL`, open, failure.Error()))
	}}
}

func (s *Service) rotate(ctx context.Context, term *authority.Term, open []int64) error {
	if err := s.changeKey(ctx, term, open); err != nil {
		return err
	}
	term.AwaitWrites() // one of them may have sealed under the old key
	if err := (resealer{db: s.db, keys: s.keys, write: term.Write}).resealAll(ctx, open); err != nil {
		return err
	}
	return term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
		tx.Queue(`UPDATE key_rotations SET finished_at = now(), problem = '' WHERE id = ANY($1)`, open)
		tx.Audit(s.entry("key.resealed"))
		return nil
	})
}

// changeKey makes another key if a leader died before it recorded its own.
// Reusing that one could hand a later request a key from before a removal.
func (s *Service) changeKey(ctx context.Context, term *authority.Term, open []int64) error {
	wanted, err := authority.Value[bool](ctx, s.db, `SELECT bool_or(key IS NULL) FROM key_rotations WHERE id = ANY($1)`, open)
	if err != nil || !wanted {
		return err
	}
	key, err := s.node.RotateKey(ctx)
	if err != nil {
		return err
	}
	return term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
		tx.Queue(`UPDATE key_rotations SET key = $2, problem = '' WHERE id = ANY($1)`, open, key)
		tx.Audit(s.entry("key.use"))
		return nil
	})
}

func (s *Service) entry(action string) authority.Entry {
	return authority.Entry{Actor: "main " + s.node.Self().Name, Action: action, Subject: s.keys.Current()}
}

const newestKeySQL = `(SELECT key FROM key_rotations WHERE key IS NOT NULL ORDER BY id DESC LIMIT 1)`

// NewestKey returns the ID of the master key that the latest rotation made, or
// nothing if there has been none.
func NewestKey(ctx context.Context, q authority.Querier) (string, error) {
	return authority.Value[string](ctx, q, `SELECT coalesce(`+newestKeySQL+`, '')`)
}

// noteKey keeps NewestKey true when a restore changes the key.
func noteKey(tx *authority.Tx, id string) {
	tx.Queue(`INSERT INTO key_rotations (key, finished_at) SELECT $1, now() WHERE `+newestKeySQL+` <> $1`, id)
}

package backup

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/ops/backup/policy"
	"github.com/regent/regent/ops/backup/target"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/vault"
)

// The alerts, each keyed by a target's address.
const (
	failedAlert inbox.Kind = "backup.failed"
	staleAlert  inbox.Kind = "backup.stale"
	recordAlert inbox.Kind = "backup.record"
)

// Target is a place that gets backups and the record.
type Target struct {
	Address target.Address `json:"address"`
	policy.Policy
	CreatedAt   time.Time  `json:"created_at"`
	LastGood    *time.Time `json:"last_good,omitempty"` // when that backup was taken
	LastFailure *time.Time `json:"last_failure,omitempty"`
}

const selectTargets = `SELECT *, (SELECT max(taken_at) FROM backups WHERE target = address AND state = 'good') AS last_good,
	(SELECT max(finished_at) FROM backups WHERE target = address AND state = 'failed') AS last_failure FROM backup_targets`

// Destination names a target. An S3 key is needed the first time, and is then
// kept in the vault.
type Destination struct {
	To          string              `json:"to" validate:"required,max=1024"`
	Credentials *target.Credentials `json:"credentials,omitempty"`
}

// Timetable changes what it gives of a target's policy, and leaves the rest.
type Timetable struct {
	Destination
	EverySeconds *int `json:"every_seconds,omitempty" validate:"omitnil,min=0,max=31622400"`
	KeepHourly   *int `json:"keep_hourly,omitempty" validate:"omitnil,min=0,max=1000"`
	KeepDaily    *int `json:"keep_daily,omitempty" validate:"omitnil,min=0,max=1000"`
	KeepMonthly  *int `json:"keep_monthly,omitempty" validate:"omitnil,min=0,max=1000"`
}

func (d Destination) address() (target.Address, error) {
	address, err := target.Parse(d.To)
	if err != nil {
		return "", api.Invalid("%s", err)
	}
	return address, nil
}

// use adds a target if it is new.
func (s *Service) use(ctx context.Context, c *api.Change, in Timetable) (Target, error) {
	address, err := in.address()
	if err != nil {
		return Target{}, err
	}
	if kit, err := s.kit(ctx, c.Tx); err != nil {
		return Target{}, err
	} else if kit.Recipient == "" {
		return Target{}, errNoKit
	}
	if in.Credentials != nil && address.IsS3() {
		plain, _ := json.Marshal(in.Credentials) // strings always encode
		if err := s.vault.Put(c.Tx, vaultName(address), plain); err != nil {
			return Target{}, err
		}
	}
	if _, err := s.open(ctx, c.Tx, address); err != nil {
		return Target{}, err
	}
	p := policy.Default
	// A new target gets the whole record: it may hold older backups, if it has moved or was once forgotten.
	c.Tx.Queue(`WITH added AS (INSERT INTO backup_targets VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING address)
		UPDATE revocations SET unsent = array_append(unsent, address COLLATE "default") FROM added`, address, p.EverySeconds, p.KeepHourly, p.KeepDaily, p.KeepMonthly)
	c.Tx.Queue(`UPDATE backup_targets SET every_seconds = coalesce($2, every_seconds), keep_hourly = coalesce($3, keep_hourly),
		keep_daily = coalesce($4, keep_daily), keep_monthly = coalesce($5, keep_monthly) WHERE address = $1`, address, in.EverySeconds, in.KeepHourly, in.KeepDaily, in.KeepMonthly)
	c.Tx.Wake(s.requested.Ring)
	return authority.One[Target](ctx, c.Tx, selectTargets+` WHERE address = $1`, address)
}

func (s *Service) schedule(ctx context.Context, c *api.Change, in Timetable) (Target, error) {
	t, err := s.use(ctx, c, in)
	c.Subject = string(t.Address)
	if t.EverySeconds == 0 {
		staleAlert.Clear(c.Tx, c.Subject)
	}
	return t, err
}

func forget(ctx context.Context, c *api.Change, in Destination) (Target, error) {
	address, err := in.address()
	if err != nil {
		return Target{}, err
	}
	c.Subject = string(address)
	t, err := authority.One[Target](ctx, c.Tx, `SELECT * FROM backup_targets WHERE address = $1 FOR UPDATE`, address)
	Forget(c.Tx, address)
	return t, api.IfMissing(err, api.NotFound("%s is no target; `regent backup targets` shows them", address))
}

// Forget drops a target, its key and its alerts, and leaves its files as they are.
func Forget(tx *authority.Tx, address target.Address) {
	tx.Queue(`DELETE FROM backup_targets WHERE address = $1`, address)
	tx.Queue(`UPDATE revocations SET unsent = array_remove(unsent, $1) WHERE unsent <> '{}'`, address)
	vault.Credentials{}.Delete(tx, vaultName(address))
	for _, kind := range []inbox.Kind{failedAlert, staleAlert, recordAlert} {
		kind.Clear(tx, string(address))
	}
}

func listTargets(ctx context.Context, c *api.Call, page api.Page) (api.List[Target], error) {
	rows, err := authority.All[Target](ctx, c.DB, selectTargets+` WHERE address > $1 ORDER BY address LIMIT $2`, page.Cursor, page.Fetch())
	return api.NewList(rows, page, func(t Target) string { return string(t.Address) }), err
}

func alert(tx *authority.Tx, kind inbox.Kind, to target.Address, format string, args ...any) {
	kind.Alert(tx, inbox.Notice{Key: string(to), Subject: string(to), Private: true, Message: fmt.Sprintf(format, args...)})
}

// watchAge is a worker of its own, so that a capture that hangs cannot hide itself.
func (s *Service) watchAge(ctx context.Context, term *authority.Term) error {
	targets, err := authority.All[Target](ctx, s.db, selectTargets)
	if err != nil || len(targets) == 0 {
		return err
	}
	return term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
		for _, t := range targets {
			if since := orElse(t.LastGood, t.CreatedAt); t.Stale(time.Now(), since) {
				alert(tx, staleAlert, t.Address, "%s has had no good backup since %s; `regent backup list` says why.", t.Address, since.Format(time.RFC3339))
			} else {
				staleAlert.Clear(tx, string(t.Address))
			}
		}
		return nil
	})
}

func orElse(t *time.Time, otherwise time.Time) time.Time {
	if t == nil {
		return otherwise
	}
	return *t
}

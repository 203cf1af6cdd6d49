// Package loss lets a person go on with a database that has lost commits.
//
// The database cannot say who may do that, since it may have lost a revocation.
// So only a main's own key does. Nor can it say what was revoked, so every main
// keeps its own copy of that, and accepting the loss repeats what is lacking.
// For all else the database is treated as a restored backup is: what may have
// run is settled by the machines' journals, and never by running it again.
package loss

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/ops/backup/record"
	"github.com/regent/regent/ops/restore"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
)

const (
	action = "database.accept-loss"
	// accepted tells the other owners why they were signed out.
	accepted inbox.Kind = "database.loss"
	// clockSlack is how far the clocks of two database hosts may differ.
	clockSlack = 24 * time.Hour
)

// Plan is a loss, and what accepting it brings about.
type Plan struct {
	Loss authority.Loss `json:"loss"`
	Host string         `json:"host,omitempty"` // of a multi-host URL
	// EndsAt is the time of the database's last mark.
	EndsAt time.Time `json:"ends_at"`
	// WitnessedAt is up to when some main knows what was revoked.
	WitnessedAt time.Time `json:"witnessed_at,omitzero"`
	// Partial says that more was revoked after EndsAt than the mains remember.
	Partial     bool                `json:"partial"`
	Revocations []record.Revocation `json:"revocations"` // lost, and made again
}

// Accepted is the reply to an acceptance.
type Accepted struct {
	Loss authority.Loss `json:"loss"`
}

// Service serves the preview and the acceptance.
type Service struct {
	Keeper  *authority.Keeper
	Witness *Witness
}

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	// It is made when there can be no term, so it is not an api.Write.
	accept := api.Read(api.Spec{Pattern: "POST /api/v1/host/loss", Summary: "Accept a previewed loss of commits, from a main's host", Access: api.Host}, s.accept)
	accept.Action = action
	return []api.Route{
		api.Read(api.Spec{Pattern: "GET /api/v1/host/loss", Summary: "Preview the acceptance of lost commits, from a main's host", Access: api.Host}, s.preview),
		accept,
	}
}

func (s *Service) preview(ctx context.Context, c *api.Call, _ api.None) (Plan, error) {
	plan := Plan{Host: s.Keeper.Database().Host}
	err := s.Keeper.PreviewLoss(ctx, s.repair(c, s.Witness.gather(ctx), &plan))
	return plan, err
}

func (s *Service) accept(ctx context.Context, c *api.Call, loss authority.Loss) (Accepted, error) {
	return Accepted{loss}, s.Keeper.AcceptLoss(ctx, loss, s.repair(c, s.Witness.gather(ctx), &Plan{}))
}

// repair fills in plan as it goes, so a preview cannot differ from the deed.
func (s *Service) repair(c *api.Call, seen testimony, plan *Plan) authority.Repair {
	return func(ctx context.Context, tx *authority.Tx, loss authority.Loss) (err error) {
		if plan.EndsAt, err = authority.Value[time.Time](ctx, tx, `SELECT marked_at FROM authority`); err != nil {
			return err
		}
		plan.Loss, plan.WitnessedAt = loss, seen.Until
		plan.Partial = len(seen.Revocations) == remembered && seen.Revocations[0].At.After(plan.EndsAt)
		// An older one that the database lacks has been pruned, not lost.
		recent := slices.DeleteFunc(append([]record.Revocation{}, seen.Revocations...), func(r record.Revocation) bool { return r.At.Before(plan.EndsAt.Add(-clockSlack)) })
		plan.Revocations, err = restore.Rewind(ctx, tx, s.Witness.node.Keys(), recent)
		since := plan.EndsAt.Format(time.RFC3339)
		tx.Audit(authority.Entry{Actor: c.Caller.Name, Address: c.Address, Action: action, Subject: since})
		accepted.Alert(tx, inbox.Notice{Key: fmt.Sprint(loss.Recorded), Subject: "database", Message: fmt.Sprintf(
			"The database lost what was changed after %s, and that was accepted on the host of %s. Make those changes again.", since, c.Caller.Name)})
		return err
	}
}

// String is the plan for a person to read.
func (p Plan) String() string {
	var out strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&out, format+"\n", args...) }
	say("%s ends at %s. What was changed after that is lost.", strings.TrimSuffix("The database at "+p.Host, " at "), p.EndsAt.Format(time.RFC3339))
	say("If a copy has those changes, point the mains at it instead. Once you accept, they refuse it.\n")
	if p.WitnessedAt.IsZero() || p.Partial {
		say("The mains do not know all that was revoked meanwhile. Check people, tokens, machines and sites.")
	} else {
		say("The mains know what was revoked up to %s. Whatever was revoked after that is back.", p.WitnessedAt.Format("2006-01-02T15:04:05.0Z07:00"))
	}
	say("Lost revocations, which are made again: %d.", len(p.Revocations))
	for _, r := range p.Revocations[:min(len(p.Revocations), 20)] {
		say("  %s  %s %s", r.At.UTC().Format(time.RFC3339), r.Kind, strings.Join(r.Key, " "))
	}
	say("Logins and invitations end. Secrets go back to their earlier values.")
	say("Sessions go on, and those that the database lacks are offered in the inbox. No run is repeated.")
	say("Every machine renews its key. One that enrolled meanwhile needs `regent machine invite` and `regent broker repoint`.")
	say("Sites published meanwhile go offline. Their DNS records stay until you adopt or remove them.")
	return out.String()
}

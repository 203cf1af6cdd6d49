package machines

import (
	"context"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/identity"
)

const maxLabels = 32

// Update changes what it gives, and leaves the rest.
type Update struct {
	Name api.Name `param:"name" json:"-"`

	Labels       Labels     `json:"labels,omitempty" validate:"max=32,dive,keys,name,endkeys,name"` // added, or replaced by key
	RemoveLabels []api.Name `json:"remove_labels,omitempty" validate:"max=32"`
	Drained      *bool      `json:"drained,omitempty"`

	Downtime          *Downtime `json:"downtime,omitempty"`
	Away              *bool     `json:"away,omitempty"`
	AlertAfterSeconds *int      `json:"alert_after_seconds,omitempty" validate:"omitnil,min=1,max=31536000"`
}

func (s *Service) update(ctx context.Context, c *api.Change, in Update) (Machine, error) {
	c.Subject = string(in.Name)
	if in.Downtime != nil {
		if err := in.Downtime.normalise(); err != nil {
			return Machine{}, api.Invalid("downtime: %s", err)
		}
	}
	m, err := authority.One[Machine](ctx, c.Tx, `UPDATE machines SET labels = (labels - coalesce($3::text[], '{}')) || coalesce($2::jsonb, '{}'),
			drained = coalesce($4, drained), downtime = coalesce($5, downtime), away = coalesce($6, away), alert_after_seconds = coalesce($7, alert_after_seconds)
		WHERE name = $1 AND revoked_at IS NULL RETURNING `+columns, in.Name, in.Labels, in.RemoveLabels, in.Drained, in.Downtime, in.Away, in.AlertAfterSeconds)
	if err != nil {
		return Machine{}, api.IfMissing(err, noSuchMachine(in.Name))
	} else if len(m.Labels) > maxLabels {
		return Machine{}, api.Invalid("a machine may have at most %d labels", maxLabels)
	}
	if in.Downtime != nil || m.Away {
		offlineAlert.Clear(c.Tx, m.ID) // it is raised again if the plan does not cover it
	}
	c.Tx.Wake(s.links.changed.Notify)
	return s.live(m), nil
}

func (s *Service) revoke(ctx context.Context, c *api.Change, in ref) (Machine, error) {
	c.Subject = string(in.Name)
	c.Then = func(ctx context.Context) error {
		_ = s.roll.catchUp(ctx) // failing that, its next reading cuts the link
		return nil
	}
	return revoke(ctx, c.Tx, in.Name)
}

func revoke(ctx context.Context, tx *authority.Tx, name api.Name) (Machine, error) {
	m, err := authority.One[Machine](ctx, tx, `UPDATE machines SET revoked_at = now(), offline_since = coalesce(offline_since, now())
		WHERE name = $1 AND revoked_at IS NULL RETURNING `+columns, name)
	if err != nil {
		return Machine{}, api.IfMissing(err, noSuchMachine(name))
	}
	identity.Spend(tx, m.KeyID)
	offlineAlert.Clear(tx, m.ID)
	ReturnApproval.Clear(tx, m.ID)
	return m, nil
}

func noSuchMachine(name api.Name) *api.Problem {
	return api.NotFound("no machine is named %.64q, or it is revoked; `regent machine list` shows them", name)
}

package scheduler

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
)

// place is where a schedule's run would go now.
type place struct {
	machine machines.Machine
	pool    machines.Pool // that it was chosen from
	// unavailable says why no run can start until a machine returns.
	unavailable string
}

// placeKey is the same for schedules that have the same place.
func (e *entry) placeKey() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s", e.PersonID, e.Session.Project, e.Session.Machine, e.Session.Labels))
	return fmt.Sprintf("%x", sum[:16])
}

// place returns a problem if the schedule may not run: its machine or project
// is gone, or its person has no access to them.
func (s *Service) place(ctx context.Context, q authority.Querier, e *entry) (place, error) {
	pool, err := machines.Survey(ctx, q, s.Links, machines.Want{Name: e.Session.Machine, Labels: e.Session.Labels, PersonID: e.PersonID})
	if err != nil {
		return place{}, err
	}
	machine, err := pool.Choose(nil)
	if unavailable, ok := errors.AsType[machines.UnavailableError](err); ok {
		return place{unavailable: unavailable.Detail}, nil
	} else if err != nil {
		return place{}, err
	}
	found, err := authority.One[struct{ Project, Access, Doubt bool }](ctx, q, `SELECT `+anyUnknown+` AS doubt,
		$2 = '' OR EXISTS (SELECT FROM projects WHERE name = $2) AS project,
		may_run($1, nullif($2, ''), $3) AS access`, e.PersonID, e.Session.Project, machine.ID)
	switch {
	case err != nil:
		return place{}, err
	case !found.Access:
		return place{}, api.Forbidden("the schedule's person may not run work on that machine or in that project; an owner can grant them")
	case !found.Project:
		return place{}, api.Invalid("no project is named %[1]s; make it with `regent project create %[1]s`", e.Session.Project)
	case !machine.Online:
		return place{machine: machine, unavailable: fmt.Sprintf("machine %s is offline", machine.Name)}, nil
	case found.Doubt: // one of them may be at work still, so overlap cannot be judged
		if unread, err := unreadJournals(ctx, q, e.Session); unread != "" || err != nil {
			return place{machine: machine, unavailable: unread}, err
		}
	}
	return place{machine: machine, pool: pool}, nil
}

// release wakes the held schedules whose machines are back. It asks once for
// each place that they wait for, however many of them wait.
func (s *Service) release(ctx context.Context, term *authority.Term) error {
	samples, err := authority.All[entry](ctx, s.DB, `WITH RECURSIVE sample AS (
			(SELECT held_for, person_id, launch FROM schedules WHERE held_for IS NOT NULL ORDER BY held_for LIMIT 1)
			UNION ALL SELECT next.* FROM sample, LATERAL
			(SELECT held_for, person_id, launch FROM schedules WHERE held_for > sample.held_for ORDER BY held_for LIMIT 1) next
		) SELECT * FROM sample`)
	if err != nil {
		return err
	}
	var over []string
	for _, e := range samples {
		_ = e.parse() // a pass deals with what is wrong
		at, err := s.place(ctx, s.DB, &e)
		if err != nil && refusal(err) == nil {
			return err
		} else if at.unavailable == "" {
			over = append(over, *e.HeldFor)
		}
	}
	for released := batchSize; len(over) > 0 && released == batchSize && err == nil; {
		err = term.Write(ctx, func(ctx context.Context, tx *authority.Tx) (err error) {
			released, err = authority.Value[int](ctx, tx, `WITH released AS (
				UPDATE schedules SET held_for = NULL, reason = '', wake_at = 'epoch'
				WHERE id IN (SELECT id FROM schedules WHERE held_for = ANY($1) LIMIT $2) AND held_for IS NOT NULL RETURNING 1
			) SELECT count(*) FROM released`, over, batchSize)
			return err
		})
	}
	return err
}

// refusal returns err if it is about one schedule, and not about the database.
func refusal(err error) *api.Problem {
	problem, _ := errors.AsType[*api.Problem](err)
	return problem
}

package scheduler

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/scheduler/plan"
	"github.com/regent/regent/services/sessions"
)

// UnknownRuns asks what to do with the runs that no journal has. Only a person
// can say that every machine has been heard: the backup may lack one.
const UnknownRuns inbox.Kind = "runs.unknown"

const (
	anyUnknown = `EXISTS (SELECT FROM schedule_runs WHERE outcome = 'unknown')`
	// settleBatch keeps a question, with each run's retries, far below a frame.
	settleBatch   = 200
	settleTimeout = 30 * time.Second
)

// Settle asks a machine's journal for the inherited runs and their retries, once
// after each restore, and records those that it has.
func (s *Service) Settle(ctx context.Context, term *authority.Term, l *machines.Link) error {
	if read, err := authority.Value[bool](ctx, s.DB, `SELECT EXISTS (SELECT FROM journals_read WHERE machine_id = $1)`, l.Machine.ID); read || err != nil {
		return err
	}
	for after := ""; ; {
		batch, err := authority.All[inherited](ctx, s.DB, `SELECT r.id, schedule_id, slot, attempt, due_at, retries, rewinds
			FROM schedule_runs r JOIN schedules s ON s.id = schedule_id WHERE inherited AND r.id > $1 ORDER BY r.id LIMIT $2`, after, settleBatch)
		if err != nil {
			return err
		} else if len(batch) == 0 {
			break
		}
		if err := s.settle(ctx, term, l, batch); err != nil {
			return err
		}
		after = batch[len(batch)-1].ID
	}
	return term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
		tx.Queue(`INSERT INTO journals_read VALUES ($1) ON CONFLICT DO NOTHING`, l.Machine.ID)
		tx.Wake(s.settled.Notify)
		return askAboutUnknown(ctx, tx)
	})
}

// inherited is a run, with what its retries' IDs are derived from.
type inherited struct {
	plan.Run
	ID, ScheduleID   string
	Retries, Rewinds int
}

func (s *Service) settle(ctx context.Context, term *authority.Term, l *machines.Link, batch []inherited) error {
	possible := map[string]inherited{}
	for _, r := range batch {
		e := entry{ID: r.ScheduleID, Rewinds: r.Rewinds}
		for last := max(r.Attempt, r.Retries+1); r.Attempt <= last; r.Attempt++ {
			possible[e.runID(r.Run)] = r
		}
	}
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	had, err := link.Recall.Call(ctx, l.Conn, machines.AuthorityOf(term), slices.Collect(maps.Keys(possible)))
	if err != nil || len(had) == 0 {
		return err
	}
	err = term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error { return s.adopt(ctx, tx, l, possible, had) })
	for id, status := range had {
		if err == nil && !status.State.Final() { // its end may have been reported before it was on record
			_, err = link.Retell.Call(ctx, l.Conn, machines.AuthorityOf(term), id)
		}
	}
	return err
}

// adopt gives each run that a journal had its record and its session.
func (s *Service) adopt(ctx context.Context, tx *authority.Tx, l *machines.Link, possible map[string]inherited, had map[string]link.Status) error {
	var schedules []string
	for id := range had {
		schedules = append(schedules, possible[id].ScheduleID)
	}
	entries, err := lock(ctx, tx, `id = ANY($1)`, schedules)
	if err != nil {
		return err
	}
	news, err := authority.Values[string](ctx, tx, `SELECT run FROM unnest($1::text[]) run WHERE NOT EXISTS (SELECT FROM sessions WHERE id = run)`, slices.Collect(maps.Keys(had)))
	if err != nil {
		return err
	}
	var adopted []sessions.Found
	runs := planWriter{tx: tx, now: time.Now()}
	for _, e := range entries {
		_ = e.parse() // without its command, it is adopted all the same
		p := plan.Plan{Cursor: e.state().Cursor, Wake: runs.now}
		for _, id := range news {
			if r := possible[id]; r.ScheduleID == e.ID {
				r.Count, r.Outcome, r.Inherited = 1, plan.Running, true // until its session says more
				p.Runs = append(p.Runs, r.Run)
				adopted = append(adopted, sessions.Found{ID: id, PersonID: e.PersonID, Command: e.Session.Command, Status: had[id]})
			}
		}
		slices.SortFunc(p.Runs, plan.InOrder)
		runs.record(e, p)
	}
	if err := runs.write(ctx, s.Sessions); err != nil {
		return err
	}
	return s.Sessions.Adopt(ctx, tx, l, adopted)
}

// askAboutUnknown keeps the question open for exactly as long as a run is unknown.
func askAboutUnknown(ctx context.Context, tx *authority.Tx) error {
	tx.Queue(`SELECT pg_advisory_xact_lock(hashtext('regent unknown runs'))`)
	open, err := authority.Value[bool](ctx, tx, `SELECT `+anyUnknown)
	if !open {
		UnknownRuns.Clear(tx, "")
		return err
	}
	UnknownRuns.Ask(tx, inbox.Notice{Subject: "schedules", Message: "Some runs were due before the restore, and no machine has said that it ran them. " +
		"Once every machine is back, those newer than the backup too, allow this to treat them as missed slots, which may run now. Deny it to skip them."})
	return nil
}

// unreadJournals names the machines that have yet to be heard, among those that
// a session could go to, or is empty.
func unreadJournals(ctx context.Context, q authority.Querier, session sessions.New) (string, error) {
	labels := machines.Labels{}
	maps.Copy(labels, session.Labels)
	names, err := authority.Values[string](ctx, q, `SELECT name FROM machines WHERE revoked_at IS NULL AND $1 IN ('', name) AND labels @> $2
		AND id NOT IN (SELECT machine_id FROM journals_read) ORDER BY name LIMIT 10`, session.Machine, labels)
	if len(names) == 0 {
		return "", err
	}
	return "it is not yet known what ran before the restore on " + strings.Join(names, ", ") + "; bring each back or revoke it, or deny " + string(UnknownRuns) + " in the inbox", nil
}

// AnswerUnknown skips the unknown runs, or leaves them to each schedule's policy
// for missed slots.
func (s *Service) AnswerUnknown(ctx context.Context, c *api.Change, item inbox.Item) error {
	if _, err := lock(ctx, c.Tx, `id IN (SELECT schedule_id FROM schedule_runs WHERE outcome = 'unknown')`); err != nil {
		return err
	}
	UnknownRuns.Clear(c.Tx, item.Key)
	c.Tx.Wake(s.settled.Notify)
	if item.Decision != inbox.Allow {
		c.Tx.Queue(`UPDATE schedule_runs SET outcome = 'skipped' WHERE outcome = 'unknown'`)
		return nil
	}
	if unread, err := unreadJournals(ctx, c.Tx, sessions.New{}); err != nil {
		return err
	} else if unread != "" {
		return api.Conflict("%s", unread)
	}
	// A later attempt shows that one has run. A later slot stands in for it, unless all are wanted.
	c.Tx.Queue(`WITH released AS (
			UPDATE schedule_runs r SET outcome = 'waiting', reason = '', open = true, inherited = false FROM schedules s
			WHERE s.id = r.schedule_id AND r.outcome = 'unknown' AND s.state = 'active' AND s.missed <> 'skip' AND NOT EXISTS (
				SELECT FROM schedule_runs later WHERE later.schedule_id = s.id AND later.attempt > 0
					AND (later.slot = r.slot AND later.attempt > r.attempt OR later.slot > r.slot AND s.missed = 'once'))
			RETURNING s.id)
		UPDATE schedules SET wake_at = 'epoch' WHERE id IN (SELECT id FROM released)`)
	c.Tx.Queue(`UPDATE schedule_runs SET outcome = 'missed', reason = 'it was due before the restore, and no journal has it' WHERE outcome = 'unknown'`)
	return nil
}

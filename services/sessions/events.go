package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/machines"
)

// collect announces the term to a broker, and commits its events as they come.
func (s *Service) collect(ctx context.Context, term *authority.Term, l *machines.Link, record link.Following) error {
	broker, err := link.Follow.Open(ctx, l.Conn, machines.AuthorityOf(term), record)
	if err != nil {
		return err
	}
	defer broker.Close()
	for committed := record.Committed; ; {
		var events []link.Event
		if err := broker.Receive(&events); err != nil {
			return err
		}
		if len(events) == 0 {
			return errors.New("the broker sent an empty batch")
		}
		last := events[len(events)-1].Offset
		err := term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
			if err := advance(ctx, tx, l.Machine.ID, committed, last); err != nil {
				return err
			}
			return s.record(ctx, tx, l, events)
		})
		if err != nil {
			return err
		}
		committed = last
		if err := broker.Send(committed); err != nil {
			return err
		}
	}
}

// advance fails if the same events came over an older link of the machine first.
func advance(ctx context.Context, tx *authority.Tx, machineID string, from, to link.Offset) error {
	_, err := authority.Value[bool](ctx, tx, `INSERT INTO spools (machine_id, committed) VALUES ($1, $3)
		ON CONFLICT (machine_id) DO UPDATE SET committed = $3 WHERE spools.committed = $2 RETURNING true`, machineID, from, to)
	if err != nil {
		return fmt.Errorf("advance the spool from offset %d: %w", from, err)
	}
	return nil
}

// record applies the events that are news of that machine's own sessions.
func (s *Service) record(ctx context.Context, tx *authority.Tx, l *machines.Link, events []link.Event) error {
	var ids []string
	for _, event := range events {
		ids = append(ids, event.Session)
	}
	found, err := authority.All[Session](ctx, tx, `SELECT `+columns+` FROM sessions s
		WHERE id = ANY($1) AND machine_id = $2 AND ended_at IS NULL FOR NO KEY UPDATE`, ids, l.Machine.ID)
	if err != nil {
		return err
	}
	byID := map[string]Session{}
	for _, session := range found {
		byID[session.ID] = session
	}
	var started, ended, agentsEnded []Session
	var noted []Noted
	for _, event := range events {
		before, ours := byID[event.Session]
		if note := event.Note; note != nil {
			if ours && note.Attempt == before.Attempt && !before.State.Final() { // it may precede the news of its start
				noted = append(noted, Noted{before, *note})
				byID[before.ID] = before.noting(*note)
			}
			continue
		}
		if !ours || before.State.Final() || !event.Status.Follows(link.Status{Attempt: before.Attempt, State: before.State}) {
			continue
		}
		session, backoff := before.after(storable(event.Status))
		session.Coding = session.agentAfter(event.Status)
		byID[session.ID] = session
		s.save(tx, session, backoff)
		tx.Audit(authority.Entry{Actor: l.Machine.Name, Action: "session." + string(event.Status.State), Subject: session.ID})
		if before.StartedAt == nil && session.StartedAt != nil {
			started = append(started, session)
		}
		if session.Agent != "" && event.Status.State.Final() {
			agentsEnded = append(agentsEnded, session)
		}
		if session.State.Final() {
			ended = append(ended, session)
		} else if session.StopRequestedAt != nil && session.Attempt != before.Attempt {
			s.wake(tx, session.MachineID) // the record was behind, so its order named a past attempt
		}
	}
	if err := s.saveAgents(ctx, tx, byID, noted, agentsEnded); err != nil {
		return err
	}
	if err := runHooks(ctx, tx, s.OnStart, started); err != nil {
		return err
	}
	return runHooks(ctx, tx, s.OnEnd, ended)
}

// storable keeps one odd event from blocking all that follow it in the spool.
func storable(status link.Status) link.Status {
	status.Error = storableText(status.Error)
	if status.State.Final() {
		status.EndedAt = cmp.Or(status.EndedAt, new(time.Now().UTC()))
	}
	return status
}

func storableText(text string) string { return authority.Storable(text, 10_000) }

func (s *Service) save(tx *authority.Tx, session Session, backoff time.Duration) {
	tx.Queue(`UPDATE sessions SET state = $2, attempt = $3, short_runs = $4, exit_code = $5, error = $6, started_at = $7, ended_at = $8,
			restart_at = now() + nullif($9::interval, '0'), sent_in = CASE WHEN $9 > '0' THEN NULL WHEN attempt <> $3 THEN '' ELSE sent_in END
		WHERE id = $1`, session.ID, session.State, session.Attempt, session.ShortRuns, cmp.Or(session.ExitCode, session.LastExitCode),
		session.Error, session.StartedAt, session.EndedAt, backoff)
	if backoff > 0 {
		tx.Wake(s.backoffs.Notify)
	}
}

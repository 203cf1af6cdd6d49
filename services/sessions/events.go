package sessions

import (
	"context"
	"errors"
	"fmt"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/machines"
)

// collect announces the term to a broker, and commits its events as they come.
func (s *Service) collect(ctx context.Context, term *authority.Term, l *machines.Link) error {
	committed, err := authority.Value[link.Offset](ctx, s.DB, `SELECT coalesce(max(committed), 0) FROM spools WHERE machine_id = $1`, l.Machine.ID)
	if err != nil {
		return err
	}
	broker, err := link.Follow.Open(ctx, l.Conn, machines.AuthorityOf(term), committed)
	if err != nil {
		return err
	}
	defer broker.Close()
	for {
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

// record applies the events that are of that machine's unfinished sessions.
func (s *Service) record(ctx context.Context, tx *authority.Tx, l *machines.Link, events []link.Event) error {
	var started, ended []Session
	for _, event := range events {
		status := event.Status
		session, err := authority.One[Session](ctx, tx, `UPDATE sessions s SET state = $3, started_at = $4, ended_at = $5, exit_code = $6, error = $7
			WHERE id = $1 AND machine_id = $2 AND state IN ('pending', 'running') RETURNING `+columns,
			event.Session, l.Machine.ID, status.State, status.StartedAt, status.EndedAt, status.ExitCode, status.Error)
		if errors.Is(err, authority.ErrNoRows) {
			continue
		} else if err != nil {
			return err
		}
		tx.Audit(authority.Entry{Actor: l.Machine.Name, Action: "session." + string(status.State), Subject: event.Session})
		if status.State.Final() {
			ended = append(ended, session)
		} else {
			started = append(started, session)
		}
	}
	if err := runHooks(ctx, tx, s.OnStart, started); err != nil {
		return err
	}
	return runHooks(ctx, tx, s.OnEnd, ended)
}

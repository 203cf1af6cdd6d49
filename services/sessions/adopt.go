package sessions

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/machines"
)

// Adoption offers a session that runs on a machine, and that a backup or an
// older copy of the database did not know. Its key is the machine's ID and the session's.
const Adoption inbox.Kind = "session.adopt"

// Finder looks for such sessions on each machine that links to a rewound cluster,
// once claim has taken those that it can account for.
func (s *Service) Finder(claim func(context.Context, *authority.Term, *machines.Link) error) authority.Worker {
	look := func(ctx context.Context, term *authority.Term, l *machines.Link) error {
		if err := claim(ctx, term, l); err != nil {
			return err
		}
		return s.offer(ctx, term, l)
	}
	return authority.Worker{Name: "adoption", Every: retryMachine, Pass: func(ctx context.Context, term *authority.Term) error {
		if !term.Rewound() {
			<-ctx.Done()
			return nil
		}
		s.Links.Each(ctx, func(ctx context.Context, l *machines.Link) {
			for err := look(ctx, term, l); err != nil; err = look(ctx, term, l) {
				select {
				case <-time.After(sweepEvery):
					s.Log.Warn("cannot look for sessions to adopt", "who", l.Machine.Name, "error", err)
				case <-ctx.Done():
					return
				}
			}
		})
		return nil
	}}
}

func (s *Service) offer(ctx context.Context, term *authority.Term, l *machines.Link) error {
	running, err := link.Survivors.Call(ctx, l.Conn, machines.AuthorityOf(term), struct{}{})
	if err != nil || len(running) == 0 {
		return err
	}
	strays, err := authority.Values[string](ctx, s.DB, `SELECT stray FROM unnest($1::text[]) stray WHERE stray ~ '^[a-z0-9]{1,64}$' AND NOT EXISTS (SELECT FROM sessions WHERE id = stray)`, running)
	if err != nil || len(strays) == 0 {
		return err
	}
	return term.Write(ctx, func(_ context.Context, tx *authority.Tx) error {
		for _, id := range strays {
			Adoption.Ask(tx, inbox.Notice{Key: l.Machine.ID + " " + id, Subject: id, Message: fmt.Sprintf(
				"Session %s runs on %s, and the database has lost its record. Allow this to make it yours; either way it goes on.", id, l.Machine.Name)})
		}
		return nil
	})
}

// AnswerAdoption records a session as running, so that it is never launched, and
// has its machine say how it is doing. The command was never on that machine's disk.
func (s *Service) AnswerAdoption(_ context.Context, c *api.Change, item inbox.Item) error {
	if item.Decision != inbox.Allow {
		return nil
	}
	machineID, id, _ := strings.Cut(item.Key, " ")
	Adoption.Clear(c.Tx, item.Key)
	// No attempt is numbered 0, so whatever the journal says is news.
	c.Tx.Queue(`INSERT INTO sessions (id, person_id, machine_id, command, dir, restart, max_restarts, time_limit_seconds, grace_seconds, state, attempt, sent_in)
		VALUES ($1, $2, $3, '{(adopted)}', '', 'never', 0, 0, $4, 'running', 0, '') ON CONFLICT (id) DO NOTHING`, id, c.Caller.ID, machineID, defaultGraceSeconds)
	c.Then = func(ctx context.Context) error {
		if l := s.Links.Get(machineID); l != nil {
			ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
			defer cancel()
			_, _ = link.Retell.Call(ctx, l.Conn, machines.AuthorityOf(c.Term), id) // else the next link or leader asks
		}
		return nil
	}
	return nil
}

// Found is a session that a machine's journal has, and the backup did not.
type Found struct {
	ID       string      `json:"id"`
	PersonID string      `json:"person_id"`
	Command  []string    `json:"command"`
	Status   link.Status `json:"-"`
}

// Adopt records sessions as their machine's journal has them. None is ever
// pending, so the machine gets no order, and no secret, by claiming one.
func (s *Service) Adopt(ctx context.Context, tx *authority.Tx, l *machines.Link, found []Found) error {
	if len(found) == 0 {
		return nil
	}
	tx.Queue(`INSERT INTO sessions (id, person_id, machine_id, command, dir, restart, max_restarts, time_limit_seconds, grace_seconds, state, attempt, sent_in)
		SELECT id, person_id, $2, coalesce(command, '{(adopted)}'), '', 'never', 0, 0, $3, 'running', 0, ''
		FROM json_to_recordset($1) AS f (id text, person_id text, command text[])`, found, l.Machine.ID, defaultGraceSeconds)
	events := make([]link.Event, len(found))
	for i, f := range found {
		events[i] = link.Event{Session: f.ID, Status: f.Status}
	}
	return s.record(ctx, tx, l, events)
}

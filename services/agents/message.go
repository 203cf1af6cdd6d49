package agents

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/sessions"
)

// maxQueued is how many messages may wait for one agent.
const maxQueued = 100

// Message is a prompt for an agent.
type Message struct {
	ID        string        `json:"id"`
	Person    api.Name      `json:"person"`
	Text      string        `json:"text,omitempty" db:"-"` // only for those who may send one
	State     link.Delivery `json:"state" jsonschema:"enum=queued,enum=typed,enum=confirmed,enum=unconfirmed"`
	CreatedAt time.Time     `json:"created_at"`

	PersonID string `json:"-"`
	Serial   int64  `json:"-"`
	Sealed   []byte `json:"-"`
}

// columns reads a Message from a row named m.
const columns = `m.id, (SELECT name FROM people WHERE id = m.person_id) AS person, m.state, m.created_at, m.person_id, m.serial, m.sealed`

// NewMessage is a request to queue one.
type NewMessage struct {
	Session api.Name `param:"id" json:"-"`
	Text    string   `json:"text" validate:"max=30000"`
}

type messagePage struct {
	api.Page
	Session api.Name `param:"id" json:"-"`
}

func binding(id string) string { return "agent_messages.sealed " + id }

func (s *Service) queue(ctx context.Context, c *api.Change, in NewMessage) (Message, error) {
	text := strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(in.Text, "\uFEFF"), "\r\n", "\n"))
	if text == "" {
		return Message{}, api.Invalid("text is required")
	} else if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		return Message{}, api.Invalid("text must hold no control characters, which would act as keys; `regent session send` types those")
	}
	session, err := s.controlled(ctx, c, string(in.Session))
	switch {
	case err != nil:
		return Message{}, err
	case session.Agent == "":
		return Message{}, api.Conflict("session %s is not an agent; `regent session send` types into it", session.ID)
	case session.State.Final() && session.AgentState != link.RecoveryNeeded:
		return Message{}, api.Conflict("session %[1]s has ended; `regent session resume %[1]s` takes its conversation up again", session.ID)
	}
	c.Subject = session.ID
	id := api.NewID()
	sealed, err := s.sessions.Keys.Seal([]byte(text), binding(id))
	if err != nil {
		return Message{}, err
	}
	c.Tx.Wake(s.tellable.Notify)
	message, err := authority.One[Message](ctx, c.Tx, `INSERT INTO agent_messages AS m (id, session_id, person_id, sealed) SELECT $1, $2, $3, $4
		WHERE (SELECT count(*) FROM agent_messages WHERE session_id = $2 AND state = 'queued') < $5 RETURNING `+columns, id, session.ID, c.Caller.ID, sealed, maxQueued)
	message.Text = text
	return message, api.IfMissing(err, api.Conflict("session %s has %d messages waiting already", session.ID, maxQueued))
}

func (s *Service) list(ctx context.Context, c *api.Call, in messagePage) (api.List[Message], error) {
	before, err := in.Before()
	if err != nil {
		return api.List[Message]{}, err
	}
	session, err := s.sessions.Find(ctx, c, in.Session, sessions.View)
	if err != nil {
		return api.List[Message]{}, err
	}
	rows, err := authority.All[Message](ctx, c.DB, `SELECT `+columns+` FROM agent_messages m WHERE session_id = $1 AND serial < $2 ORDER BY serial DESC LIMIT $3`,
		session.ID, before, in.Fetch())
	for i, m := range rows {
		if c.Caller.Controls(session.PersonID) {
			text, _ := s.sessions.Keys.Open(m.Sealed, binding(m.ID)) // its state is still worth showing
			rows[i].Text = string(text)
		}
	}
	return api.NewList(rows, in.Page, func(m Message) string { return strconv.FormatInt(m.Serial, 10) }), err
}

// receive never takes a message back a step, nor back into the queue.
func receive(tx *authority.Tx, session sessions.Session, r link.Receipt) {
	tx.Queue(`UPDATE agent_messages SET state = $3 FROM (SELECT '{queued,typed,unconfirmed,confirmed}'::text[]) s (steps)
		WHERE id = $1 AND session_id = $2 AND array_position(steps, $3) > array_position(steps, state)`, storable(r.ID), session.ID, storable(string(r.Delivery)))
}

// messageErrands offer each idle agent its oldest message, of those whose sender
// may still type there.
func (s *Service) messageErrands(ctx context.Context, term *authority.Term) (errands []errand, _ error) {
	next, err := authority.All[struct {
		Message
		SessionID, MachineID string
	}](ctx, s.sessions.DB, `SELECT DISTINCT ON (m.session_id) `+columns+`, m.session_id, s.machine_id FROM agent_messages m JOIN sessions s ON s.id = m.session_id
		WHERE m.state = 'queued' AND s.ended_at IS NULL AND s.agent_state = 'idle' AND may_run(m.person_id, s.project, s.machine_id) ORDER BY m.session_id, m.serial`)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, m := range next {
		if s.sessions.Links.Get(m.MachineID) != nil { // a machine that is off must not cost a write at each pass
			ids = append(ids, m.ID)
		}
	}
	safe, err := settled(ctx, term, `SELECT id FROM agent_messages WHERE id = ANY($1)`, ids)
	for _, m := range next {
		errands = append(errands, func(ctx context.Context) {
			text, err := s.sessions.Keys.Open(m.Sealed, binding(m.ID))
			if l := s.sessions.Links.Get(m.MachineID); l != nil && err == nil && slices.Contains(safe, m.ID) {
				_, _ = link.Tell.Call(ctx, l.Conn, machines.AuthorityOf(term),
					link.Message{Session: m.SessionID, ID: m.ID, Writer: link.Writer{Person: m.PersonID, Name: string(m.Person)}, Text: string(text)})
			}
		})
	}
	return errands, err
}

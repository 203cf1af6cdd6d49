package authority

import "time"

// Entry is one row of the audit log. It holds names and IDs: never a secret, a
// command, a prompt or other free text.
type Entry struct {
	Actor   string // a person, "main a" or "machine laptop"
	Address string // where the request came from, if it was one
	Action  string // noun.verb
	Subject string
}

// Attempt is an Entry that was refused, and so changed nothing.
type Attempt struct {
	Entry
	Refusal string // a fixed word, such as "forbidden"
}

// Audit records e if and only if the transaction commits.
func (tx *Tx) Audit(e Entry) { tx.entries = append(tx.entries, e) }

func (tx *Tx) queueEntries() {
	if len(tx.entries) == 0 {
		return
	}
	var actors, addresses, actions, subjects []string
	for _, e := range tx.entries {
		actors, addresses = append(actors, e.Actor), append(addresses, e.Address)
		actions, subjects = append(actions, e.Action), append(subjects, e.Subject)
	}
	a := tx.term.Authority()
	tx.Queue(`INSERT INTO audit (generation, epoch, actor, address, action, subject)
		SELECT $1, $2, unnest($3::text[]), unnest($4::text[]), unnest($5::text[]), unnest($6::text[])`,
		a.Generation.Counter, a.Epoch, actors, addresses, actions, subjects)
}

// AuditRefused records that e was attempted count times, from first on.
func (tx *Tx) AuditRefused(e Attempt, first time.Time, count int64) {
	a := tx.term.Authority()
	tx.Queue(`INSERT INTO audit (generation, epoch, actor, address, action, subject, refusal, at, count) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		a.Generation.Counter, a.Epoch, e.Actor, e.Address, e.Action, e.Subject, e.Refusal, first, count)
}

package authority

// Entry is one row of the audit log. It must hold no secret.
type Entry struct {
	Actor   string // a person, "main a" or "machine laptop"
	Address string // where the request came from, if it was one
	Action  string // noun.verb
	Subject string
}

// Audit records e if and only if the transaction commits.
func (tx *Tx) Audit(e Entry) {
	a := tx.term.Authority()
	tx.Queue(`INSERT INTO audit (generation, epoch, actor, address, action, subject) VALUES ($1, $2, $3, $4, $5, $6)`,
		a.Generation.Counter, a.Epoch, e.Actor, e.Address, e.Action, e.Subject)
}

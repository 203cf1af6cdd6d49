package agents

import "github.com/regent/regent/authority"

// Replace keeps what the old cluster had yet to deliver from any agent. A request
// that still waits falls to the agent's own prompt.
func Replace(tx *authority.Tx) {
	tx.Queue(`UPDATE agent_messages SET state = 'unconfirmed' WHERE state = 'queued'`)
	tx.Queue(`UPDATE inbox SET cleared_at = now() WHERE kind = $1 AND cleared_at IS NULL`, Permission)
}

package webhook

import "github.com/regent/regent/authority"

// Replace removes every webhook, with its deliveries: the old cluster can sign as each.
func Replace(tx *authority.Tx) { tx.Queue(`DELETE FROM webhooks`) }

// RemoveAgain removes a webhook whose credential was deleted after a backup.
func RemoveAgain(tx *authority.Tx, credential string) {
	tx.Queue(`WITH gone AS (DELETE FROM credentials WHERE name = $1) DELETE FROM webhooks WHERE $2 || name = $1`, credential, vaultName(""))
}

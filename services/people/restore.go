package people

import (
	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// Restored ends the logins and links of a restored database.
func Restored(tx *authority.Tx) {
	tx.Queue(`DELETE FROM pairings`)
	tx.Queue(`DELETE FROM links`)
	tx.Queue(`DELETE FROM tokens WHERE kind = 'login'`)
}

// Replace leaves nobody a way to sign in, except through a main's own host.
func Replace(tx *authority.Tx) {
	tx.Queue(`UPDATE people SET password = NULL, totp_seed = NULL`)
	for _, table := range []string{"tokens", "recovery_codes", "passkeys"} {
		tx.Queue(`DELETE FROM ` + table)
	}
}

// DemoteAgain repeats a demotion that a backup lacks. It raises nobody.
func DemoteAgain(tx *authority.Tx, personID, role string) {
	tx.Queue(`UPDATE people SET role = $2 WHERE id = $1 AND role <> 'viewer'`, personID, role)
}

// ForgetSignIn ends a password or second factor that was changed after a backup.
func ForgetSignIn(tx *authority.Tx, personID string) {
	tx.Queue(`UPDATE people SET password = NULL, totp_seed = NULL WHERE id = $1`, personID)
	tx.Queue(`DELETE FROM recovery_codes WHERE person_id = $1`, personID)
}

// EnsureOwner adds an owner if all that a backup knew have since been removed or
// demoted. Only a main's own host can act as them.
func EnsureOwner(tx *authority.Tx) {
	tx.Queue(`INSERT INTO people (id, name, role, joined_at) SELECT $1, 'owner-' || left($1, 6), 'owner', now()
		WHERE NOT EXISTS (SELECT FROM people WHERE role = 'owner' AND joined_at IS NOT NULL AND removed_at IS NULL)`, api.NewID())
}

package sites

import (
	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// UnpublishAgain unpublishes a site whose target was given up after a backup.
func UnpublishAgain(tx *authority.Tx, hostname string) {
	Request.Clear(tx, hostname)
	tx.Queue(`UPDATE sites SET (requested, requested_by, wanted, serving, state, problem, next_attempt, revision) = (NULL, NULL, NULL, NULL, $2, '', NULL, $3)
		WHERE hostname = $1`, hostname, Unpublishing, api.NewID())
}

package identity

import (
	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
)

// Restored ends the invitations of a restored database.
func Restored(tx *authority.Tx) { tx.Queue(`DELETE FROM invitations`) }

// Signpost returns a machine's token without a secret. It says where the cluster
// is and how to know it, and lets nobody in.
func Signpost(node *cluster.Node) Token {
	return Token{Role: cluster.RoleMachine, CA: fingerprint(node.Keys().CA()), Mains: node.Roster().URLs()}
}

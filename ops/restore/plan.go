package restore

import (
	"fmt"
	"strings"
	"time"

	"github.com/regent/regent/ops/backup/archive"
	"github.com/regent/regent/ops/backup/record"
	"github.com/regent/regent/ops/backup/target"
)

// Plan is what a restore has done, and so what its activation will bring about.
type Plan struct {
	Backup         archive.ID     `json:"backup"`
	From           target.Address `json:"from"`
	Cluster        string         `json:"cluster"`
	TakenAt        time.Time      `json:"taken_at"`
	Rows           int64          `json:"rows"`
	SharedDatabase bool           `json:"shared_database"`

	Highest     uint64              `json:"highest_generation"`
	RecordedAt  time.Time           `json:"record_complete_at,omitzero"`
	Revocations []record.Revocation `json:"revocations,omitempty"` // made after the backup
	Damaged     []string            `json:"damaged,omitempty"`     // secrets and credentials that do not decrypt
	NoTarget    bool                `json:"no_target,omitempty"`   // all that the backup knows were forgotten since

	Replacement     bool     `json:"replacement"`
	KeptMachines    []string `json:"kept_machines,omitempty"`
	RevokedMachines []string `json:"revoked_machines,omitempty"`
	PausedSchedules []string `json:"paused_schedules,omitempty"`
	HeldSessions    []string `json:"held_sessions,omitempty"`
	HeldZones       []string `json:"held_zones,omitempty"`
	Credentials     []string `json:"credentials_to_revoke,omitempty"`
	Secrets         []string `json:"secrets_to_rotate,omitempty"`
	Certificates    []string `json:"certificates_to_replace,omitempty"`
}

// NoTargetAdvice is what a person is told of a plan with NoTarget.
const NoTargetAdvice = "No backup target is left, so nothing is backed up until you run `regent backup schedule --to TARGET`."

// String is the plan for a person to read.
func (p Plan) String() string {
	const listed = 20
	var out strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&out, format+"\n", args...) }
	list := func(what string, names []string) {
		if len(names) > 0 {
			say("  %s: %s", what, strings.Join(names, ", "))
		}
	}
	say("Backup %s was taken at %s, and has %d rows.", p.Backup, p.TakenAt.Format(time.RFC3339), p.Rows)
	if p.RecordedAt.IsZero() {
		say("The target's record does not say how recent it is. Whatever was revoked after the backup may be back.")
	} else {
		say("The target's record is complete up to %s. Whatever was revoked after that is back.", p.RecordedAt.Format(time.RFC3339))
	}
	say("Revocations made after the backup, and applied: %d.", len(p.Revocations))
	for _, r := range p.Revocations[:min(len(p.Revocations), listed)] {
		say("  %s  %s %s", r.At.UTC().Format(time.RFC3339), r.Kind, strings.Join(r.Key, " "))
	}
	if more := len(p.Revocations) - listed; more > 0 {
		say("  and %d more, which --json and the audit log show", more)
	}
	if len(p.Damaged) > 0 {
		say("These were damaged before the backup, and do not decrypt. Set each again: %s.", strings.Join(p.Damaged, ", "))
	}
	if p.NoTarget {
		say(NoTargetAdvice)
	}
	say("Activation starts a generation above %d. Logins and invitations are gone.", p.Highest)
	if !p.Replacement {
		say("Keys, passwords and API tokens are the old cluster's, and schedules and publishing will go on.")
		say("Slots from before now are unknown: none runs unless no machine has run it, and you allow runs.unknown in the inbox.")
		say("If that cluster may be alive or compromised, restore with --prepare-replacement instead.")
		return out.String()
	}
	say("\nThis is a replacement. The CA, the vault's key and the backup signing key are new.")
	say("Every password, second factor, passkey and token is gone.")
	list("Machines kept", p.KeptMachines)
	list("Machines revoked", p.RevokedMachines)
	list("Schedules paused", p.PausedSchedules)
	list("Sessions held in the inbox", p.HeldSessions)
	list("Publishing held in the inbox, for", p.HeldZones)
	list("Credentials to revoke at their providers, and store anew", p.Credentials)
	list("Secrets to rotate", p.Secrets)
	list("Certificates to revoke; new ones are ordered once publishing is allowed", p.Certificates)
	say("\nTo get back in once the main runs, on its host: regent token reset --data-dir DIR")
	say("Clients need the new DIR/ca.pem. No backup is taken until `regent backup kit` has made a new kit.")
	return out.String()
}

package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/dns"
	dnsrecord "github.com/regent/regent/dns/record"
	"github.com/regent/regent/ops/backup"
	"github.com/regent/regent/ops/backup/record"
	"github.com/regent/regent/ops/backup/target"
	"github.com/regent/regent/publishing/certificates"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/services/agents"
	"github.com/regent/regent/services/identity"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/inbox/webhook"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/people"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/services/sessions"
	"github.com/regent/regent/services/vault"
)

// This file is the one place where features are wired into a restore.

// prepare makes a loaded database safe to activate.
func (j *job) prepare(ctx context.Context, tx *authority.Tx, old, keys *cluster.Keyring) (err error) {
	backup.Restored(tx, j.manifest)
	restored(tx)
	tx.Audit(authority.Entry{Actor: "host", Action: "backup.restore", Subject: string(j.Backup)})
	if err := j.state.Plan.apply(ctx, tx, j.recorded, j.state.Plan.From); err != nil {
		return err
	}
	if j.state.Plan.Damaged, err = vault.Restored(ctx, tx, keys); err != nil || !j.Replacement {
		return err
	}
	return j.state.Plan.replace(ctx, tx, old, keys, j.KeepMachines)
}

// restored is what any database needs that has gone back in time.
func restored(tx *authority.Tx) {
	identity.Restored(tx)
	people.Restored(tx)
	sessions.Restored(tx)
}

// replace takes away all that the old cluster, or whoever has its keys, could use.
func (p *Plan) replace(ctx context.Context, tx *authority.Tx, old, keys *cluster.Keyring, keep []string) (err error) {
	backup.Replace(tx)
	people.Replace(tx)
	agents.Replace(tx)
	webhook.Replace(tx)
	if p.KeptMachines, p.RevokedMachines, err = machines.Replace(ctx, tx, keep); err != nil {
		return err
	}
	var errs [5]error // after one fails, the transaction refuses the rest
	p.Credentials, p.Secrets, errs[0] = vault.Replace(ctx, tx)
	p.PausedSchedules, errs[1] = scheduler.Replace(ctx, tx)
	p.HeldSessions, errs[2] = sessions.Replace(ctx, tx)
	p.Certificates, errs[3] = certificates.Replace(ctx, tx)
	if p.HeldZones, errs[4] = dns.Replace(ctx, tx, old, keys); len(p.HeldZones) > 0 {
		holdPublishing(tx, p.HeldZones)
	}
	return errors.Join(errs[:]...)
}

func activated(ctx context.Context, tx *authority.Tx) error {
	return (&scheduler.Service{Sessions: &sessions.Service{}}).Activated(ctx, tx)
}

// apply repeats the revocations that the database lacks, of a record that was read from a target.
func (p *Plan) apply(ctx context.Context, tx *authority.Tx, recorded record.Record, from target.Address) error {
	missing, err := backup.Missing(ctx, tx, recorded.Revocations)
	if err != nil {
		return err
	}
	// A target hears that it was forgotten only once it has been added again.
	missing = slices.DeleteFunc(missing, func(r record.Revocation) bool {
		return r.Kind == "backup target" && slices.Contains(r.Key, string(from))
	})
	for _, r := range missing {
		if err := repeat(ctx, tx, r); err != nil {
			return err
		}
		tx.Audit(authority.Entry{Actor: "host", Action: "backup.revoke", Subject: r.Kind + " " + strings.Join(r.Key, " ")})
	}
	people.EnsureOwner(tx)
	if p.NoTarget, err = authority.Value[bool](ctx, tx, `SELECT NOT EXISTS (SELECT FROM backup_targets)`); err != nil {
		return err
	}
	p.Revocations, p.Highest = append(p.Revocations, missing...), max(p.Highest, recorded.Highest)
	if recorded.CompleteAt.After(p.RecordedAt) {
		p.RecordedAt = recorded.CompleteAt
	}
	return nil
}

// repeat knows each kind that the triggers of package backup record.
func repeat(ctx context.Context, tx *authority.Tx, r record.Revocation) error {
	var key [3]string
	copy(key[:], r.Key)
	disown := func() error { return (&sessions.Service{}).Disown(ctx, tx, key[0]) }
	clearDNS := func(subjects []string, err error) error {
		inbox.Kind(dns.AlertKind).Clear(tx, subjects...)
		return err
	}
	switch r.Kind {
	case "machine":
		return machines.RevokeAgain(ctx, tx, key[0])
	case "person":
		people.Strip(tx, key[0])
		return errors.Join(scheduler.Dismiss(ctx, tx, key[0]), disown())
	case "role":
		people.DemoteAgain(tx, key[0], key[1])
		return disown()
	case "password":
		people.ForgetSignIn(tx, key[0])
	case "recovery code": // the record is not secret, so it does not say which
		tx.Queue(`DELETE FROM recovery_codes WHERE person_id = $1`, key[0])
	case "token":
		tx.Queue(`DELETE FROM tokens WHERE id = $1`, key[0])
	case "passkey":
		tx.Queue(`DELETE FROM passkeys WHERE id = $1`, key[0])
	case "project grant":
		tx.Queue(`DELETE FROM project_grants WHERE person_id = $1 AND project = $2`, key[0], key[1])
		return disown()
	case "machine grant":
		tx.Queue(`DELETE FROM machine_grants WHERE person_id = $1 AND machine_id = $2`, key[0], key[1])
		return disown()
	case "secret grant":
		tx.Queue(`DELETE FROM secret_grants WHERE secret = $1 AND project = $2`, key[0], key[1])
	case "webhook":
		webhook.RemoveAgain(tx, key[0])
	case "schedule":
		return scheduler.PauseAgain(ctx, tx, key[0])
	case "site":
		sites.UnpublishAgain(tx, key[0])
	case "DNS record":
		return clearDNS(dns.ReleaseAgain(ctx, tx, key[0], key[1], key[2]))
	case "DNS zone":
		return clearDNS(dns.RemoveAgain(ctx, tx, dnsrecord.Name(key[0])))
	case "backup target":
		backup.Forget(tx, target.Address(key[0]))
	case "session":
		return (&sessions.Service{}).Stop(ctx, tx, key[0])
	default:
		return fmt.Errorf("the record revokes a %q, which this regent does not know; upgrade it", r.Kind)
	}
	return nil
}

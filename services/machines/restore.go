package machines

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/identity"
)

// RevokeAgain repeats a revocation that a backup lacks.
func RevokeAgain(ctx context.Context, tx *authority.Tx, machineID string) error {
	names, err := authority.Values[api.Name](ctx, tx, `SELECT name FROM machines WHERE id = $1 AND revoked_at IS NULL`, machineID)
	if len(names) > 0 {
		_, err = revoke(ctx, tx, names[0])
	}
	return err
}

// RenewAll has every key replaced, since a database that went back may have
// brought a retired one back.
func RenewAll(tx *authority.Tx) {
	tx.Queue(`UPDATE machines SET renew_at = least(renew_at, now()) WHERE revoked_at IS NULL`)
}

// Replace revokes every machine that has none of the given keys, and leaves the
// others no key but that one.
func Replace(ctx context.Context, tx *authority.Tx, keep []string) (kept, revoked []string, _ error) {
	tx.Queue(`UPDATE machines SET key_id = next_key_id, expires_at = next_expires_at, next_key_id = NULL WHERE next_key_id = ANY($1)`, keep)
	tx.Queue(`UPDATE machines SET next_key_id = NULL, next_expires_at = NULL, next_delivered_at = NULL`)
	all, err := authority.All[Machine](ctx, tx, `SELECT name, key_id FROM machines WHERE revoked_at IS NULL ORDER BY name`)
	if err != nil {
		return nil, nil, err
	}
	for _, keyID := range keep {
		if !slices.ContainsFunc(all, func(m Machine) bool { return m.KeyID == keyID }) {
			return nil, nil, fmt.Errorf("no machine in the backup has the fingerprint %.70q, or it is revoked; `regent broker fingerprint` shows a machine's", keyID)
		}
	}
	for _, m := range all {
		if slices.Contains(keep, m.KeyID) {
			kept = append(kept, string(m.Name))
			continue
		}
		if _, err := revoke(ctx, tx, m.Name); err != nil {
			return nil, nil, err
		}
		revoked = append(revoked, string(m.Name))
	}
	return kept, revoked, nil
}

// Signpost tells a broker where its cluster is now.
type Signpost struct {
	Token string `json:"token"`
}

// RepointRoutes returns the routes by which a machine finds a restored cluster.
func (s *Service) RepointRoutes() []api.Route {
	return []api.Route{
		api.Read(api.Spec{Pattern: "GET /api/v1/signpost", Summary: "Get the token that points brokers at this cluster", Access: api.Owner},
			func(context.Context, *api.Call, api.None) (Signpost, error) {
				return Signpost{identity.Signpost(s.node).String()}, nil
			}),
		api.Write("machine.repoint", api.Spec{Pattern: "POST /api/v1/repoints", Summary: "Learn the mains and their CA, as a known machine", Access: api.Public}, s.repoint),
	}
}

// repoint certifies a known key under the present CA, and has it replaced as soon
// as it links. An expired one gets no certificate: it must ask to return.
func (s *Service) repoint(ctx context.Context, c *api.Change, in link.ReturnRequest) (link.Grant, error) {
	again, err := s.sign(in.Request)
	if err != nil {
		return link.Grant{}, err
	}
	m, err := authority.One[Machine](ctx, c.Tx, `UPDATE machines SET key_id = $1, renew_at = now(), next_key_id = NULL, next_expires_at = NULL, next_delivered_at = NULL,
			expires_at = CASE WHEN key_id = $1 THEN expires_at ELSE next_expires_at END
		WHERE (key_id = $1 OR next_key_id = $1) AND revoked_at IS NULL RETURNING name, expires_at`, again.keyID)
	if err != nil {
		return link.Grant{}, api.IfMissing(err, api.NotFound("this machine is revoked, or newer than the backup; for a newer one, give a token from `regent machine invite` instead"))
	}
	c.Caller.Name, c.Subject = "machine "+string(m.Name), string(m.Name)
	grant := link.Grant{Name: string(m.Name), CA: s.node.Keys().CA().Raw, Roster: linkRoster(s.node.Roster())}
	if m.ExpiresAt.After(time.Now()) {
		grant.Certificate = again.certificate
	}
	return grant, nil
}

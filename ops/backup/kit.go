package backup

import (
	"context"
	"crypto/ed25519"
	"errors"
	"time"

	"filippo.io/age"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

const kitBinding = "backup_kit.recipient"

var errNoKit = api.Conflict("no backup is taken before there is a recovery kit to open it; make one with `regent backup kit --out FILE`")

// Kit is what the cluster knows of its recovery kit. None of it is secret.
type Kit struct {
	Cluster   string     `json:"cluster"`
	Signer    []byte     `json:"signer"`
	Recipient string     `json:"recipient,omitempty"` // empty until a kit is made
	CreatedAt *time.Time `json:"created_at,omitempty"`
}

// NewKit is the public half of a kit that its owner has saved.
type NewKit struct {
	Recipient string `json:"recipient" validate:"required,max=100"`
	Replace   bool   `json:"replace,omitempty"`
}

func (s *Service) kit(ctx context.Context, q authority.Querier) (Kit, error) {
	kit := Kit{Cluster: s.node.Roster().Cluster, Signer: s.node.Keys().BackupSigner().Public().(ed25519.PublicKey)}
	row, err := authority.One[struct {
		Recipient []byte
		CreatedAt time.Time
	}](ctx, q, `SELECT recipient, created_at FROM backup_kit`)
	if errors.Is(err, authority.ErrNoRows) {
		return kit, nil
	} else if err != nil {
		return kit, err
	}
	recipient, err := s.node.Keys().Open(row.Recipient, kitBinding)
	kit.Recipient, kit.CreatedAt = string(recipient), &row.CreatedAt
	return kit, err
}

func (s *Service) showKit(ctx context.Context, c *api.Call, _ api.None) (Kit, error) {
	return s.kit(ctx, c.DB)
}

func (s *Service) setKit(ctx context.Context, c *api.Change, in NewKit) (Kit, error) {
	recipient, err := age.ParseX25519Recipient(in.Recipient)
	if err != nil {
		return Kit{}, api.Invalid("recipient must be an age public key, which begins with age1")
	}
	c.Subject = recipient.String()
	sealed, err := s.node.Keys().Seal([]byte(c.Subject), kitBinding)
	if err != nil {
		return Kit{}, err
	}
	_, err = authority.Value[bool](ctx, c.Tx, `INSERT INTO backup_kit (recipient) VALUES ($1)
		ON CONFLICT (only_row) DO UPDATE SET recipient = $1, created_at = now() WHERE $2 RETURNING true`, sealed, in.Replace)
	if err != nil {
		return Kit{}, api.IfMissing(err, api.Conflict("this cluster's kit has been written, and the cluster has no copy; if it is lost, --replace makes one for future backups"))
	}
	return s.kit(ctx, c.Tx)
}

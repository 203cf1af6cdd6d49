package archive

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/regent/regent/cluster"
)

// Kit opens a cluster's backups, and tells them from forgeries. It is made on
// its owner's computer, and the cluster learns only its Recipient.
type Kit struct {
	Format    int               `json:"regent_kit"`
	Cluster   string            `json:"cluster"`
	Signer    ed25519.PublicKey `json:"signer"`
	Recipient string            `json:"recipient"`
	Identity  string            `json:"identity"`
}

// NewKit makes a kit for the cluster that signs with signer.
func NewKit(cluster string, signer ed25519.PublicKey) (Kit, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return Kit{}, err
	}
	return Kit{Format, cluster, signer, identity.Recipient().String(), identity.String()}, nil
}

// Save writes the kit durably to a new file that only its owner can read.
func (k Kit) Save(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and may be the only key to some backups; choose another file", path)
	} else if err != nil {
		return err
	}
	out := json.NewEncoder(file)
	out.SetIndent("", "  ")
	if err := errors.Join(out.Encode(k), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return cluster.SyncFolder(filepath.Dir(path))
}

// LoadKit reads a kit, also one that has been through a text editor.
func LoadKit(path string) (k Kit, err error) {
	file, err := os.Open(path)
	if err != nil {
		return k, fmt.Errorf("read the kit: %w", err)
	}
	defer file.Close()
	err = json.NewDecoder(transform.NewReader(io.LimitReader(file, maxDocument), unicode.BOMOverride(transform.Nop))).Decode(&k)
	if k.Format > Format {
		return Kit{}, fmt.Errorf("%s: %w", path, newer(k.Format))
	}
	identity, wrong := k.identity()
	if err != nil || wrong != nil || len(k.Signer) != ed25519.PublicKeySize {
		return Kit{}, fmt.Errorf("%s is not a whole recovery kit; give the file that `regent backup kit` wrote", path)
	}
	k.Recipient = identity.Recipient().String()
	return k, nil
}

func (k Kit) identity() (*age.X25519Identity, error) {
	return age.ParseX25519Identity(strings.ToUpper(strings.TrimSpace(k.Identity)))
}

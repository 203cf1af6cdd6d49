package archive

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/regent/regent/cluster"
)

// Manifests is the purpose under which a manifest is signed.
const Manifests Purpose = "manifest"

// Manifest says what a backup is, and pins its data.
type Manifest struct {
	ID         ID                 `json:"id"`
	Cluster    string             `json:"cluster"`
	Generation cluster.Generation `json:"generation"`
	Schema     int                `json:"schema"`
	TakenAt    time.Time          `json:"taken_at"`
	Rows       int64              `json:"rows"`
	Recipient  string             `json:"recipient"` // the kit that opens it
	Size       int64              `json:"size"`
	SHA256     string             `json:"sha256"`
	// HeaderSHA256 lets a reader trust the header before it has seen the end.
	HeaderSHA256 string `json:"header_sha256"`
}

// ID names a backup. IDs sort by time.
type ID string

var idPattern = regexp.MustCompile(`^\d{8}-\d{6}-[a-z2-7]{6}$`)

// NewID returns an ID for a backup that is asked for at the given time.
func NewID(at time.Time) ID {
	return ID(at.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6]))
}

// ParseID reads an ID as it was typed.
func ParseID(text string) (ID, error) {
	id := strings.ToLower(strings.TrimSpace(text))
	if !idPattern.MatchString(id) {
		return "", fmt.Errorf("%.60q is not a backup's ID; `regent backup list` shows them", text)
	}
	return ID(id), nil
}

// DataName is the name of the backup's data in a target.
func (id ID) DataName() string { return string(id) + ".age" }

// ManifestName is the name of its manifest there.
func (id ID) ManifestName() string { return string(id) + ".json" }

// Check reads a backup's data to its end, and says how it differs from what was
// written. It needs no kit.
func (m Manifest) Check(data io.Reader) error {
	d := newDigest()
	if _, err := io.Copy(d, data); err != nil {
		return err
	}
	return m.compare(d)
}

func (m Manifest) compare(d *digest) error {
	if d.size != m.Size {
		return fmt.Errorf("%w: it has %d bytes, and should have %d", ErrDamaged, d.size, m.Size)
	} else if d.sum() != m.SHA256 {
		return fmt.Errorf("%w: its hash is not the manifest's", ErrDamaged)
	}
	return nil
}

type digest struct {
	hash hash.Hash
	size int64
}

func newDigest() *digest { return &digest{hash: sha256.New()} }

func (d *digest) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	return d.hash.Write(p)
}

func (d *digest) sum() string { return hex.EncodeToString(d.hash.Sum(nil)) }

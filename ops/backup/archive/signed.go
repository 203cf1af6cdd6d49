// Package archive is the format of backups and of the kit that opens them.
//
// A backup is two files. ID.age is the data, compressed and then encrypted to the
// kit's public key. ID.json is its manifest, signed by the cluster, and written
// last: without it there is no backup. Nothing in either is ever used as a path.
package archive

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Format is the version of the kit, the manifest, the data and the record.
const Format = 1

// maxDocument is far above any manifest, kit or page of the record.
const maxDocument = 4 << 20

// ErrOtherSigner is a document that the kit's cluster does not claim to have signed.
var ErrOtherSigner = errors.New("the kit is not the one for it: another cluster signed it, or a replacement of this one")

// Purpose keeps one kind of signed document from passing for another.
type Purpose string

type envelope struct {
	Format    int             `json:"format"`
	Body      json.RawMessage `json:"body"`
	Signer    string          `json:"signer"`
	Signature []byte          `json:"signature"`
}

// SignerID is the fingerprint of a signing key.
func SignerID(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return hex.EncodeToString(sum[:8])
}

func (e envelope) message(p Purpose) []byte {
	return slices.Concat(fmt.Appendf(nil, "regent %s %d\n", p, e.Format), e.Body)
}

// Sign returns body as a signed document.
func (p Purpose) Sign(key ed25519.PrivateKey, body any) (_ []byte, err error) {
	e := envelope{Format: Format, Signer: SignerID(key.Public().(ed25519.PublicKey))}
	if e.Body, err = json.Marshal(body); err != nil {
		return nil, err
	}
	e.Signature = ed25519.Sign(key, e.message(p))
	return json.Marshal(e)
}

// Verify reads a document that key has signed into body.
func (p Purpose) Verify(r io.Reader, key ed25519.PublicKey, body any) error {
	e, err := readEnvelope(r)
	switch {
	case err != nil:
		return err
	case e.Signer != SignerID(key):
		return ErrOtherSigner
	case !ed25519.Verify(key, e.message(p), e.Signature):
		return errors.New("its signature is wrong: it is damaged, or was changed")
	}
	return json.Unmarshal(e.Body, body)
}

// Peek reads a document without checking who signed it. Use it only to show one.
func Peek(r io.Reader, body any) error {
	e, err := readEnvelope(r)
	if err != nil {
		return err
	}
	return json.Unmarshal(e.Body, body)
}

func readEnvelope(r io.Reader) (e envelope, err error) {
	if err = json.NewDecoder(io.LimitReader(r, maxDocument)).Decode(&e); err != nil {
		err = fmt.Errorf("it is damaged or cut short: %w", err)
	}
	if e.Format > Format {
		err = newer(e.Format)
	}
	return e, err
}

func newer(format int) error {
	return fmt.Errorf("it has format %d, and this regent reads up to %d; upgrade it", format, Format)
}

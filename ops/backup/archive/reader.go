package archive

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
)

// ErrDamaged is data that is not what its manifest describes.
var ErrDamaged = errors.New("the backup is damaged or cut short")

// Reader reads a backup's tables in the header's order: each Read belongs to
// the table of the last Next. Nothing that it returned may be kept unless Finish
// succeeds.
type Reader struct {
	Header
	manifest Manifest
	whole    *digest
	plain    *zstd.Decoder
	left     uint32 // of the current chunk
	ended    bool   // the current section
	err      error
}

// Open begins to read the data that a verified manifest describes.
func Open(data io.Reader, m Manifest, kit Kit) (*Reader, error) {
	identity, err := kit.identity()
	if err != nil {
		return nil, err
	} else if m.Recipient != kit.Recipient {
		return nil, errors.New("the backup was made for another kit of this cluster; use the one that was current at the time")
	}
	r := &Reader{manifest: m, whole: newDigest()}
	compressed, err := age.Decrypt(io.TeeReader(io.LimitReader(data, m.Size+1), r.whole), identity)
	if err != nil {
		return nil, r.fail(err)
	}
	if r.plain, err = zstd.NewReader(compressed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window)); err != nil {
		return nil, err
	}
	if err := r.readHeader(); err != nil {
		return nil, r.fail(err)
	}
	return r, nil
}

func (r *Reader) readHeader() error {
	head := newDigest()
	text, err := io.ReadAll(io.TeeReader(io.LimitReader(r, maxDocument), head))
	if err != nil {
		return err
	} else if head.sum() != r.manifest.HeaderSHA256 {
		return errors.New("its header's hash is not the manifest's")
	}
	if err := json.Unmarshal(text, &r.Header); err != nil {
		return err
	}
	for _, table := range r.Tables {
		if table.Name == "" || table.Name == ".." || strings.ContainsAny(table.Name, "/\\\x00") {
			return fmt.Errorf("it names a table %.70q, which is an unsafe path", table.Name)
		}
	}
	return nil
}

// Next moves on to the next table.
func (r *Reader) Next() io.Reader {
	if !r.ended {
		_ = r.fail(errors.New("a section is longer than its contents"))
	}
	r.ended = false
	return r
}

func (r *Reader) Read(p []byte) (int, error) {
	if r.err == nil && r.left == 0 && !r.ended {
		_ = r.fail(binary.Read(r.plain, binary.BigEndian, &r.left))
		r.ended = r.left == 0
	}
	if r.err != nil {
		return 0, r.err
	} else if r.ended {
		return 0, io.EOF
	}
	n, err := io.ReadFull(r.plain, p[:min(int64(len(p)), int64(r.left))])
	r.left -= uint32(n)
	return n, r.fail(err)
}

// Err returns what first went wrong, which whoever was reading may have obscured.
func (r *Reader) Err() error { return r.err }

// Finish checks that all was read, and that it was what the cluster signed.
func (r *Reader) Finish() error {
	if r.err != nil {
		return r.err
	}
	if n, err := io.CopyN(io.Discard, r.plain, 1); n > 0 || !r.ended {
		return r.fail(errors.New("it goes on after its last table"))
	} else if !errors.Is(err, io.EOF) {
		return r.fail(err)
	}
	return r.manifest.compare(r.whole)
}

func (r *Reader) fail(err error) error {
	if r.err == nil && err != nil {
		r.err = fmt.Errorf("%w: %s", ErrDamaged, err.Error()) // not wrapped: an early io.EOF must not pass for the end
	}
	return r.err
}

package archive

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"

	"github.com/regent/regent/authority"
)

// Inside the encryption and the compression, the data is a run of sections: the
// header as JSON, and then each of its tables. A section is chunks, each after
// its length as four big-endian bytes, and ends with an empty one.
const (
	chunkSize = 256 << 10
	window    = 1 << 20
)

// Header is what a restore needs before it reads a row.
type Header struct {
	authority.Contents
	Keys json.RawMessage `json:"keys"`
}

// Write streams a backup's data to w, encrypted to m.Recipient, and completes m.
// rows writes one table, and counts its rows.
func Write(w io.Writer, m *Manifest, header Header, rows func(authority.Table, io.Writer) (int64, error)) error {
	recipient, err := age.ParseX25519Recipient(m.Recipient)
	if err != nil {
		return err
	}
	whole, head := newDigest(), newDigest()
	encrypted, err := age.Encrypt(io.MultiWriter(w, whole), recipient)
	if err != nil {
		return err
	}
	// One goroutine keeps up with PostgreSQL, for a sixth less work than two.
	compressed, err := zstd.NewWriter(encrypted, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window), zstd.WithEncoderCRC(false))
	if err != nil {
		return err
	}
	defer compressed.Close()
	section := bufio.NewWriterSize(chunks{compressed}, chunkSize)
	end := func() error {
		if err := section.Flush(); err != nil {
			return err
		}
		_, err := chunks{compressed}.Write(nil)
		return err
	}
	if err := errors.Join(json.NewEncoder(io.MultiWriter(section, head)).Encode(header), end()); err != nil {
		return err
	}
	for _, table := range header.Tables {
		count, err := rows(table, section)
		if err == nil {
			err = end()
		}
		if err != nil {
			return err
		}
		m.Rows += count
	}
	err = errors.Join(compressed.Close(), encrypted.Close())
	m.Schema, m.Size, m.SHA256, m.HeaderSHA256 = header.Schema, whole.size, whole.sum(), head.sum()
	return err
}

// chunks makes one chunk of each write.
type chunks struct{ w io.Writer }

func (c chunks) Write(p []byte) (int, error) {
	if err := binary.Write(c.w, binary.BigEndian, uint32(len(p))); err != nil {
		return 0, err
	}
	return c.w.Write(p)
}

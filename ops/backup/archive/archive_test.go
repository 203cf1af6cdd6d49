package archive

import (
	"bytes"
	"crypto/ed25519"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
)

func newKit(t testing.TB) (Kit, ed25519.PrivateKey) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	kit, err := NewKit("cluster", public)
	require.NoError(t, err)
	return kit, private
}

func write(t testing.TB, kit Kit, table, rows string) ([]byte, Manifest) {
	var data bytes.Buffer
	m, header := Manifest{Recipient: kit.Recipient}, Header{Contents: authority.Contents{Tables: []authority.Table{{Name: table}, {Name: "second"}}}}
	require.NoError(t, Write(&data, &m, header, func(_ authority.Table, w io.Writer) (int64, error) {
		_, err := io.WriteString(w, rows)
		return 1, err
	}))
	return data.Bytes(), m
}

func read(data []byte, m Manifest, kit Kit) (string, error) {
	r, err := Open(bytes.NewReader(data), m, kit)
	if err != nil {
		return "", err
	}
	var all strings.Builder
	for range r.Tables {
		_, _ = io.Copy(&all, r.Next()) // Finish reports it
	}
	return all.String(), r.Finish()
}

func TestOnlyTheWholeArchiveOpens(t *testing.T) {
	kit, _ := newKit(t)
	rows := strings.Repeat("row ", chunkSize/3)
	data, m := write(t, kit, "first", rows)
	back, err := read(data, m, kit)
	require.NoError(t, err)
	assert.Equal(t, 2, strings.Count(back, rows))

	for i := 0; i < len(data); i += 17 {
		_, err := read(data[:i], m, kit)
		require.ErrorIs(t, err, ErrDamaged, "cut at %d", i)
		flipped := bytes.Clone(data)
		flipped[i] ^= 1
		_, err = read(flipped, m, kit)
		require.ErrorIs(t, err, ErrDamaged, "changed at %d", i)
		require.ErrorIs(t, m.Check(bytes.NewReader(flipped)), ErrDamaged)
	}
	substitute, _ := write(t, kit, "first", "anyone can encrypt to the kit")
	_, err = read(substitute, m, kit)
	require.ErrorIs(t, err, ErrDamaged)
	data, m = write(t, kit, "../../outside", "")
	_, err = read(data, m, kit)
	assert.ErrorContains(t, err, "unsafe path")
}

func TestASignatureCoversBodyAndPurpose(t *testing.T) {
	kit, key := newKit(t)
	signed, err := Manifests.Sign(key, Manifest{Rows: 7})
	require.NoError(t, err)
	verify := func(p Purpose, from, to string) error {
		return p.Verify(strings.NewReader(strings.Replace(string(signed), from, to, 1)), kit.Signer, &Manifest{})
	}
	require.NoError(t, verify(Manifests, "", ""))
	assert.ErrorContains(t, verify("other", "", ""), "signature")
	assert.ErrorContains(t, verify(Manifests, `"rows":7`, `"rows":8`), "signature")
	assert.ErrorContains(t, verify(Manifests, `"format":1`, `"format":2`), "upgrade")
}

func TestAKitSurvivesAnEditorAndIsNeverOverwritten(t *testing.T) {
	kit, _ := newKit(t)
	path := filepath.Join(t.TempDir(), "kit")
	require.NoError(t, kit.Save(path))
	require.ErrorContains(t, kit.Save(path), "exists")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte("\ufeff\r\n"+strings.ReplaceAll(string(text), "\n", " \r\n")), 0o600))
	back, err := LoadKit(path)
	require.NoError(t, err)
	assert.Equal(t, kit, back)
}

// FuzzReader changes the sections and then seals them, since a change from
// outside never gets past the encryption.
func FuzzReader(f *testing.F) {
	kit, _ := newKit(f)
	identity, err := kit.identity()
	require.NoError(f, err)
	compressor, err := zstd.NewWriter(nil)
	require.NoError(f, err)
	f.Add([]byte(`{"tables":[{"name":"a"}]}`), []byte("\x00\x00\x00\x01x\x00\x00\x00\x00"))
	f.Add([]byte(`{"tables":[{"name":"a"}]}`), []byte("\xff\xff\xff\xffx"))
	f.Fuzz(func(t *testing.T, header, tables []byte) {
		var plain, data bytes.Buffer
		head, whole := newDigest(), newDigest()
		_, _ = io.MultiWriter(chunks{&plain}, head).Write(header)
		plain.Write(append(make([]byte, 4), tables...))
		w, err := age.Encrypt(io.MultiWriter(&data, whole), identity.Recipient())
		require.NoError(t, err)
		_, _ = w.Write(compressor.EncodeAll(plain.Bytes(), nil))
		require.NoError(t, w.Close())
		rows, err := read(data.Bytes(), Manifest{Recipient: kit.Recipient, Size: whole.size, SHA256: whole.sum(), HeaderSHA256: head.sum()}, kit)
		if err != nil {
			require.ErrorIs(t, err, ErrDamaged)
		}
		require.LessOrEqual(t, len(rows), len(tables))
	})
}

package target

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A named pipe hangs in the kernel as a dead mount does. Package restore tests
// both kinds of target whole, beside its S3 server.
func TestAReadThatHangsEndsWithItsContext(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "hung"), 0o600))
	writer, err := os.OpenFile(filepath.Join(dir, "hung"), os.O_RDWR, 0)
	require.NoError(t, err)
	defer writer.Close()
	from, err := Address(dir).Open(Credentials{})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	assert.ErrorIs(t, Read(ctx, from, "hung", func(r io.Reader) error {
		go cancel()
		_, err := io.ReadAll(r)
		return err
	}), context.Canceled)
}

func TestATargetHasOneSpelling(t *testing.T) {
	const canonical = "s3://acme/a/b/?endpoint=http://127.0.0.1:9000&region=us-east-1"
	for _, text := range []string{canonical, " S3://acme/a/b?region=US-EAST-1&endpoint=http://127.0.0.1:9000/\r\n"} {
		address, err := Parse(text)
		require.NoError(t, err)
		assert.EqualValues(t, canonical, address)
	}
	for _, text := range []string{"", "relative", "gs://acme", "s3://", "s3://key:hunter2@acme", "s3://acme?endpiont=http://127.0.0.1", "s3://acme?endpoint=127.0.0.1",
		"s3://acme?endpoint=", "s3://acme?endpoint=http://127.0.0.1;region=x"} {
		_, err := Parse(text)
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err := Address(canonical).Open(Credentials{})
	assert.ErrorContains(t, err, "REGENT_S3_ACCESS_KEY")
}

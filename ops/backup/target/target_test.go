package target

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFileAppearsWholeOrNotAtAll(t *testing.T) {
	buckets := s3mem.New()
	require.NoError(t, buckets.CreateBucket("acme"))
	server := httptest.NewServer(gofakes3.New(buckets).Server())
	defer server.Close()
	large := bytes.Repeat([]byte("0123456789"), partSize/9)
	for _, text := range []string{t.TempDir() + "/new", "s3://acme/regent?endpoint=" + server.URL} {
		ctx := t.Context()
		address, err := Parse(text)
		require.NoError(t, err)
		to, err := address.Open(Credentials{"access", "secret"})
		require.NoError(t, err)

		require.NoError(t, to.Put(ctx, "small", bytes.NewReader([]byte("x"))))
		require.NoError(t, to.Put(ctx, "large", io.MultiReader(bytes.NewReader(large))))
		require.ErrorContains(t, to.Put(ctx, "cut", io.MultiReader(strings.NewReader("most of it"), iotest.ErrReader(errors.New("failed at 90%")))), "90%")
		names, err := to.List(ctx, "")
		require.NoError(t, err)
		assert.Equal(t, []string{"large", "small"}, names, text)
		require.NoError(t, Read(ctx, to, "large", func(r io.Reader) error {
			back, err := io.ReadAll(r)
			assert.True(t, bytes.Equal(large, back))
			return err
		}))

		require.NoError(t, errors.Join(to.Delete(ctx, "small"), to.Delete(ctx, "small")))
		_, err = to.Get(ctx, "small")
		assert.ErrorIs(t, err, fs.ErrNotExist)
	}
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

package restore_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/regent/regent/ops/backup/target"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

var s3Key = target.Credentials{AccessKey: "regent", SecretKey: rand.Text()}

// startS3 starts SeaweedFS on loopback. Its result waits for the bucket acme.
func startS3(t *testing.T) (await func(*testing.T) *minio.Client) {
	weed, dir, first := os.Getenv("WEED"), t.TempDir(), regenttest.Ports(t)
	require.NotEmpty(t, weed, "WEED must name SeaweedFS's program, as `make test` has it do")
	users := fmt.Sprintf(`{"identities": [{"name": "regent", "actions": ["Admin"], "credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, s3Key.AccessKey, s3Key.SecretKey)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "users.json"), []byte(users), 0o600))
	server := &rig.Process{Name: "SeaweedFS", Log: filepath.Join(dir, "log"), Env: []string{"HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true"}, Argv: []string{
		weed, "-logtostderr", "server", "-dir", dir, "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=128", "-volume.max=32", "-volume.minFreeSpace=0", "-filer", "-filer.localSocket", dir + "/filer",
		"-s3", "-s3.config", dir + "/users.json", "-s3.localSocket", dir + "/s3", "-s3.iam=false", "-s3.port.iceberg=0",
	}}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		server.Argv = append(server.Argv, "-"+part+".port", strconv.Itoa(first+2*i), "-"+part+".port.grpc", strconv.Itoa(first+2*i+1))
		t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, first+2*i+1)) }) // no option moves it
	}
	require.NoError(t, server.Start())
	t.Cleanup(server.Kill)
	return func(t *testing.T) *minio.Client {
		regenttest.Await(t, "SeaweedFS listens", func() bool {
			require.NoError(t, server.Failure())
			conn, err := net.Dial("tcp", regenttest.Loopback(first))
			return err == nil && conn.Close() == nil
		})
		s3, err := minio.New(regenttest.Loopback(first), &minio.Options{Creds: credentials.NewStaticV4(s3Key.AccessKey, s3Key.SecretKey, ""), Region: "us-east-1"})
		require.NoError(t, err)
		require.NoError(t, s3.MakeBucket(t.Context(), "acme", minio.MakeBucketOptions{}))
		return s3
	}
}

func open(t *testing.T, text string, key target.Credentials) target.Target {
	address, err := target.Parse(text)
	require.NoError(t, err)
	to, err := address.Open(key)
	require.NoError(t, err)
	return to
}

// checkTarget holds a target to its interface, with files that need several parts.
func checkTarget(t *testing.T, to target.Target) {
	ctx, large := t.Context(), bytes.Repeat([]byte("0123456789"), 1_700_000)
	require.NoError(t, to.Put(ctx, "small", bytes.NewReader([]byte("x"))))
	require.NoError(t, to.Put(ctx, "large", io.MultiReader(bytes.NewReader(large))))
	require.ErrorContains(t, to.Put(ctx, "cut", io.MultiReader(bytes.NewReader(large), iotest.ErrReader(errors.New("failed at 90%")))), "90%")
	names, err := to.List(ctx, "")
	require.NoError(t, err)
	assert.Equal(t, []string{"large", "small"}, names)
	require.NoError(t, target.Read(ctx, to, "large", func(r io.Reader) error {
		back, err := io.ReadAll(r)
		assert.True(t, bytes.Equal(large, back))
		return err
	}))
	require.NoError(t, errors.Join(to.Delete(ctx, "small"), to.Delete(ctx, "small")))
	_, err = to.Get(ctx, "small")
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestAFileAppearsInAFolderWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	checkTarget(t, open(t, t.TempDir()+"/new", target.Credentials{}))
}

func (o operator) useS3(c *regenttest.Cluster, s3 *minio.Client) {
	t, ctx, endpoint := o.t, o.t.Context(), "?endpoint="+s3.EndpointURL().String()

	t.Log("A file appears whole or not at all, and leaves no parts behind")
	files := open(t, "s3://acme/files"+endpoint, s3Key)
	checkTarget(t, files)
	large, err := s3.StatObject(ctx, "acme", "files/large", minio.StatObjectOptions{})
	require.NoError(t, err)
	assert.Regexp(t, `-2$`, large.ETag, "it came in two parts")
	_, err = minio.Core{Client: s3}.NewMultipartUpload(ctx, "acme", "files/crashed", minio.PutObjectOptions{})
	require.NoError(t, errors.Join(err, files.Delete(ctx, "crashed")))
	for upload := range s3.ListIncompleteUploads(ctx, "acme", "files/", true) {
		t.Errorf("an upload is left: %+v", upload)
	}

	t.Log("A list is read past its first page")
	many := open(t, "s3://acme/many"+endpoint, s3Key)
	var putting errgroup.Group
	putting.SetLimit(4)
	var want []string
	for i := range 1001 {
		name := fmt.Sprintf("%04d", i)
		want = append(want, name)
		putting.Go(func() error { return many.Put(ctx, name, bytes.NewReader(nil)) })
	}
	require.NoError(t, putting.Wait())
	names, err := many.List(ctx, "")
	require.NoError(t, err)
	assert.Equal(t, want, names)

	t.Log("A wrong key is named as the cause")
	o.env["TARGET"] = "s3://acme/regent" + endpoint
	o.refused(`regent backup schedule --to "$TARGET"`, "REGENT_S3_ACCESS_KEY")
	o.env["REGENT_S3_ACCESS_KEY"], o.env["REGENT_S3_SECRET_KEY"] = s3Key.AccessKey, "wrong"
	o.refused(`regent backup create --to "$TARGET"`, "signature")
	o.refused(`regent backup list --from "$TARGET"`, "signature")
	o.run(`regent backup forget "$TARGET"`)

	t.Log("The leader schedules backups, and they restore")
	o.env["REGENT_S3_SECRET_KEY"] = s3Key.SecretKey
	o.run(`regent backup schedule --to "$TARGET"`)
	regenttest.Await(t, "a backup is good", func() bool {
		return c.Count(`SELECT count(*) FROM backups WHERE target LIKE 's3:%' AND state = 'good' AND scheduled`) == 1
	})
	o.env["ID"] = strings.Fields(lastLine(o.run(`regent backup list --from "$TARGET"`)))[0]
	o.fresh()
	o.follow("Restore")
	o.follow("Activate")
}

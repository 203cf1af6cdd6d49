package restore_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/backup/archive"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/people/signin"
)

func TestFaults(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	o := operate(t, c)
	o.refused(`regent backup create --to "$TARGET"`, "regent backup kit")
	ann, bea := c.SignUp("ann", api.Viewer), c.SignUp("bea", api.Viewer)
	o.env["ID"] = lastLine(o.follow("Prepare"))
	o.refused(`regent backup kit --out "$KIT.2"`, "has been written")
	require.NoFileExists(t, o.env["KIT"]+".2")
	restore := strings.TrimSpace(o.step("Restore"))

	t.Run("a failed restore leaves nothing", func(t *testing.T) {
		o := operator{t, o.env}
		db := o.fresh()
		other, err := archive.NewKit("other", make([]byte, 32))
		require.NoError(t, err)
		require.NoError(t, other.Save(o.env["KIT"]+".other"))
		const inCopy = `cp -r "$TARGET" "$DIR.copy"; trap 'rm -r "$DIR.copy"' EXIT; TARGET=$DIR.copy; cd "$TARGET"; `
		for fault, why := range map[string]string{
			`KIT=$KIT.other`:                                        "kit is not the one",
			inCopy + `truncate -s -1 "$ID.age"`:                     "cut short",
			inCopy + `sed -i 's/"format":1/"format":2/' "$ID.json"`: "upgrade",
			`unset REGENT_DATABASE_URL; ulimit -f 2000`:             "private PostgreSQL", // as on a full disk
			`REGENT_DATABASE_URL='` + c.DatabaseURL + `'`:           "empty one",
			`DIR=` + c.Mains[0].Dir:                                 "not empty",
		} {
			o.refused(fault+"; "+restore, why)
			require.NoDirExists(t, o.env["DIR"], fault)
			require.Empty(t, dump(t, db), fault)
		}
		o.refused(restore+" --prepare-replacement --keep-machine 1234", "fingerprint")
		require.Empty(t, dump(t, db))
	})

	t.Run("a killed restore or activation is run again", func(t *testing.T) {
		o := operator{t, o.env}
		for _, step := range []string{"raft.db", "restore.json", "roster.json"} {
			o.fresh()
			p := o.start(restore)
			for p.Running() {
				if _, err := os.Stat(filepath.Join(o.env["DIR"], step)); err == nil {
					p.Kill()
				}
			}
			o.try(restore) // it refuses if the kill came too late
			// The copy is the folder of an activation that died after its commit.
			o.run(`cp -r "$DIR" "$DIR.cut"`)
			generation, _, _ := strings.Cut(o.follow("Activate"), ".")
			assert.Contains(t, o.run(`regent activate --data-dir "$DIR.cut"`), generation+".", step)
		}
	})

	t.Run("no file lifts the quarantine", func(t *testing.T) {
		o := operator{t, o.env}
		db := o.fresh()
		o.run(restore + `; rm "$DIR/restore.json"`)
		o.env["ADDRESS"] = c.NextAddress()
		before := dump(t, db)
		main := o.start(o.step("Start the main"))
		o.await(`cat `+main.Log, "quarantine")
		o.run(`sed 's/"counter":0/"counter":99/' "$DIR/roster.json" > "$DIR.roster"; mv "$DIR.roster" "$DIR/roster.json"`)
		o.await(`cat `+main.Log, "fenced out")
		assert.Equal(t, before, dump(t, db))
	})

	t.Run("a restored main takes no database but its own", func(t *testing.T) {
		o := operator{t, o.env}
		o.fresh()
		o.run(restore)
		o.follow("Activate")
		o.env["ADDRESS"] = c.NextAddress()
		for _, try := range [][2]string{{c.DatabaseURL, "set up separately"}, {postgrestest.URL(t), "it is empty"}, {o.env["REGENT_DATABASE_URL"], "leading"}} {
			o.env["REGENT_DATABASE_URL"] = try[0]
			main := o.start(o.step("Start the main"))
			o.await(`cat `+main.Log, try[1])
			main.Stop()
		}
		assert.Equal(t, 1, c.Count(`SELECT generation FROM authority`))
	})

	t.Run("only a good backup prunes, and only scheduled ones of its generation", func(t *testing.T) {
		o := operator{t, o.env}
		c.Tamper(`INSERT INTO backups (id, target, generation, scheduled, state, taken_at, finished_at)
			SELECT name, target, coalesce(other, generation), true, 'good', taken_at - back, finished_at FROM backups,
				(VALUES ('newest', NULL, interval '1 day'), ('older', NULL, '2 days'), ('foreign', 'other', '3 days')) v (name, other, back)`)
		o.run(`cd "$TARGET"; touch newest.age older.age foreign.age; regent backup schedule --to "$TARGET" --keep-hourly 0 --keep-daily 0 --keep-monthly 0`)
		targets := o.run(`regent backup targets`)
		o.refused(`ln -s "$KIT" "$TARGET.file"; regent backup create --to "$TARGET.file"`, "not a directory")
		o.item("backup.failed")
		assert.Contains(t, o.run(`regent backup forget "$TARGET.file"; regent backup targets; ls "$TARGET"`), targets)
		require.FileExists(t, filepath.Join(o.env["TARGET"], "older.age"))
		o.run(`regent backup create --to "$TARGET"`)
		o.await(`test -e "$TARGET/older.age" || echo pruned`, "pruned")
		o.run(`cd "$TARGET"; ls newest.age foreign.age "$ID.age"`)
	})

	t.Run("second factors stay replaced, even if the target was forgotten meanwhile", func(t *testing.T) {
		o := operator{t, o.env}
		o.run(`regent backup forget "$TARGET"`)
		seed := signin.NewSeed()
		require.NoError(t, c.ClientWith(ann.Token).Do(t.Context(), http.MethodPut, client.Path("account", "authenticator"),
			signin.Authenticator{Seed: seed, Code: regenttest.Code(t, seed)}, &api.None{}))
		_, err := client.Post[signin.RecoveryCodes](t.Context(), c.ClientWith(bea.Token), client.Path("account", "recovery-codes"), api.None{})
		require.NoError(t, err)
		o.run(`regent backup schedule --to "$TARGET" --every 0`)
		regenttest.Await(t, "the record is sent", func() bool { return c.Count(`SELECT count(*) FROM revocations WHERE unsent <> '{}'`) == 0 })
		db := o.fresh()
		o.run(restore)
		assert.Equal(t, []string{"bea"}, postgrestest.Value[[]string](t, db, `SELECT ARRAY(SELECT name FROM people WHERE totp_seed IS NOT NULL)`))
		assert.Empty(t, dump(t, db)["recovery_codes"])
	})

	t.Run("the leader schedules backups to S3", func(t *testing.T) {
		o := operator{t, o.env}
		buckets := s3mem.New()
		require.NoError(t, buckets.CreateBucket("acme"))
		server := httptest.NewServer(gofakes3.New(buckets).Server())
		defer server.Close()
		o.env["TARGET"] = "s3://acme/regent?endpoint=" + server.URL
		o.refused(`regent backup schedule --to "$TARGET"`, "REGENT_S3_ACCESS_KEY")
		o.env["REGENT_S3_ACCESS_KEY"], o.env["REGENT_S3_SECRET_KEY"] = "access", "secret"
		o.run(`regent backup schedule --to "$TARGET"`)
		regenttest.Await(t, "a backup is good", func() bool {
			return c.Count(`SELECT count(*) FROM backups WHERE target LIKE 's3:%' AND state = 'good' AND scheduled`) == 1
		})
		o.env["ID"] = strings.Fields(lastLine(o.run(`regent backup list --from "$TARGET"`)))[0]
		o.fresh()
		o.follow("Restore")
		o.follow("Activate")
	})
}

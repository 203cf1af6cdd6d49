package restore_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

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
	awaitS3 := startS3(t)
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

	t.Run("a failure is an alert, and so is the age that it does not refresh", func(t *testing.T) {
		o := operator{t, o.env}
		open := func() []string {
			return postgrestest.Value[[]string](t, c.DB, `SELECT ARRAY(SELECT kind FROM inbox WHERE state = 'open' AND subject = $1 ORDER BY kind)`, o.env["TARGET"])
		}
		require.Empty(t, open())
		o.run(`regent backup create --to "$TARGET"; mv "$TARGET" "$TARGET.away"; ln -sT "$KIT" "$TARGET"`)
		c.Tamper(`UPDATE backups SET taken_at = taken_at - interval '37 hours'; UPDATE backup_targets SET every_seconds = 24 * 3600`)
		o.item("backup.failed") // by the timetable
		c.Mains[0].Kill()       // a new term looks at once
		c.Heal()
		regenttest.Await(t, "all three alerts are up", func() bool { return slices.Equal(open(), []string{"backup.failed", "backup.record", "backup.stale"}) })
		o.run(`rm "$TARGET"; mv "$TARGET.away" "$TARGET"; regent backup create --to "$TARGET"`)
		assert.Subset(t, []string{"backup.record"}, open())
	})

	t.Run("a failure is on record even if its words are not UTF-8", func(t *testing.T) {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "Acc\xe8s refus\xe9 par le proxy", http.StatusBadRequest)
		}))
		defer proxy.Close()
		o, target := operator{t, o.env}, "'s3://bucket/regent?endpoint="+proxy.URL+"'"
		o.refused(`REGENT_S3_ACCESS_KEY=key REGENT_S3_SECRET_KEY=secret regent backup create --to `+target, "par le proxy")
		o.run(`regent backup forget ` + target)
	})

	t.Run("S3", func(t *testing.T) { operator{t, o.env}.useS3(c, awaitS3(t)) })

	regenttest.Await(t, "the record's alert is over", func() bool {
		return c.Count(`SELECT count(*) FROM inbox WHERE state = 'open' AND kind LIKE 'backup.%'`) == 0
	})
}

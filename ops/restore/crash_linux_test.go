package restore_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/backup"
	"github.com/regent/regent/ops/backup/archive"
	"github.com/regent/regent/ops/backup/target"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/ops/restore"
)

// Each sweep runs a command again and again, and kills it before the first durable
// call that finds its files and rows in a new state, until there is none.
func TestACrashAtEachDurableStep(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	o := operate(t, c)
	o.run(`regent backup kit --out "$KIT"; regent backup schedule --to "$TARGET" --every 0 --keep-hourly 0 --keep-daily 0 --keep-monthly 0`)
	c.Mains[0].Stop()

	require.True(t, t.Run("capture and prune", func(t *testing.T) { o.env["ID"] = string(leader{operator{t, o.env}, c}.sweep()) }))
	cleared := map[string]bool{} // both kinds of restore clear a folder in the same way
	t.Run("restore and activate", func(t *testing.T) {
		o := operator{t, o.env}
		db := o.sweepRestore(cleared, o.step("Restore"))
		o.sweepActivate(db)
	})
	t.Run("prepare a replacement", func(t *testing.T) {
		o := operator{t, o.env}
		db := o.sweepRestore(cleared, strings.TrimSpace(o.step("Restore"))+" --prepare-replacement")
		o.follow("Activate")
		assert.Empty(t, dump(t, db)["tokens"])
		o.refused(`cmp "$DIR/ca.pem" `+c.CAFile()+` >&2`, "differ")
		o.lead()
	})
}

// leader takes backups with a main whose calls are held.
type leader struct {
	operator
	c *regenttest.Cluster
}

// start runs the main, as after a crash that followed the request for a backup.
func (l leader) start() (*stepper, archive.ID) {
	id, m := archive.NewID(time.Now()), l.c.Mains[0]
	l.c.Tamper(fmt.Sprintf(`INSERT INTO backups (id, target, generation, scheduled) SELECT '%s', address, generation_id, true FROM backup_targets, authority`, id))
	return startStepper(l.t, m.Argv, append(m.Env, "GORACE=atexit_sleep_ms=0"), unix.SYS_FSYNC, unix.SYS_RENAMEAT, unix.SYS_UNLINKAT), id
}

// state is a backup's row and files, as in "running .age .json.partial".
func (l leader) state(id archive.ID) string {
	state := postgrestest.Value[string](l.t, l.c.DB, `SELECT coalesce(max(state), 'gone') FROM backups WHERE id = $1`, id)
	var files []string
	for _, name := range listing(l.env["TARGET"]) {
		if _, kind, ours := strings.Cut(name, string(id)); ours {
			files = append(files, kind)
		}
	}
	return strings.Join(append([]string{state}, slices.Sorted(slices.Values(files))...), " ")
}

func (l leader) good() []archive.ID {
	return postgrestest.Value[[]archive.ID](l.t, l.c.DB, `SELECT ARRAY(SELECT id FROM backups WHERE state = 'good' ORDER BY taken_at DESC)`)
}

// checkWhole fails if a backup that the target or the cluster offers lacks a part.
func (l leader) checkWhole() {
	from := restore.Source{Address: target.Address(l.env["TARGET"])}
	listed, err := restore.List(l.t.Context(), from, nil)
	require.NoError(l.t, err)
	files, err := from.Address.Open(from.Credentials)
	require.NoError(l.t, err)
	var whole []archive.ID
	for _, b := range listed {
		require.NoError(l.t, target.Read(l.t.Context(), files, b.ID.DataName(), b.Check))
		whole = append(whole, b.ID)
	}
	good := l.good()
	require.NotEmpty(l.t, good)
	require.Subset(l.t, whole, good)
}

// take takes a backup, again if an election interrupts it. With full, the disk
// has no room for the manifest.
func (l leader) take(full bool) archive.ID {
	for {
		main, id := l.start()
		for held := range main.steps(func() bool { return l.c.Count(`SELECT count(finished_at) FROM backups WHERE id = $1`, id) > 0 }) {
			if full && strings.Contains(held.file, id.ManifestName()) {
				held.fails = unix.ENOSPC
			}
		}
		if main.crash(); !l.interrupted(id) {
			return id
		}
	}
}

func (l leader) interrupted(id archive.ID) bool {
	return strings.HasPrefix(l.state(id), backup.Interrupted)
}

// sweep returns the one backup that is left.
func (l leader) sweep() archive.ID {
	first, id := l.take(false), l.take(true)
	assert.Equal(l.t, []string{"good .age .json", "failed"}, []string{l.state(first), l.state(id)}, "after a disk that filled at the very end")

	seen := map[string]bool{}
	for crashed := true; crashed; {
		old := l.good()[0]
		var main *stepper
		main, id = l.start()
		crashed = main.crashAtNew(seen, func(*step) string {
			state := l.state(id) + ", " + l.state(old)
			if state == "good .age .json, expired .age" && seen[state] { // no call follows this one, so the test makes it
				require.NoError(l.t, os.RemoveAll(filepath.Join(l.env["TARGET"], old.DataName())))
				return "good .age .json, expired"
			} else if !strings.Contains(state, "running .") && !strings.Contains(state, "expired .") {
				seen[state] = true // at some other worker's call
			}
			return state
		}, func() bool {
			return l.state(old) == "gone" && len(backupFiles(l.env["TARGET"])) == 2 || l.interrupted(id)
		}) || l.interrupted(id)
		main.crash()
		l.checkWhole()
	}
	assert.Subset(l.t, slices.Collect(maps.Keys(seen)), []string{
		"running .age.partial, good .age .json", "running .age, good .age .json",
		"running .age .json.partial, good .age .json", "running .age .json, good .age .json",
		"good .age .json, expired .age .json", "good .age .json, expired .age", "good .age .json, expired",
	})
	require.Equal(l.t, []archive.ID{id}, l.good())
	return id
}

var random = regexp.MustCompile(`(\.partial)-\w+$|(\.json|\.pem)\d+$`)

// listing leaves out the random part of a temporary file's name.
func listing(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // it may not exist yet
	for _, entry := range entries {
		names = append(names, random.ReplaceAllString(entry.Name(), "$1$2"))
	}
	return slices.Compact(names)
}

func backupFiles(dir string) []string {
	return slices.DeleteFunc(listing(dir), func(name string) bool { return strings.Contains(name, "generation-") })
}

func (o operator) stepThrough(command string) *stepper {
	return startStepper(o.t, []string{"sh", "-c", "exec " + command}, o.environment(), unix.SYS_FDATASYNC, unix.SYS_RENAMEAT, unix.SYS_UNLINKAT)
}

// sweepRestore ends with a restore that was killed just after its commit.
func (o operator) sweepRestore(cleared map[string]bool, command string) *pgx.Conn {
	db, seen := o.fresh(), maps.Clone(cleared)
	committed := func() bool { return postgrestest.Value[bool](o.t, db, `SELECT to_regclass('authority') IS NOT NULL`) }
	errAsked, crashes := errors.New("asked to confirm"), 0
	for ; !committed(); crashes++ {
		last, renamed := "", false
		run := o.stepThrough(command)
		require.True(o.t, run.crashAtNew(seen, func(held *step) string {
			last = fmt.Sprint(held.call, listing(o.env["DIR"]), committed())
			switch {
			case held.call == unix.SYS_RENAMEAT:
				renamed = true
			case held.call == unix.SYS_UNLINKAT:
				cleared[last] = true
			case !renamed:
				last = "opening the Raft store"
			}
			return last
		}, never), "after %d crashes: %s", crashes, run.output())
		_, _, err := restore.Activate(o.t.Context(), restore.Activation{DataDir: o.env["DIR"], Confirm: func(restore.Plan) error { return errAsked }})
		require.Equal(o.t, committed(), errors.Is(err, errAsked), "only a whole restore can be activated: %v", err)
		require.True(o.t, !cluster.Joined(o.env["DIR"]) || restore.Quarantined(o.env["DIR"]), "no main starts from %s", last)
	}
	assert.GreaterOrEqual(o.t, crashes, 8)
	o.refused(command, "try `regent activate`")
	return db
}

func (o operator) sweepActivate(db *pgx.Conn) {
	const stored = `SELECT generation || ' ' || generation_id FROM authority`
	seen, generations := map[string]bool{}, map[string]bool{}
	for {
		run := o.stepThrough(`regent activate --yes --data-dir "$DIR"`)
		before := len(listing(o.env["TARGET"]))
		crashed := run.crashAtNew(seen, func(held *step) string {
			generation := postgrestest.Value[string](o.t, db, stored)
			generations[generation] = true
			inDatabase, inFolder := !strings.HasSuffix(generation, "quarantine"), !restore.Quarantined(o.env["DIR"])
			require.True(o.t, inDatabase || !inFolder)
			return fmt.Sprint(held.call, len(listing(o.env["TARGET"])) > before, inDatabase, inFolder)
		}, never)
		if !crashed {
			require.Zero(o.t, run.cmd.ProcessState.ExitCode(), run.output())
			break
		}
	}
	assert.GreaterOrEqual(o.t, len(seen), 4)
	assert.Len(o.t, generations, 2, "the quarantine's, and one other")
	assert.NoFileExists(o.t, filepath.Join(o.env["DIR"], "restore.json"))
	assert.Equal(o.t, 1, postgrestest.Value[int](o.t, db, `SELECT count(*) FROM audit WHERE action = 'backup.activate'`))
	o.lead()
}

// lead starts the restored main, and waits until it leads.
func (o operator) lead() {
	o.env["ADDRESS"] = regenttest.Loopback(regenttest.Ports(o.t))
	main := o.start(o.step("Start the main"))
	regenttest.Await(o.t, "the restored main leads", func() bool {
		log, _ := os.ReadFile(main.Log)
		return strings.Contains(string(log), "msg=leading")
	})
}

func TestAMountThatHangsKeepsNoMainFromLeading(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 2})
	o, a := operate(t, c), c.Mains[0]
	o.run(`regent backup kit --out "$KIT"`)
	a.Kill()
	restarted := c.Count(`SELECT max(id) FROM audit`)
	main := startStepper(t, a.Argv, append(a.Env, "GORACE=atexit_sleep_ms=0"), unix.SYS_FSYNC)
	hung := map[string]bool{}
	// until repeats a request beside the steps, which must go on for it to be answered.
	until := func(done func() bool, method, path string, body any) {
		var asking sync.WaitGroup
		defer asking.Wait()
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		asking.Go(func() {
			for again := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-again {
				_ = c.Client.Do(ctx, method, path, body, nil)
			}
		})
		for held := range main.steps(done) {
			if held.hangs = strings.HasPrefix(held.file, o.env["TARGET"]); held.hangs {
				hung[filepath.Ext(random.ReplaceAllString(held.file, ""))] = true
			}
		}
	}
	handTo := func(name string) {
		const leads = `SELECT count(*) FROM audit WHERE id = (SELECT max(id) FROM audit WHERE action = 'cluster.lead') AND subject = $1 AND id > $2`
		until(func() bool { return c.Count(leads, name, restarted) > 0 }, http.MethodPost, client.Path("cluster", "handover"), map[string]string{"to": name})
	}
	handTo("a")
	until(func() bool { return hung[".age"] && hung[".json"] }, // a capture, and the record
		http.MethodPut, client.Path("backup-targets"), backup.Timetable{Destination: backup.Destination{To: o.env["TARGET"]}, EverySeconds: new(1)})
	handTo("b")
	handTo("a")
	require.False(t, main.ended(), main.output())
}

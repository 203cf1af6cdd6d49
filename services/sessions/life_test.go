package sessions_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/broker/runner"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/sessions"
)

func TestLifeOfSessions(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1, Brokers: 1})
	// These two take seconds, so the others go on meanwhile.
	retried := run(t, c, sessions.New{Restart: sessions.OnFailure}, `echo $REGENT_ATTEMPT | tee -a runs; [ $REGENT_ATTEMPT = 3 ]`)
	limited := run(t, c, sessions.New{Restart: sessions.Always, TimeLimitSeconds: 1}, `exec sleep 600`)

	stopEndsTheTree(t, c)
	leftoversEnd(t, c)
	outputIsDrained(t, c)
	restartsAreBounded(t, c)

	require.Equal(t, "1\n2\n3", c.MustRegent("session", "output", "--follow", retried.id), "one log spans the attempts")
	s := retried.await("exited")
	require.Equal(t, []string{"1", "2", "3"}, retried.words("runs"))
	require.Equal(t, 3, s.Attempt)
	require.GreaterOrEqual(t, s.EndedAt.Sub(*s.StartedAt), 3*time.Second, "it backed off for 1 s, then 2 s")
	require.Equal(t, 3, retried.audited("session.exited"))

	s = limited.await("exited")
	require.Equal(t, []any{1, int32(143), "it reached its time limit"}, []any{s.Attempt, *s.ExitCode, s.Error})

	archiving(t, c)
	idleCostsNothing(t, c)
	damageCostsOneSession(t, c)
	revocationAndPruning(t, c)
}

func stopEndsTheTree(t *testing.T, c *regenttest.Cluster) {
	s := run(t, c, sessions.New{Restart: sessions.Always, GraceSeconds: new(3600)}, `
		(setsid sh -c 'trap "echo asked >polite; exit" TERM; trap "" HUP; echo $$ >>pids; while :; do sleep 0.02; done' &)
		(setsid env -i sh -c 'trap "" TERM HUP; echo $$ >>pids; exec sleep 600' &)
		echo $$ >>pids; exec sleep 600`)
	s.pids(3)
	s.await("running")
	c.MustRegent("session", "stop", s.id)
	regenttest.Await(t, "a daemon is asked first", func() bool { return len(s.words("polite")) == 1 })
	require.EqualValues(t, "running", s.session().State, "one process is within its grace period")

	c.MustRegent("session", "stop", "--grace", "0", s.id)
	ended := s.await("exited")
	require.Equal(t, []any{1, int32(143)}, []any{ended.Attempt, *ended.ExitCode})
	s.wantNoneLeft(3)
}

func leftoversEnd(t *testing.T, c *regenttest.Cluster) {
	s := run(t, c, sessions.New{}, `setsid sh -c 'echo $$ >pids; exec sleep 600' & until [ -s pids ]; do sleep 0.01; done; exit 3`)
	require.EqualValues(t, 3, *s.await("exited").ExitCode)
	s.wantNoneLeft(1)
}

// outputIsDrained freezes tmux, so that a command ends with output still in its terminal.
func outputIsDrained(t *testing.T, c *regenttest.Cluster) {
	s := run(t, c, sessions.New{}, `echo $$ >pids; `+untilReleased+`while printf '%0200d\n' $((i += 1)); do echo $i >>printed; done`)
	s.await("running")
	pid, server := s.pids(1)[0], tmuxServer(t, c)
	require.NoError(t, syscall.Kill(server, syscall.SIGSTOP))
	s.release()
	regenttest.Await(t, "the command is held up", func() bool {
		before := len(s.words("printed"))
		awaitMarks(t, c, 1)
		return before > 0 && len(s.words("printed")) == before
	})
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	awaitMarks(t, c, 1)
	require.NoError(t, syscall.Kill(server, syscall.SIGCONT))
	s.await("exited")
	require.Contains(t, c.MustRegent("session", "output", s.id), fmt.Sprintf("%0200d", len(s.words("printed"))), "the last line is stored")

	s = run(t, c, sessions.New{}, `seq 50000`)
	s.await("exited")
	lines := strings.Split(c.MustRegent("session", "output", s.id), "\n")
	require.Equal(t, []any{50000, "50000"}, []any{len(lines), lines[len(lines)-1]})
}

func restartsAreBounded(t *testing.T, c *regenttest.Cluster) {
	result := c.Regent("run", "--restart", "Always", "--max-restarts", "1", "--", "sh", "-c", `echo run $REGENT_ATTEMPT; exit $((REGENT_ATTEMPT - 1))`)
	require.Equal(t, regenttest.Result{Code: 1, Stdout: "run 1\nrun 2\n"}, result)

	s := run(t, c, sessions.New{Restart: sessions.OnFailure}, `exit 9`)
	regenttest.Await(t, "it backs off", func() bool { return s.session().RestartAt != nil })
	c.MustRegent("session", "stop", "--grace", "0", s.id)
	require.Nil(t, s.await("exited").RestartAt)
}

func archiving(t *testing.T, c *regenttest.Cluster) {
	s := run(t, c, sessions.New{}, untilReleased)
	require.Contains(t, c.Regent("session", "archive", s.id).Stderr, "stop it first")
	s.release()
	s.await("exited")
	c.MustRegent("session", "archive", s.id)
	require.NotContains(t, listed(c, ""), s.id)
	require.Equal(t, []string{s.id}, listed(c, "archived=true"))
	require.Contains(t, c.Regent("session", "output", s.id).Stderr, "is archived")
	regenttest.Await(t, "its files are gone", func() bool { return c.Count(`SELECT count(*) FROM sessions WHERE forgotten`) == 1 })
	require.NoDirExists(t, filepath.Join(c.Brokers[0].Dir, "sessions", s.id))
	require.FileExists(t, filepath.Join(s.dir, "released"), "its own folder is never touched")
}

// idleCostsNothing locks the tables, so that any query of them stays in sight.
func idleCostsNothing(t *testing.T, c *regenttest.Cluster) {
	run(t, c, sessions.New{Restart: sessions.Always, TimeLimitSeconds: 600}, `exec sleep 600`).await("running")
	run(t, c, sessions.New{}, `while :; do echo busy; sleep 0.05; done`).await("running")
	awaitMarks(t, c, 1)
	locker := postgrestest.Connect(t, c.DatabaseURL)
	_, err := locker.Exec(t.Context(), `BEGIN; LOCK sessions, spools`)
	require.NoError(t, err)
	awaitMarks(t, c, 4)
	// The sweeps' queries are for the whole cluster, and come twice a minute.
	require.Empty(t, postgrestest.Value[[]string](t, c.DB, `SELECT array_agg(query) FROM pg_stat_activity
		WHERE datname = current_database() AND wait_event = 'relation' AND query !~ '^SELECT (DISTINCT machine_id|min\(restart_at\))|agent_messages|FROM inbox WHERE kind'`))
	require.NoError(t, locker.Close(t.Context()))
}

func damageCostsOneSession(t *testing.T, c *regenttest.Cluster) {
	altered := run(t, c, sessions.New{Env: map[string]string{"A": "b"}, Restart: sessions.Always, MaxRestarts: 1}, untilReleased)
	altered.await("running")
	c.Tamper(`UPDATE sessions SET env = substr(env, 1, length(env) - 1) WHERE id = '` + altered.id + `'`)
	altered.release()

	// The broker cannot carry out the order to restart this one.
	stuck := run(t, c, sessions.New{Restart: sessions.Always}, untilReleased)
	stuck.await("running")
	lock := postgrestest.Connect(t, c.DatabaseURL)
	_, err := lock.Exec(t.Context(), `BEGIN; SELECT FROM sessions WHERE id = '`+stuck.id+`' FOR UPDATE`)
	require.NoError(t, err)
	stuck.release()
	folder := filepath.Join(c.Brokers[0].Dir, "sessions", stuck.id)
	regenttest.Await(t, "its end waits to be recorded", func() bool {
		status, _ := runner.Folder(folder).Status()
		return status.State.Final() && c.Count(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'`) > 0
	})
	require.NoError(t, os.WriteFile(filepath.Join(folder, "status.json"), []byte("damaged"), 0o600))
	require.NoError(t, lock.Close(t.Context()))
	regenttest.Await(t, "the order fails", func() bool {
		log, _ := os.ReadFile(c.Mains[0].Log)
		return strings.Contains(string(log), "is damaged")
	})
	require.EqualValues(t, 5, *run(t, c, sessions.New{}, `exit 5`).await("exited").ExitCode)
	require.Contains(t, altered.await("failed").Error, "environment does not open")

	require.NoError(t, os.Remove(filepath.Join(folder, "status.json")))
	regenttest.Await(t, "once mended, it goes on", func() bool { return stuck.session().Attempt > 2 })
	c.MustRegent("session", "stop", stuck.id)
}

func revocationAndPruning(t *testing.T, c *regenttest.Cluster) {
	s, recent := run(t, c, sessions.New{Restart: sessions.Always}, `exec sleep 600`), run(t, c, sessions.New{}, `true`)
	s.await("running")
	recent.await("exited")
	c.MustRegent("machine", "revoke", "m1")
	s.await("unknown")
	c.MustRegent("session", "stop", s.id)
	require.Contains(t, s.await("lost").Error, "may still be running")

	c.MustRegent("session", "archive", s.id)
	c.Tamper(`UPDATE sessions SET archived_at = archived_at - interval '91 days' WHERE archived_at IS NOT NULL`)
	c.MustRegent("session", "archive", recent.id)
	unarchived := listed(c, "")
	c.Mains[0].Kill()
	c.Heal()
	regenttest.Await(t, "a new term prunes the old ones", func() bool { return len(listed(c, "archived=true")) < 3 })
	require.Equal(t, []string{recent.id}, listed(c, "archived=true"))
	require.Equal(t, unarchived, listed(c, ""))
}

// awaitMarks waits while the leader raises its mark, as it does twice a second.
func awaitMarks(t *testing.T, c *regenttest.Cluster, n int) {
	want := c.Count(`SELECT mark FROM authority`) + n
	regenttest.Await(t, "the leader has gone on", func() bool { return c.Count(`SELECT mark FROM authority`) >= want })
}

func tmux(t *testing.T, c *regenttest.Cluster, args ...string) (pids []int) {
	out, err := exec.Command("tmux", append([]string{"-S", filepath.Join(c.Brokers[0].Dir, "tmux.sock")}, args...)...).Output()
	require.NoError(t, err)
	for word := range strings.FieldsSeq(string(out)) {
		pid, err := strconv.Atoi(word)
		require.NoError(t, err)
		pids = append(pids, pid)
	}
	return pids
}

func tmuxServer(t *testing.T, c *regenttest.Cluster) int {
	return tmux(t, c, "display-message", "-p", "#{pid}")[0]
}

func TestFailoverAndReboot(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3, Brokers: 1})
	broker := c.Brokers[0]
	const counted = `echo $$ >>pids; ` + untilReleased + `exit 7`
	plain, kept := run(t, c, sessions.New{}, counted), run(t, c, sessions.New{Restart: sessions.OnFailure}, counted)
	plain.await("running")
	kept.await("running")

	// The leader dies with one launch sent and unanswered, and one end unheard.
	ending := run(t, c, sessions.New{}, counted)
	ending.await("running")
	c.AwaitLinks()
	broker.Pause()
	sent := run(t, c, sessions.New{}, counted)
	old := c.Leader()
	old.Kill()
	ending.release()
	sent.release()
	broker.Resume()
	c.AwaitNewLeader(old)
	for _, s := range []script{ending, sent} {
		require.EqualValues(t, 7, *s.await("exited").ExitCode)
		require.Len(t, s.pids(1), 1)
		require.Equal(t, 1, s.audited("session.exited"))
	}

	// The power goes: no process gets to write anything down.
	broker.Kill()
	server := tmuxServer(t, c)
	runners := tmux(t, c, "list-panes", "-a", "-F", "#{pane_pid}")
	for _, pid := range append(runners, server) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // the spare ends by itself
	}
	require.NoError(t, os.Remove(filepath.Join(broker.Dir, "tmux.sock")))
	for _, m := range c.Mains {
		regenttest.Await(t, "no main knows what became of it", func() bool {
			return m == old || strings.Contains(c.Send(m, regenttest.Request{Path: client.Path("sessions", plain.id), Token: c.Token}).Body, `"unknown"`)
		})
	}
	require.Equal(t, 1, kept.await("unknown").Attempt, "silence restarts nothing")
	regenttest.Await(t, "the list agrees", func() bool { return len(listed(c, "state=unknown")) == 2 && len(listed(c, "state=running")) == 0 })

	waiting, withdrawn := run(t, c, sessions.New{}, `echo $$ >>pids`), run(t, c, sessions.New{}, `echo $$ >>pids`)
	require.EqualValues(t, "pending", waiting.session().State)
	require.Contains(t, c.MustRegent("session", "stop", withdrawn.id), "cancelled")

	require.NoError(t, broker.Start())
	require.Nil(t, plain.await("lost").ExitCode)
	kept.pids(2)
	require.Equal(t, 2, kept.await("running").Attempt)
	waiting.await("exited")
	require.Equal(t, []int{1, 2, 1, 0}, []int{len(plain.pids(1)), len(kept.pids(2)), len(waiting.pids(1)), len(withdrawn.pids(0))})
}

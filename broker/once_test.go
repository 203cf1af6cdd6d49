package broker_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/runner"
	"github.com/regent/regent/ops/regenttest"
)

func TestBrokerKeepsItsPromises(t *testing.T) {
	m := newStandIn(t)
	for _, story := range []struct {
		name string
		run  func(*testing.T, *standIn, job)
	}{
		{"the reply is lost", lostReply},
		{"killed before it reads the launch", killedUnread},
		{"killed before a runner has the job", killedBeforeRunner},
		{"killed before the claim", killedBeforeClaim},
		{"two runners race for the claim", racedClaim},
		{"its process group is ended while the command runs", unitRestart},
		{"the command ends while it is away", endsWhileAway},
		{"killed before the end is committed", killedBeforeCommit},
		{"the spare runner dies", deadSpare},
		{"its folder cannot be read for a while", unreadable},
		{"a stop overtakes the launch", stopFirst},
		{"attempts", attempts},
		{"the leader's record is behind", recordBehind},
		{"the leader's record is ahead", recordAhead},
		{"a session's ID is a prefix of another's", prefixes},
		{"stale leaders", staleLeaders},
	} {
		require.True(t, t.Run(story.name, func(t *testing.T) {
			m.t = t
			story.run(t, m, m.newJob())
		}))
	}
}

func lostReply(_ *testing.T, m *standIn, j job) {
	j.send()
	j.awaitRun()
	m.conn.Close()
	m.awaitLink()
	j.wantOnce()
}

func killedUnread(_ *testing.T, m *standIn, j job) {
	m.broker.Pause()
	j.send()
	m.broker.Kill()
	m.startBroker()
	j.wantOnce()
}

func killedBeforeRunner(t *testing.T, m *standIn, j job) {
	spare := m.awaitSpare()
	require.NoError(t, syscall.Kill(spare, syscall.SIGKILL))
	server := m.serverPID()
	require.NoError(t, syscall.Kill(server, syscall.SIGSTOP)) // so no other runner can start
	j.send()
	regenttest.Await(t, "the launch has begun", func() bool { _, err := os.Stat(j.folder()); return err == nil })
	m.broker.Kill()
	require.NoError(t, syscall.Kill(server, syscall.SIGCONT))
	m.startBroker()
	j.wantOnce()
}

func killedBeforeClaim(t *testing.T, m *standIn, j job) {
	awaitClaimants, allow := holdClaim(t, j)
	j.send()
	awaitClaimants(1)
	m.broker.Kill()
	allow()
	j.awaitRun()
	m.startBroker()
	j.wantOnce()
}

func racedClaim(t *testing.T, m *standIn, j job) {
	awaitClaimants, allow := holdClaim(t, j)
	j.send()
	awaitClaimants(1)
	m.broker.Kill()
	m.startBroker()
	j.send()
	awaitClaimants(2)
	allow()
	j.wantOnce()
}

// holdClaim takes the lock that a runner needs to claim the job.
func holdClaim(t *testing.T, j job) (awaitClaimants func(int), allow func()) {
	require.NoError(t, os.MkdirAll(j.folder(), 0o700))
	dir, err := os.Open(j.folder())
	require.NoError(t, err)
	require.NoError(t, syscall.Flock(int(dir.Fd()), syscall.LOCK_SH)) // stops only a claim that wants it alone
	return func(n int) {
		regenttest.Await(t, "runners wait to claim it", func() bool {
			waiting := 0
			for pid := range strings.FieldsSeq(j.m.tmux("list-panes", "-a", "-F", "#{pane_pid}")) {
				files, _ := filepath.Glob("/proc/" + pid + "/fd/*")
				if slices.ContainsFunc(files, func(file string) bool { to, _ := os.Readlink(file); return to == j.folder() }) {
					waiting++
				}
			}
			return waiting == n
		})
	}, func() { require.NoError(t, dir.Close()) }
}

func unitRestart(t *testing.T, m *standIn, j job) {
	j.launch()
	j.awaitRun()
	server := m.serverPID()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		require.NoError(t, syscall.Kill(-m.broker.PID(), signal))
		<-m.broker.Exited()
		m.startBroker()
	}
	require.Equal(t, server, m.serverPID())
	j.wantOnce()
}

func endsWhileAway(_ *testing.T, m *standIn, j job) {
	j.launch()
	m.broker.Kill()
	j.release()
	regenttest.Await(m.t, "the command has ended", func() bool {
		status, _ := runner.Folder(j.folder()).Status()
		return status.State.Final()
	})
	m.startBroker()
	j.wantOnce()
}

func killedBeforeCommit(_ *testing.T, m *standIn, j job) {
	j.launch()
	j.release()
	m.hear(j.ID, false)
	m.broker.Kill()
	m.startBroker()
	j.wantOnce()
}

func deadSpare(t *testing.T, m *standIn, j job) {
	require.NoError(t, syscall.Kill(m.awaitSpare(), syscall.SIGKILL))
	j.wantOnce()
}

func unreadable(t *testing.T, m *standIn, j job) {
	status := filepath.Join(j.folder(), "status.json")
	require.NoError(t, os.MkdirAll(status, 0o700))
	require.Error(t, j.launchAs(m.authority))
	m.newJob().wantOnce() // by when a watch on it would have complained
	log, err := os.ReadFile(m.broker.Log)
	require.NoError(t, err)
	require.NotContains(t, string(log), j.ID, "what never started is not watched, or it would be taken for lost")
	require.NoError(t, os.Remove(status))
	j.wantOnce()
}

func stopFirst(t *testing.T, m *standIn, j job) {
	_, err := link.Stop.Call(m.ctx(), m.conn, m.authority, link.StopRequest{ID: j.ID, Attempt: 1})
	require.NoError(t, err)
	j.launch()
	require.Equal(t, link.Cancelled, m.hear(j.ID, true)[0].State)
	require.Zero(t, j.runs())
}

func attempts(t *testing.T, m *standIn, first job) {
	first.wantOnce()
	second := first
	second.Attempt = 2
	second.launch()
	for heard := 0; heard != 2; {
		statuses := m.hear(first.ID, true)
		heard = statuses[len(statuses)-1].Attempt
	}

	require.NoError(t, os.WriteFile(filepath.Join(first.folder(), "worktree.json"), nil, 0o600))
	for range 2 { // the first answer may be lost
		forgotten, err := link.Forget.Call(m.ctx(), m.conn, m.authority, first.ID)
		require.NoError(t, err)
		require.Contains(t, forgotten.Kept, "is damaged")
	}
	require.NoDirExists(t, first.folder())
	first.launch()
	second.launch()
	require.NoDirExists(t, first.folder(), "the journal alone stops a repeat")
	require.Equal(t, 2, first.runs())
}

// recordBehind is a database that has lost an end which the spool no longer holds.
func recordBehind(t *testing.T, m *standIn, j job) {
	j.launch()
	j.release()
	m.hear(j.ID, true)
	statuses := m.hear(j.ID, true, link.Wanted{ID: j.ID, Attempt: 1, State: link.Running})
	require.Len(t, statuses, 1)
	require.Equal(t, new(int32(7)), statuses[0].ExitCode)
}

// recordAhead is a broker whose folder was put back to an older copy.
func recordAhead(t *testing.T, m *standIn, j job) {
	m.committed += 100
	statuses := m.hear(j.ID, true, link.Wanted{ID: j.ID, Attempt: 1, State: link.Running})
	require.Equal(t, link.Lost, statuses[0].State)
	j.launch()
	require.Zero(t, j.runs())
}

func prefixes(t *testing.T, m *standIn, long job) {
	short := m.newJob()
	short.ID = long.ID[:8]
	long.launch()
	short.wantOnce()
	_, err := link.Stop.Call(m.ctx(), m.conn, m.authority, link.StopRequest{ID: long.ID[:4], Attempt: 1})
	require.NoError(t, err)
	regenttest.Await(t, "tmux knows it by its ID", func() bool { return strings.Contains(m.tmux("list-sessions", "-F", "#S"), long.ID) })

	for _, id := range []string{"", "../x", "a;", "=a", "a:0", "$0"} {
		short.ID = id
		require.ErrorContains(t, short.launchAs(m.authority), "is not a session ID")
	}
	long.wantOnce()
}

func staleLeaders(t *testing.T, m *standIn, j job) {
	old := m.authority
	patience := m.ctx()
	deposed, err := link.Follow.Open(patience, m.conn, old, link.Following{Committed: m.committed})
	require.NoError(t, err)
	witness := m.newJob()
	witness.launch()
	require.NoError(t, deposed.Receive(&[]link.Event{}))
	witness.wantOnce()
	for err == nil { // what was sent before it was deposed
		err = deposed.Receive(&[]link.Event{})
	}
	require.NoError(t, patience.Err(), "a deposed leader's stream is cut")

	wantRefused := func() {
		for _, stale := range []link.Authority{
			old,
			{Generation: old.Generation - 1, GenerationID: old.GenerationID, Epoch: 1000},
			{Generation: old.Generation, GenerationID: "another", Epoch: 1000},
		} {
			_, stopErr := link.Stop.Call(m.ctx(), m.conn, stale, link.StopRequest{ID: j.ID, Attempt: 1})
			for _, err := range []error{j.launchAs(stale), stopErr} {
				refusal, ok := errors.AsType[*link.RemoteError](err)
				require.True(t, ok && refusal.Stale, fmt.Sprint(stale, err))
			}
		}
		require.NoDirExists(t, j.folder())
	}
	wantRefused()
	m.broker.Kill()
	m.startBroker()
	wantRefused()

	m.authority = link.Authority{Generation: old.Generation + 1, GenerationID: "restored"}
	j.wantOnce()
}

func (m *standIn) serverPID() int {
	pid, err := strconv.Atoi(strings.TrimSpace(m.tmux("display-message", "-p", "#{pid}")))
	require.NoError(m.t, err)
	return pid
}

// awaitSpare returns the process ID of the runner that the broker keeps waiting.
func (m *standIn) awaitSpare() (pid int) {
	regenttest.Await(m.t, "a spare runner waits", func() bool {
		sockets, _ := os.ReadFile("/proc/net/unix") // once engaged, it has its listener and one connection
		for pane := range strings.Lines(m.tmux("list-panes", "-a", "-F", "#S #{pane_pid}")) {
			var name string
			_, _ = fmt.Sscan(pane, &name, &pid)
			if _, err := os.Stat(filepath.Join(m.broker.Dir, "spares", name)); err == nil && strings.Count(string(sockets), name) == 2 {
				return true
			}
		}
		return false
	})
	return pid
}

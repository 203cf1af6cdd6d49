package soak

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
)

// machine is one of the recipe's three, on a loopback address of its own.
type machine struct {
	b             *testing.B
	address, dir  string
	env           []string
	etcd, patroni *rig.Process
}

// recipe returns the commands under a heading of the manual.
func recipe(b *testing.B, heading string) string {
	page, err := os.ReadFile("../../docs/database.md")
	require.NoError(b, err)
	_, section, _ := strings.Cut(string(page), "### "+heading+"\n")
	_, block, found := strings.Cut(section, "```sh\n")
	require.True(b, found, heading)
	commands, _, _ := strings.Cut(block, "```")
	return commands
}

// shell runs a script in the machine's folder, and never as root.
func (m *machine) shell(script string) []string {
	argv := slices.Concat([]string{"env", "-i", "-C", m.dir, "PATH=/usr/bin:/bin", "HOME=" + m.dir, "DIR=" + m.dir, "ME=" + m.address}, m.env, []string{"sh", "-ec", script})
	if os.Geteuid() == 0 {
		return append([]string{"setpriv", "--reuid", "postgres", "--regid", "postgres", "--init-groups", "--pdeathsig", "TERM"}, argv...)
	}
	return argv
}

func (m *machine) try(script string) regenttest.Result {
	argv := m.shell(script)
	return regenttest.Run(m.b, exec.CommandContext(m.b.Context(), argv[0], argv[1:]...))
}

func (m *machine) run(script string) string {
	result := m.try(script)
	require.Zero(m.b, result.Code, "%s\n%s", script, result.Stderr)
	return result.Stdout
}

func (m *machine) start() {
	require.NoError(m.b, m.etcd.Start())
	require.NoError(m.b, m.patroni.Start())
}

// freeze silences PostgreSQL, and returns what then ends it.
func (m *machine) freeze() (crash func()) {
	file, err := os.ReadFile(filepath.Join(m.dir, "data", "postmaster.pid"))
	require.NoError(m.b, err)
	pid, err := strconv.Atoi(strings.Fields(string(file))[0])
	require.NoError(m.b, err)
	frozen := postgrestest.FreezeFamily(m.b, pid)
	crash = func() {
		for _, p := range frozen {
			_ = p.SendSignal(syscall.SIGQUIT) // it may have ended
			_ = p.Resume()
		}
		frozen = nil
	}
	m.b.Cleanup(crash)
	return crash
}

func startMachines(b *testing.B) (machines []*machine) {
	root, err := os.MkdirTemp("", "regent-patroni-")
	require.NoError(b, err)
	b.Cleanup(func() { _ = os.RemoveAll(root) })
	require.NoError(b, os.Chmod(root, 0o777|os.ModeSticky))
	bin, err := filepath.Glob("/usr/lib/postgresql/*/bin")
	require.NoError(b, err)
	env := []string{"A=127.0.74.1", "B=127.0.74.2", "C=127.0.74.3", "NET=127.0.0.0/8", "BIN=" + slices.Max(bin),
		"SUPERUSER=" + api.NewID(), "REPLICATOR=" + api.NewID(), "PASSWORD=" + api.NewID(), "CERT=" + root + "/db.crt"}
	top := &machine{b: b, dir: root, env: env}
	top.run(recipe(b, "Make a certificate"))
	for i := range 3 {
		m := &machine{b: b, address: fmt.Sprint("127.0.74.", i+1), dir: fmt.Sprint(root, "/", i+1), env: env}
		top.run(fmt.Sprintf(`mkdir -m 700 %[1]s; cp -p db.crt db.key %[1]s`, m.dir))
		m.etcd = &rig.Process{Name: "etcd", Argv: m.shell(recipe(b, "Run etcd")), Log: m.dir + ".etcd.log"}
		m.patroni = &rig.Process{Name: "patroni", Argv: m.shell(recipe(b, "Run Patroni")), Log: m.dir + ".patroni.log"}
		machines = append(machines, m)
	}
	b.Cleanup(func() {
		for _, m := range machines {
			m.patroni.Stop()
		}
		for _, m := range machines {
			if m.etcd.Kill(); b.Failed() {
				log, _ := os.ReadFile(m.patroni.Log)
				fmt.Printf("Patroni at %s logged last:\n%s\n%v\n", m.address, log[max(0, len(log)-3000):], m.etcd.Failure())
			}
		}
	})
	for _, m := range machines {
		m.start()
	}
	return machines
}

// awaitWhole waits for a leader, a synchronous standby and another, and returns the first two.
func awaitWhole(b *testing.B, machines []*machine) (leader, standby int) {
	for began := time.Now(); ; time.Sleep(time.Second) {
		list := machines[0].try(`patronictl -c patroni.yml list -f tsv`)
		role := func(name string) int {
			return slices.IndexFunc(machines, func(m *machine) bool { return strings.Contains(list.Stdout, m.address+"\t"+name+"\trunning") })
		}
		if leader, standby = role("Leader"), role("Sync Standby"); min(leader, standby, role("Replica")) >= 0 {
			return leader, standby
		}
		require.Less(b, time.Since(began), 2*time.Minute, "Patroni's members: %+v", list)
	}
}

// BenchmarkPatroni follows the recipe for production, and loses the primary in
// each way under load. It times Regent from the new primary's first commit.
func BenchmarkPatroni(b *testing.B) {
	machines := startMachines(b)
	awaitWhole(b, machines)
	machines[0].run(recipe(b, "Make the database"))
	url := strings.TrimSpace(machines[0].run(recipe(b, "Point the mains at it") + `echo "$REGENT_DATABASE_URL"`))
	at := func(m *machine) string { return strings.Replace(url, "127.0.74.1,127.0.74.2,127.0.74.3", m.address, 1) }
	c := regenttest.Start(b, regenttest.Options{Mains: 3, Brokers: 1, DatabaseURL: url})
	session := c.AwaitSession(c.Launch("sleep", "3600").ID, "running").ID

	faults := []struct {
		name string
		harm func(primary, standby *machine) (mend func())
	}{
		{"a switchover", func(primary, standby *machine) func() {
			argv := primary.shell(`patronictl -c patroni.yml switchover --force --candidate ` + standby.address)
			switchover := exec.CommandContext(b.Context(), argv[0], argv[1:]...)
			require.NoError(b, switchover.Start())
			return func() { require.NoError(b, switchover.Wait()) }
		}},
		{"the primary and its Patroni crash", func(primary, _ *machine) func() {
			primary.patroni.Kill()
			primary.freeze()()
			return func() { require.NoError(b, primary.patroni.Start()) }
		}},
		{"the machine of the primary and the leader goes silent", func(primary, _ *machine) func() {
			main := c.Leader()
			primary.patroni.Kill()
			crash := primary.freeze()
			primary.etcd.Pause()
			main.Pause()
			return func() {
				crash()
				primary.etcd.Kill()
				main.Kill()
				primary.start()
			}
		}},
	}
	load := c.StartLoad(4)
	for _, fault := range slices.Repeat(faults, 3) {
		primary, standby := awaitWhole(b, machines)
		c.Heal()
		regenttest.Await(b, "status finds the database safe", func() bool {
			d := c.Status().Database
			return d.State == "ok" && d.Synchronous && d.Standbys == 2 && len(d.Warnings) == 0
		})
		load.AwaitWrites()
		began := time.Now()
		mend := fault.harm(machines[primary], machines[standby])
		promoted := postgrestest.AwaitCommit(b, at(machines[standby]))
		resumed := load.Resumed(promoted)
		fmt.Printf("%-55s Patroni took %5.1f s, and Regent %4.0f ms more\n", fault.name, promoted.Sub(began).Seconds(), resumed.Seconds()*1000)
		assert.Less(b, resumed, time.Second)
		mend()
	}
	primary, _ := awaitWhole(b, machines)
	acknowledged := load.Stop()
	stored := postgrestest.Value[int](b, postgrestest.Connect(b, at(machines[primary])), `SELECT count(*) FROM projects`)
	fmt.Printf("%d writes were acknowledged, and %d are stored; %d calls had to be made again\n", acknowledged, stored, load.GaveUp.Load())
	assert.Equal(b, acknowledged, stored)
	c.AwaitSession(session, "running")
}

package doctor_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func TestTheDoctorNamesEachTroubleAndItsFix(t *testing.T) {
	c := regenttest.Start(t, regenttest.Options{Mains: 2, Brokers: 1})
	doctor := func(env ...string) regenttest.Result {
		cmd := c.Command(t.Context(), "doctor")
		cmd.Env = append(cmd.Env, env...)
		return regenttest.Run(t, cmd)
	}
	// want waits for a report with lines that start so, and checks that each has a fix.
	want := func(code int, env []string, lines ...string) {
		t.Helper()
		var got regenttest.Result
		defer func() {
			if t.Failed() {
				t.Log(got.Stdout, got.Stderr)
			}
		}()
		regenttest.Await(t, "the doctor finds "+lines[0], func() bool {
			got = doctor(env...)
			return got.Code == code && strings.Contains(strings.Join(strings.Fields(got.Stdout), " "), lines[0])
		})
		for _, line := range lines {
			pattern := "(?m)^" + strings.ReplaceAll(line, " ", " +")
			if strings.HasPrefix(line, "warning") || strings.HasPrefix(line, "problem") {
				pattern += ".*\n +Fix: "
			}
			assert.Regexp(t, pattern, got.Stdout)
		}
	}

	want(0, []string{"REGENT_URL=", "PATH=", "HOME=" + t.TempDir(), "XDG_CONFIG_HOME="}, "skipped cluster", "warning prerequisites tmux")
	assert.Contains(t, c.Regent("doctor", "--listen", c.Mains[0].Listen).Stdout, "address already in use")
	want(1, []string{"REGENT_CA_FILE=", "HOME=" + t.TempDir()}, "problem quorum", " Fix: Set REGENT_CA_FILE")
	want(0, nil, "ok machines 1 online", "warning quorum with fewer", "ok ports", "ok clocks", "warning database .* no standby", "warning backups there is no recovery kit")
	want(0, []string{"REGENT_TOKEN=" + c.NewPerson("vic", api.Viewer).Token}, "skipped backups only an owner")

	c.MustRegent("backup", "kit", "--out", filepath.Join(t.TempDir(), "kit"))
	c.MustRegent("backup", "create", "--to", t.TempDir())
	want(0, nil, "ok backups")

	t.Log("with no quorum, no worker mends what is wrong")
	member := c.Members()[0]
	member.Kill()
	want(1, nil, "problem quorum no quorum", "problem ports main "+member.Name)
	c.Tamper(`UPDATE backups SET taken_at = now() - interval '3 days'`)
	c.Tamper(`UPDATE machines SET expires_at = now() + interval '2 days'`)
	c.Tamper(`INSERT INTO certificates VALUES ('old.example.test', NULL, NULL, now() - interval '1 day', '', 1, now(), 'rate limited')`)
	c.Tamper(`INSERT INTO dns_zones (name, provider, settings, revision, next_scan, last_error) VALUES ('example.test', 'rfc2136', '{}', '', now() + interval '1 day', 'refused')`)
	want(1, nil, "problem backups", "warning machines machine m1's certificate expires", "problem certificates .* expired .* rate limited", "problem providers zone example.test .* refused")

	_, err := c.DB.Exec(t.Context(), `ALTER TABLE authority RENAME TO gone`)
	require.NoError(t, err)
	want(1, nil, "problem database the database is", "skipped backups")
}

package monitor_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/monitor"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func promtool(t *testing.T, input string, args ...string) {
	cmd := exec.Command("promtool", args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	promtool(t, "", "test", "rules", "testdata/alerts_test.yml")
}

func TestMetricsAndProfiles(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1, Brokers: 1})
	scrape := func(token string) regenttest.Reply {
		return c.Send(c.Mains[0], regenttest.Request{Path: client.Path("metrics"), Token: token})
	}
	scraper, viewer := c.MustRegent("token", "create", "prometheus", "--scope", "read"), c.NewPerson("vic", api.Viewer).Token
	c.AwaitSession(c.Launch("sleep", "600").ID, "running")
	c.Tamper(`INSERT INTO inbox (id, kind, key, subject, message, approval, person_id) VALUES ('i', e'odd"\\\n', '', '', '', false, '')`)
	c.Tamper(`INSERT INTO certificates VALUES ('example.test', NULL, NULL, '2100-01-01Z', '', 1, '2100-01-01Z')`)
	assert.Equal(t, http.StatusForbidden, scrape(viewer).Status)

	page := scrape(scraper).Body
	promtool(t, page, "check", "metrics")
	for _, line := range []string{
		`regent_leader 1`, `regent_main_healthy{main="a"} 1`, `regent_sessions{state="running"} 1`, `regent_machines{state="online"} 1`,
		`regent_inbox_alerts{kind="odd\"\\\n"} 1`, `regent_requests_total{outcome="failed"} 0`, `regent_certificate_expiry_timestamp_seconds 4.1024448e+09`,
	} {
		assert.Contains(t, page, "\n"+line+"\n")
	}
	assert.Regexp(t, `outcome="refused"} [1-9](?s:.*)regent_change_duration_seconds_count [1-9]`, page)
	rules, err := os.ReadFile("alerts.yml")
	require.NoError(t, err)
	for _, name := range regexp.MustCompile(`(regent|process)_\w+`).FindAllString(string(rules), -1) {
		assert.Regexp(t, "\n"+name+"[ {]", page, "a rule needs it")
	}

	for _, kind := range []string{"heap", "cpu"} {
		file := filepath.Join(t.TempDir(), kind)
		c.MustRegent("profile", kind, "--seconds", "1", "--out", file)
		profile, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.True(t, bytes.HasPrefix(profile, []byte("\x1f\x8b")), "pprof's format is gzipped")
	}

	t.Log("without the database, only an owner's token that was in use goes on")
	_, err = c.DB.Exec(t.Context(), `ALTER TABLE authority RENAME TO gone; ALTER TABLE tokens RENAME TO lost`)
	require.NoError(t, err)
	regenttest.Await(t, "the metrics say so", func() bool { return strings.Contains(scrape(scraper).Body, "\nregent_database_up 0\n") })
	assert.NotContains(t, scrape(scraper).Body, "regent_sessions")
	assert.Equal(t, http.StatusServiceUnavailable, scrape(viewer).Status)
}

func TestARepeatedWarningIsWrittenOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		log := slog.New(monitor.Quiet(slog.NewTextHandler(&out, nil)))
		for range 61 {
			log.Warn("no link", "main", "a")
			log.Warn("no link", "main", "b")
			log.Info("leading")
			time.Sleep(time.Second)
		}
		for text, count := range map[string]int{"main=a\n": 1, "main=a repeats=59\n": 1, "main=b": 2, "leading": 61} {
			assert.Equal(t, count, strings.Count(out.String(), text), text)
		}
	})
}

func TestASlowAnswerIsNotAWrongClock(t *testing.T) {
	asked := time.Now()
	for read, ahead := range map[time.Duration]time.Duration{-time.Second: -time.Second, time.Second: 0, 5 * time.Second: 2 * time.Second} {
		assert.Equal(t, ahead, monitor.Ahead(asked.Add(read), asked, asked.Add(3*time.Second)))
	}
}

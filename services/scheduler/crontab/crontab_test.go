package crontab

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/regent/regent/services/scheduler/calendar"
)

func sample(t testing.TB) string {
	text, err := os.ReadFile("testdata/crontab")
	require.NoError(t, err)
	return string(text)
}

func read(t *testing.T, text string, options Options) ([]Job, []Problem) {
	jobs, problems, err := Read(strings.NewReader(text), options)
	require.NoError(t, err)
	return jobs, problems
}

func TestReadsAFileHoweverItWasSaved(t *testing.T) {
	clean := sample(t)
	jobs, problems := read(t, clean, Options{Timezone: "Asia/Tokyo"})
	require.Empty(t, problems)
	require.Len(t, jobs, 3)
	assert.Regexp(t, `^backup-sh-\w{8}$`, jobs[0].Name)
	assert.Equal(t, []string{"/bin/bash", "-c", "exec </dev/null; /usr/local/bin/backup.sh --to /srv/café  # hourly"}, jobs[0].Command)
	assert.Equal(t, "Asia/Tokyo", jobs[0].Timezone)
	assert.Equal(t, "Europe/London", jobs[1].Timezone)
	assert.Equal(t, "30 2 * * mon-fri", jobs[1].Cron)
	assert.Equal(t, map[string]string{"SHELL": "/bin/bash", "GREETING": "hello there ", "MAILTO": ""}, jobs[1].Env)

	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, saved := range []string{"\uFEFF" + clean, wide, strings.ReplaceAll(clean, "\n", " \r\n  "), strings.ReplaceAll(clean, "\n", "\r"), strings.TrimSpace(clean)} {
		again, problems := read(t, saved, Options{Timezone: "Asia/Tokyo"})
		assert.Empty(t, problems)
		assert.Equal(t, jobs, again)
	}
}

func TestCommandsDoWhatCronsWould(t *testing.T) {
	for text, want := range map[string]string{
		`cat%first%second \% line`: "first\nsecond % line\n",
		`printf '\%s\n' 100\%`:     "100%\n",
		`cat; echo \\%$HOME "x"`:   "$HOME \"x\"\n\\\n",
		`cat; echo nothing read`:   "nothing read\n",
	} {
		jobs, _ := read(t, "@daily "+text, Options{})
		cmd := exec.CommandContext(t.Context(), jobs[0].Command[0], jobs[0].Command[1:]...)
		cmd.Stdin = strings.NewReader("the terminal")
		out, err := cmd.Output()
		require.NoError(t, err)
		assert.Equal(t, want, string(out))
	}
}

func TestNamesEachLineThatItCannotTake(t *testing.T) {
	lines := [][2]string{
		{"@reboot start", "not a time"},
		{"61 * * * * late", "minute"},
		{"* * * * *", "no command"},
		{"* * * * * %input", "no command"},
		{"0 0 12 * * ? quartz", "sixth"},
		{"0 0 */2 * mon odd", "both"},
		{"0 0 * * * root backup", "--user root"},
		{"0 0 * * * caf\xe9", "UTF-8"},
		{"MAILTO=ops@example.test", "no mail"},
		{"@hourly fine", "line 1"},
		{"CRON_TZ=Nowhere", "IANA"},
		{"@daily in-no-zone", "IANA"},
	}
	text := "@hourly fine\n"
	for _, line := range lines {
		text += line[0] + "\n"
	}
	jobs, problems := read(t, text, Options{})
	assert.Len(t, jobs, 1)
	require.Len(t, problems, len(lines))
	for i, problem := range problems {
		assert.Equal(t, i+2, problem.Line)
		assert.Contains(t, problem.Reason, lines[i][1])
	}

	_, _, err := Read(strings.NewReader(strings.Repeat("#", maxSize+1)), Options{})
	assert.ErrorContains(t, err, "1 MiB")
}

func TestOneCommandUnderOtherVariables(t *testing.T) {
	jobs, problems := read(t, "DB=shop\n0 3 */1 * sun dump\nDB=blog\n0 3 */1 * sun dump", Options{})
	require.Empty(t, problems)
	require.Len(t, jobs, 2)
	assert.Equal(t, jobs[0].Name+"-2", jobs[1].Name)
	assert.Equal(t, "blog", jobs[1].Env["DB"])
}

func TestSystemCrontab(t *testing.T) {
	jobs, problems := read(t, "@daily root backup\n@daily www-data rotate", Options{User: "root"})
	require.Len(t, jobs, 1)
	assert.Equal(t, "backup", jobs[0].Text)
	assert.Equal(t, []Problem{{2, `it runs as "www-data", not as root`}}, problems)
}

func FuzzRead(f *testing.F) {
	f.Add(sample(f), "")
	f.Add("\xff\xfe@\x00", "")
	f.Add("A='\n@every 5m root x\\\\%y\r* * L * 5L root z", "root")
	f.Fuzz(func(t *testing.T, text, user string) {
		jobs, problems := read(t, text, Options{User: user})
		seen := map[int]bool{}
		for _, problem := range problems {
			seen[problem.Line] = true
		}
		for _, job := range jobs {
			require.False(t, seen[job.Line])
			require.Regexp(t, `^[a-z0-9][a-z0-9-]{0,62}$`, job.Name)
			require.NotContains(t, strings.Join(job.Command, " "), "\x00")
			zone, err := calendar.Zone(job.Timezone)
			require.NoError(t, err)
			_, err = calendar.Parse(job.Cron, zone)
			require.NoError(t, err)
		}
	})
}

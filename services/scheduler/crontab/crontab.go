// Package crontab reads a crontab as Vixie cron and cronie do. Each line gives
// a job that does what cron would have done, or a problem that names the line.
package crontab

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/regent/regent/services/scheduler/calendar"
)

const (
	maxSize = 1 << 20
	maxJobs = 10_000
	// maxVariables bounds what is copied for each job.
	maxVariables = 100
)

// Options says what the file itself does not.
type Options struct {
	Timezone string // of lines that no CRON_TZ precedes
	// User, if set, means that each job names an account, as in /etc/crontab,
	// and takes only this one's jobs.
	User string
	// Scope goes into the names, so that one file can serve several machines.
	Scope string
}

// Job is a line that can be a schedule.
type Job struct {
	Line     int               `json:"line"`
	Name     string            `json:"name"` // the same whenever the same job is read
	Cron     string            `json:"cron"`
	Timezone string            `json:"timezone"`
	Command  []string          `json:"command"`
	Dir      string            `json:"dir,omitempty"`
	Env      map[string]string `json:"env"`

	Text     string            `json:"-"` // the command as written
	Calendar calendar.Calendar `json:"-"`
}

// Problem is a line that cannot be taken.
type Problem struct {
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}

type reader struct {
	Options
	env   map[string]string
	lines map[[sha256.Size]byte]int // from a job to the line that has it
	named map[string]int            // how many jobs would have had each name
}

var assignment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([A-Za-z_]\w*)[\s\pZ]*=[\s\pZ]*(.*)$`) })

// Read returns a crontab's jobs and problems, each in the file's order.
func Read(file io.Reader, options Options) (jobs []Job, problems []Problem, err error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, utf.BOMOverride(encoding.Nop.NewDecoder())), maxSize+1))
	if err != nil {
		return nil, nil, err
	} else if len(text) > maxSize {
		return nil, nil, errors.New("a crontab must be at most 1 MiB")
	}
	r := reader{Options: options, env: map[string]string{}, lines: map[[sha256.Size]byte]int{}, named: map[string]int{}}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		if job, err := r.line(i+1, strings.TrimSpace(line)); err != nil {
			problems = append(problems, Problem{i + 1, err.Error()})
		} else if job != nil {
			jobs = append(jobs, *job)
		}
		if len(jobs) > maxJobs {
			return nil, nil, fmt.Errorf("a crontab may have at most %d jobs", maxJobs)
		}
	}
	return jobs, problems, nil
}

func (r *reader) line(number int, line string) (*Job, error) {
	if line == "" || line[0] == '#' {
		return nil, nil
	}
	if !utf8.ValidString(line) || strings.ContainsAny(line, "\x00\uFFFD") {
		return nil, errors.New("it is not UTF-8 text; save the file as UTF-8")
	}
	if match := assignment().FindStringSubmatch(line); match != nil {
		return nil, r.assign(match[1], match[2])
	}
	job, err := r.job(line)
	if err != nil {
		return nil, err
	}
	same := sha256.Sum256(fmt.Appendf(nil, "%s %q", job.Name, job.Env))
	if first, repeated := r.lines[same]; repeated {
		return nil, fmt.Errorf("it has the times, the command and the variables of line %d", first)
	}
	job.Line, r.lines[same] = number, number
	// Variables stay out of a name, or changing one and importing again would double the job.
	if r.named[job.Name]++; r.named[job.Name] > 1 {
		job.Name = fmt.Sprint(job.Name, "-", r.named[job.Name])
	}
	return job, nil
}

func (r *reader) assign(name, value string) error {
	if n := len(value); n >= 2 && value[0] == value[n-1] && strings.ContainsAny(value[:1], `"'`) {
		value = value[1 : n-1]
	}
	if name == "CRON_TZ" {
		r.env[name] = value // even if wrong, so that later lines do not get another zone
		_, err := calendar.Zone(value)
		return err
	}
	if name == "MAILTO" && value != "" {
		return errors.New("no mail is sent: a failed run raises an alert in the inbox, and output stays with its session")
	}
	if _, set := r.env[name]; !set && len(r.env) >= maxVariables {
		return fmt.Errorf("a crontab may set at most %d variables", maxVariables)
	}
	r.env[name] = value
	return nil
}

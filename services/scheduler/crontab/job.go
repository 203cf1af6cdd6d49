package crontab

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/regent/regent/services/scheduler/calendar"
)

func (r *reader) job(line string) (*Job, error) {
	zone, err := calendar.Zone(cmp.Or(r.env["CRON_TZ"], r.Timezone))
	if err != nil {
		return nil, err
	}
	when, text, err := times(line)
	if err != nil {
		return nil, err
	}
	slots, err := calendar.Parse(when, zone)
	if err != nil {
		return nil, err
	}
	switch first, rest := cutFields(text, 1); {
	case text == "":
		return nil, errors.New("it has no command")
	case r.User != "" && first[0] != r.User:
		return nil, fmt.Errorf("it runs as %.32q, not as %s", first[0], r.User)
	case r.User != "" && rest == "":
		return nil, errors.New("it has no command")
	case r.User != "":
		text = rest
	case first[0] == "root":
		return nil, errors.New("it names an account, as a system crontab does; import it with --user root")
	case strings.Trim(strings.ReplaceAll(first[0], "*/", ""), "*?,-0123456789") == "":
		return nil, errors.New("it has a sixth field, and cron has none for seconds or years")
	}
	command, input := splitInput(text)
	if strings.TrimSpace(command) == "" {
		return nil, errors.New("it has no command")
	}
	job := &Job{Cron: when, Timezone: zone.String(), Calendar: slots, Text: text, Dir: r.env["HOME"], Env: maps.Clone(r.env)}
	job.Name, job.Command = r.name(job), argv(cmp.Or(r.env["SHELL"], "/bin/sh"), command, input)
	delete(job.Env, "CRON_TZ")
	return job, nil
}

// times takes the expression from the front of a line.
func times(line string) (when, rest string, err error) {
	fields, rest := cutFields(line, 5)
	if line[0] == '@' {
		if fields, rest = cutFields(line, 1); strings.EqualFold(fields[0], "@every") {
			fields, rest = cutFields(line, 2)
		}
	}
	when = strings.ToLower(strings.Join(fields, " "))
	restricts := func(field string) bool { return field != "*" && field != "*/1" }
	if len(fields) == 5 && restricts(fields[2]) && restricts(fields[4]) && (strings.HasPrefix(fields[2], "*/") || strings.HasPrefix(fields[4], "*/")) {
		return "", "", errors.New("after a * with a step, cron wants both the day and the weekday to match, where a schedule takes either; test the weekday in the command")
	}
	return when, rest, nil
}

// cutFields takes up to n fields, and leaves the spacing of the rest alone.
func cutFields(text string, n int) (fields []string, rest string) {
	for len(fields) < n && text != "" {
		end := strings.IndexFunc(text+" ", unicode.IsSpace)
		fields, text = append(fields, text[:end]), strings.TrimSpace(text[end:])
	}
	return fields, text
}

// splitInput applies cron's rule for %: the first ends the command, and the rest
// is its input, with a line break for each further one. \% is a percent sign.
func splitInput(text string) (command, input string) {
	command, input, given := strings.Cut(strings.NewReplacer(`\\`, `\\`, `\%`, "%", "%", "\n").Replace(text), "\n")
	if given && input != "" && !strings.HasSuffix(input, "\n") {
		input += "\n"
	}
	return command, input
}

// argv runs a command on the given input. Left with the session's terminal, one
// that reads would wait for ever.
func argv(shell, command, input string) []string {
	if input == "" && slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, path.Base(shell)) {
		return []string{shell, "-c", "exec </dev/null; " + command}
	}
	return []string{"/bin/sh", "-c", `printf %s "$1" | "$2" -c "$3"`, "sh", input, shell, command}
}

// name joins the program's name to a digest of the job.
func (r *reader) name(job *Job) string {
	program, _ := cutFields(job.Text, 1)
	words := strings.FieldsFunc(strings.ToLower(path.Base(program[0])), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	sum := sha256.Sum256([]byte(strings.Join([]string{r.Scope, job.Cron, job.Timezone, job.Text}, "\n")))
	return fmt.Sprintf("%.40s-%x", cmp.Or(strings.Join(words, "-"), "job"), sum[:4])
}

package calendar

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	cron "github.com/netresearch/go-cron"
)

// searchYears covers the rarest date, a fifth Monday in February, across a
// century year that is no leap year. The library's own limit is five.
const searchYears = 41

// field is one of a line's five.
type field struct {
	name, takes string
	whole       string // a step over all of its values, which the library refuses
	first       string
}

var lineFields = [5]field{
	{"minute", "0-59", "*/60", "0"},
	{"hour", "0-23", "*/24", "0"},
	{"day of the month", "1-31, L or L-3", "*/31", "1"},
	{"month", "1-12 or jan-dec", "*/12", "1"},
	{"weekday", "0-7, sun-sat, fri#2 or friL", "*/7", "0"},
}

const month, weekday = 3, 4

var word = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[a-z]{4,}`) })

// abbreviate cuts a longer name, such as monday, thurs or sept, to three letters.
func abbreviate(name string) string {
	const names = " sunday monday tuesday wednesday thursday friday saturday january february march april june july august september october november december"
	if strings.Contains(names, " "+name) {
		return name[:3]
	}
	return name
}

// item is one entry of a field's list. The library also takes "*-5" and "+5".
var item = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\*|\w+(-\w+)?)(/\d+)?$|^\w+#\w+$`) })

// foreign finds what other dialects have, and gives the reason for refusing it.
var foreign = sync.OnceValue(func() map[*regexp.Regexp]string {
	return map[*regexp.Regexp]string{
		regexp.MustCompile(`^\?`):        "? belongs to Quartz and AWS, which number weekdays differently; write *, and name the weekdays",
		regexp.MustCompile(`^h($|[(/])`): "H belongs to Jenkins; choose a value",
		regexp.MustCompile(`^\d*~`):      "~ picks a random value; choose one",
		regexp.MustCompile(`^(\d+|l)w$`): "W, the nearest working day, belongs to Quartz",
	}
})

func parseLine(fields []string, zone *time.Location) (Calendar, error) {
	if n := len(fields); n == 6 || n == 7 {
		return nil, fmt.Errorf("it has %d fields, and cron has five: there is none for seconds or years; for seconds, use @every", n)
	} else if n != len(lineFields) {
		return nil, fmt.Errorf("it needs five fields (minute, hour, day of the month, month, weekday), and has %d", n)
	}
	for i, f := range lineFields {
		items := strings.Split(fields[i], ",")
		for j, text := range items {
			var err error
			if items[j], err = translate(i, text); err != nil {
				return nil, fmt.Errorf("the %s %.32q is wrong: %w", f.name, fields[i], err)
			}
		}
		fields[i] = strings.Join(items, ",")
	}
	wall, err := parseFields(fields)
	if err != nil {
		return nil, err
	}
	if wall.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, errors.New("that date never comes: none of those months has such a day")
	}
	return line{wall, zone}, nil
}

// translate checks an item of field i, and spells it as the library does.
func translate(i int, text string) (string, error) {
	f := lineFields[i]
	if text == f.whole {
		return f.first, nil
	}
	if i >= month {
		text = word().ReplaceAllStringFunc(text, abbreviate)
	}
	if day, last := strings.CutSuffix(text, "l"); i == weekday && last && !strings.Contains(day, "#") {
		text = day + "#l"
	}
	alone := []string{"*", "*", "*", "*", "*"}
	alone[i] = text
	values, step, stepped := strings.Cut(text, "/")
	if _, err := parseFields(alone); err == nil && item().MatchString(text) {
		if i == weekday && stepped && wraps(values) { // the library's week has two Sundays
			return "", errors.New("a range past Saturday cannot have a step; list the days")
		}
		return text, nil
	}
	for pattern, reason := range foreign() {
		if pattern.MatchString(text) {
			return "", errors.New(reason)
		}
	}
	if alone[i] = values; stepped && item().MatchString(text) {
		if _, err := parseFields(alone); err == nil {
			return "", fmt.Errorf("a step of %.8s does not fit its range; for a steady interval, use @every", step)
		}
	}
	return "", fmt.Errorf("it takes %s, as a value, list, range or step", f.takes)
}

// wraps reports whether a range of weekdays runs on past Sunday.
func wraps(days string) bool {
	number := func(day string) int {
		if i := strings.Index("sun mon tue wed thu fri sat", day); i >= 0 {
			return i / len("sun ")
		}
		return int(day[len(day)-1] - '0')
	}
	from, to, isRange := strings.Cut(days, "-")
	return isRange && number(from) > number(to)
}

func parseFields(fields []string) (*cron.SpecSchedule, error) {
	// Without DowOrDom the library wants both the day and the weekday to match.
	const options = cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DomL | cron.DowNth | cron.DowLast | cron.DowOrDom
	parsed, err := cron.MustNewParser(options).WithMaxSearchYears(searchYears).Parse("TZ=UTC " + strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	return parsed.(*cron.SpecSchedule), nil
}

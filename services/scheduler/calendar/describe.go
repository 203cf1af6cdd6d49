package calendar

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Describe says an expression in words. One that Parse refuses is left as it is.
func Describe(expression string) string {
	if _, err := Parse(expression, time.UTC); err != nil {
		return expression
	}
	fields := strings.Fields(strings.ToLower(expression))
	switch fields[0] {
	case "@every":
		return "Every " + strings.Join(fields[1:], "")
	case "@at":
		return "Once, at " + strings.ToUpper(strings.Join(fields[1:], " "))
	}
	if line, short := shorthands[fields[0]]; short {
		fields = strings.Fields(line)
	}
	words, fixed := describeTime(fields[0], fields[1])
	var days []string
	if fields[2] != "*" {
		days = append(days, "on "+describeList(fields[2], "day", dayOfMonth)+" of the month")
	}
	if fields[weekday] != "*" {
		days = append(days, "on "+describeList(fields[weekday], "day of the week", dayOfWeek))
	}
	if len(days) > 0 {
		words += ", " + strings.Join(days, " or ")
	} else if fixed {
		words += " every day"
	}
	if fields[month] != "*" {
		words += ", in " + describeList(fields[month], "month", monthName)
	}
	return words
}

func describeTime(minutes, hours string) (words string, fixed bool) {
	minute, err := strconv.Atoi(minutes)
	if err == nil && !strings.ContainsAny(hours, "*-/") {
		return "At " + describeList(hours, "", func(hour string) string { return fmt.Sprintf("%02s:%02d", hour, minute) }), true
	}
	step, _ := strconv.Atoi(strings.TrimPrefix(minutes, "*/"))
	steady := true
	switch {
	case minutes == "*" || minutes == "*/1":
		words = "Every minute"
	case err != nil && step > 0 && 60%step == 0:
		words = fmt.Sprintf("Every %d minutes", step)
	default:
		words, steady = "At "+describeList(minutes, "minute", func(n string) string { return "minute " + n }), false
	}
	if hours != "*" || !steady {
		words += " of " + describeList(hours, "hour", func(n string) string { return "hour " + n })
	}
	return words, false
}

// describeList says a field's values, ranges and steps.
func describeList(field, unit string, name func(value string) string) string {
	var items []string
	for item := range strings.SplitSeq(field, ",") {
		values, step, stepped := strings.Cut(item, "/")
		every := "every " + unit
		if n, _ := strconv.Atoi(step); n > 1 {
			every = "every " + humanize.Ordinal(n) + " " + unit
		}
		if values == "*" {
			items = append(items, every)
			continue
		}
		words := name(values)
		if from, to, isRange := strings.Cut(values, "-"); isRange && from != "l" {
			words = name(from) + " to " + name(to)
		}
		if stepped {
			words = every + " from " + words
		}
		items = append(items, words)
	}
	return english.WordSeries(items, "and")
}

func dayOfMonth(value string) string {
	if value == "l" {
		return "the last day"
	} else if before, counted := strings.CutPrefix(value, "l-"); counted {
		return "the day " + before + " before the last"
	}
	n, _ := strconv.Atoi(value)
	return "the " + humanize.Ordinal(n)
}

func dayOfWeek(value string) string {
	day, nth, _ := strings.Cut(value, "#")
	day, last := strings.CutSuffix(day, "l")
	name := named(day, 0, 7, func(n int) string { return time.Weekday(n % 7).String() })
	if n, err := strconv.Atoi(nth); err == nil {
		return "the month’s " + humanize.Ordinal(n) + " " + name
	} else if last || nth == "l" {
		return "the month’s last " + name
	}
	return name
}

func monthName(value string) string {
	return named(value, 1, 12, func(n int) string { return time.Month(n).String() })
}

// named returns the name that a number or the start of a name stands for.
func named(value string, first, last int, name func(int) string) string {
	number, err := strconv.Atoi(value)
	for n := first; n <= last; n++ {
		if err == nil && n == number || strings.HasPrefix(strings.ToLower(name(n)), value) {
			return name(n)
		}
	}
	return value
}

package calendar_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/regent/regent/services/scheduler/calendar"
)

func TestAnExpressionInWords(t *testing.T) {
	for expression, want := range map[string]string{
		"30 2 * * *":            "At 02:30 every day",
		" 0 9,17 * * MON-FRI ":  "At 09:00 and 17:00, on Monday to Friday",
		"* * * * *":             "Every minute",
		"*/15 9-17 * * *":       "Every 15 minutes of hour 9 to hour 17",
		"*/7 * * * *":           "At every 7th minute of every hour",
		"5 */2 * * *":           "At minute 5 of every 2nd hour",
		"0 0 1,15 * 7":          "At 00:00, on the 1st and the 15th of the month or on Sunday",
		"0 0 L jan,july *":      "At 00:00, on the last day of the month, in January and July",
		"0 0 L-3 * *":           "At 00:00, on the day 3 before the last of the month",
		"0 8 * */3 fri#2":       "At 08:00, on the month’s 2nd Friday, in every 3rd month",
		"0 8 * * 5L":            "At 08:00, on the month’s last Friday",
		"@weekly":               "At 00:00, on Sunday",
		"@every 1h 30m":         "Every 1h30m",
		"@at 2030-03-14 09:30":  "Once, at 2030-03-14 09:30",
		"not a cron expression": "not a cron expression",
	} {
		assert.Equal(t, want, calendar.Describe(expression))
	}
}

package judge

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/regent/regent/qualify/clustertrial/history"
)

const s = time.Second

func at(from, to time.Duration) history.Span { return history.Span{From: from, To: to} }

// call is answered at once, by whichever main leads then in sound.
func call(when time.Duration, op history.Op, key string, status, version int) history.Call {
	main := "a"
	if when > 10*s {
		main = "b"
	}
	return history.Call{Op: op, Key: key, Version: version, State: "good", Tries: []history.Try{{Span: at(when, when+s/10), Main: main, Status: status}}}
}

// sound is a history in which a is killed at 9 s, and b takes over at 10 s.
func sound() *history.History {
	mail := history.Record{Name: "shared", Type: "TXT", Value: "theirs"}
	h := &history.History{
		StartedAt: time.Unix(0, 0), Mains: []string{"a", "b"}, Storm: at(0, 30*s), Secret: "x", SlotEvery: 20 * s,
		Faults: []history.Fault{
			{Span: at(s/2, 4*s), Kind: "database-cut", Target: "b"},
			{Span: at(9*s, 15*s), Kind: "kill", Target: "a", Unlinks: []string{"a"}},
		},
		Calls: []history.Call{
			call(1*s, history.Schedule, "slots", 201, 0),
			call(1*s, history.Count, "n", 404, 0),
			call(2*s, history.Increment, "n", 200, 1),
			call(3*s, history.Create, "p", 201, 0),
			call(3*s, history.Launch, "job", 201, 0),
			call(3*s, history.IssueToken, "t", 201, 0),
			call(4*s, history.UseToken, "t", 200, 0),
			call(5*s, history.RevokeToken, "t", 200, 0),
			call(9*s, history.Count, "n", 503, 0),
			call(12*s, history.Increment, "n", 200, 2),
			call(13*s, history.Count, "n", 200, 2),
			call(13*s, history.Find, "p", 200, 0),
			call(13*s, history.UseToken, "t", 401, 0),
		},
		Visits: []history.Visit{
			{Span: at(0, s/4), Main: "b"},
			{Span: at(2*s, 3*s), Main: "a"},
			{Span: at(3*s, 4*s), Main: "b"},
			{Span: at(8*s, 10*s), Main: "a", Problem: "killed meanwhile"},
			{Span: at(16*s, 17*s), Main: "a", Problem: "not linked yet"},
			{Span: at(18*s, 19*s), Main: "a"},
		},
		Demands:   []history.Demand{{What: "a change", Despite: "kill of a"}, {What: "all is done"}},
		Sightings: []history.Sighting{{Epoch: 1, First: 0, Last: 9 * s}, {Epoch: 2, First: 11 * s, Last: 30 * s}},
		Commits:   []history.Commit{{Epoch: 1, Action: history.Takeover, Subject: "a"}, {Epoch: 2, Action: history.Takeover, Subject: "b"}},
		Projects:  []string{"p"},
		Runs:      []history.Run{{Name: "job", Secret: "x"}, {Name: "1970-01-01T00:00:20Z", Secret: "x"}},
		Foreign:   []history.Record{mail},
		Zones:     []history.Zone{{Records: []history.Record{mail, {Name: "shared", Type: "TXT", Value: "ours"}}}},
	}
	for _, op := range []history.Op{history.RenewMachine, history.RotateKey, history.Publish, history.Unpublish, history.SetRecord, history.DeleteRecord, history.BackUp, history.FindBackup} {
		h.Calls = append(h.Calls, call(20*s, op, "", 200, 0))
	}
	return h
}

func failing(h *history.History) (names []string) {
	for _, v := range All(h) {
		if !v.Passed {
			names = append(names, v.Name)
		}
	}
	return names
}

func TestEachCheckFailsOnItsOwnKindOfWrong(t *testing.T) {
	assert.Empty(t, failing(sound()))

	type H = *history.History
	with := func(c history.Call) func(H) { return func(h H) { h.Calls = append(h.Calls, c) } }
	by := func(main string, c history.Call) func(H) { c.Tries[0].Main = main; return with(c) }
	ran := func(name string) func(H) {
		return func(h H) { h.Runs = append(h.Runs, history.Run{Name: name, Secret: "x"}) }
	}
	wrongs := map[string]map[string]func(H){
		"linearizable": {
			"a stale read":            with(call(14*s, history.Count, "n", 200, 1)),
			"an increment made twice": with(call(14*s, history.Increment, "n", 200, 4)),
			"a project that vanishes": with(call(14*s, history.Find, "p", 404, 0)),
			"a revoked token works":   with(call(14*s, history.UseToken, "t", 200, 0)),
		},
		"durable": {"a lost project": func(h H) { h.Projects = nil }},
		"fenced": {
			"an old epoch commits":        func(h H) { h.Commits = append(h.Commits, history.Commit{Epoch: 1}) },
			"a deposed main acknowledges": by("a", call(14*s, history.RotateKey, "", 201, 0)),
			"a member acknowledges":       by("b", call(4*s, history.RotateKey, "", 201, 0)),
		},
		"launches": {
			"twice":          ran("job"),
			"never":          func(h H) { h.Runs = h.Runs[1:] },
			"unasked":        ran("other"),
			"a wrong secret": func(h H) { h.Runs[0].Secret = "" },
		},
		"slots": {
			"twice":                 ran("1970-01-01T00:00:20Z"),
			"never":                 func(h H) { h.Runs = h.Runs[:1] },
			"twice after the storm": func(h H) { ran("1970-01-01T00:00:40Z")(h); ran("1970-01-01T00:00:40Z")(h) },
		},
		"foreign": {
			"removed for a while": func(h H) { h.Zones = append(h.Zones, history.Zone{}, h.Zones[0]) },
			"joined by another":   func(h H) { h.Zones[0].Records[1].Type = "A" },
		},
		"available": {"one fault stops changes": func(h H) { h.Demands[0].Unmet = "no leader" }},
		"site": {
			"down with the database": func(h H) { h.Visits[2].Problem = "503" },
			"down once linked again": func(h H) { h.Visits = append(h.Visits, history.Visit{Span: at(20*s, 21*s), Main: "a", Problem: "503"}) },
			"hung long before a fault": func(h H) {
				h.Visits[3].From = 3 * s
			},
		},
		"answers": {
			"a refusal":        with(call(14*s, history.Publish, "", 409, 0)),
			"an inner failure": with(call(14*s, history.Find, "p", 500, 0)),
		},
		"crashes": {"a panic": func(h H) { h.Crashes = []history.Crash{{Process: "a"}} }},
		"progress": {
			"no good backup":         func(h H) { h.Calls[len(h.Calls)-1].State = "failed" },
			"only before the faults": func(h H) { h.Faults[0].From = 3*s + s/2 },
		},
		"converged": {
			"work is left":       func(h H) { h.Demands[1].Unmet = "pending" },
			"a call is given up": with(call(14*s, history.Increment, "n", 0, 0)),
		},
	}
	for _, check := range checks {
		assert.NotEmpty(t, wrongs[check.name], check.name)
		for what, spoil := range wrongs[check.name] {
			h := sound()
			spoil(h)
			assert.Equal(t, []string{check.name}, failing(h), what)
		}
	}
}

func TestAChangeOfUnknownOutcomeMayLandLate(t *testing.T) {
	h := sound()
	h.Calls = append(h.Calls, call(14*s, history.Increment, "n", 0, 0), call(15*s, history.Count, "n", 200, 2), call(16*s, history.Count, "n", 200, 3))
	assert.NotContains(t, failing(h), "linearizable")
}

func TestAnEmptyHistoryProvesNothing(t *testing.T) {
	verdicts := slices.DeleteFunc(All(&history.History{}), func(v Verdict) bool { return v.Name == "crashes" })
	for _, v := range verdicts {
		assert.False(t, v.Passed, v.Name)
	}
}

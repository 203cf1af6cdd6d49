package judge

import (
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/regent/regent/qualify/clustertrial/history"
)

// searchTimeout is far above what a history of so few clients takes.
const searchTimeout = time.Minute

// register is a secret's version, or 1 while a project or a token exists.
var register = porcupine.Model{
	Init: func() any { return 0 },
	Step: func(state, input, _ any) (bool, any) {
		value, call := state.(int), input.(history.Call)
		switch call.Op {
		case history.Increment:
			return !call.Succeeded() || call.Version == value+1, value + 1
		case history.Count:
			return call.Version == value, value
		case history.Create, history.IssueToken:
			return true, 1
		case history.RevokeToken:
			return true, 0
		default:
			return call.Succeeded() == (value == 1), value
		}
	},
}

func linearizable(h *history.History, v *Verdict) {
	byKey := map[string][]porcupine.Operation{}
	for _, call := range h.Calls {
		span := call.Span()
		op := porcupine.Operation{Input: call, Call: int64(span.From), Return: int64(span.To)}
		switch call.Op {
		case history.Increment, history.Create, history.IssueToken, history.RevokeToken:
			if !call.Succeeded() { // it may take effect at any later time, or after all else
				op.Return = math.MaxInt64
			}
		case history.Count, history.Find, history.UseToken:
			if !call.Succeeded() && !absent(call) {
				continue
			}
		default:
			continue
		}
		byKey[call.Key] = append(byKey[call.Key], op)
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		v.Examined += len(byKey[key])
		switch porcupine.CheckOperationsTimeout(register, byKey[key], searchTimeout) {
		case porcupine.Illegal:
			v.violate("no order explains the %d calls on %s", len(byKey[key]), key)
		case porcupine.Unknown:
			v.violate("no order was found in %s for the %d calls on %s", searchTimeout, len(byKey[key]), key)
		}
	}
}

// absent reports whether a read was told that there is no such thing.
func absent(call history.Call) bool {
	if call.Op == history.UseToken {
		return call.Last().Status == http.StatusUnauthorized
	}
	return (call.Op == history.Count || call.Op == history.Find) && call.Last().Status == http.StatusNotFound
}

func durable(h *history.History, v *Verdict) {
	stored := tally(h.Projects, func(name string) string { return name })
	for _, call := range h.Acknowledged(history.Create) {
		v.expect(stored[call.Key] > 0, "project %s was acknowledged by main %s at %s, and the database lacks it", call.Key, call.Last().Main, call.Last().Span)
	}
}

// fenced takes two views. In the audit log, epochs never fall. And since that
// rests on what mains wrote of themselves: whichever main acknowledged a change
// led an epoch that the database can have had during that very request.
func fenced(h *history.History, v *Verdict) {
	var highest uint64
	for _, c := range h.Commits {
		v.expect(c.Epoch >= highest, "epoch %d committed %s %s at %.3f s, after epoch %d had", c.Epoch, c.Action, c.Subject, c.At.Seconds(), highest)
		highest = max(highest, c.Epoch)
	}
	takeovers := h.Takeovers()
	for _, call := range h.Calls {
		if !call.Op.Changes() || !call.Succeeded() {
			continue
		}
		try := call.Last()
		least, most := epochsDuring(h.Sightings, try.Span)
		led := slices.ContainsFunc(takeovers, func(c history.Commit) bool { return c.Subject == try.Main && least <= c.Epoch && c.Epoch <= most })
		v.expect(led, "main %s acknowledged %s %s at %s, when the database had epoch %d, which is another's", try.Main, call.Op, call.Key, try.Span, least)
	}
}

func epochsDuring(sightings []history.Sighting, span history.Span) (least, most uint64) {
	most = math.MaxUint64
	for _, s := range sightings {
		if s.First < span.From {
			least = max(least, s.Epoch)
		}
		if s.Last > span.To {
			most = min(most, s.Epoch)
		}
	}
	return least, most
}

func answers(h *history.History, v *Verdict) {
	for _, call := range h.Calls {
		i := slices.IndexFunc(call.Tries, func(t history.Try) bool {
			return t.Status == http.StatusInternalServerError || t.Final() && !call.Succeeded() && !absent(call)
		})
		try := call.Tries[max(i, 0)]
		v.expect(i < 0, "main %s answered %s %s with %d at %s: %s", try.Main, call.Op, call.Key, try.Status, try.Span, try.Problem)
	}
}

func tally[T any](items []T, key func(T) string) map[string]int {
	counts := map[string]int{}
	for _, item := range items {
		counts[key(item)]++
	}
	return counts
}

package judge

import (
	"maps"
	"slices"
	"time"

	"github.com/regent/regent/qualify/clustertrial/history"
)

func runName(r history.Run) string { return r.Name }

func isSlot(name string) bool {
	_, err := time.Parse(time.RFC3339, name)
	return err == nil
}

func launches(h *history.History, v *Verdict) {
	ran := tally(h.Runs, runName)
	for _, call := range h.Calls {
		if call.Op == history.Launch {
			times := ran[call.Key]
			v.expect(times == 1 || times == 0 && !call.Succeeded(), "%s, asked for at %s, ran %d times", call.Key, call.Span(), times)
			delete(ran, call.Key)
		}
	}
	for _, run := range h.Runs {
		if ran[run.Name] > 0 && !isSlot(run.Name) {
			v.violate("%s ran, and nobody had asked for it", run.Name)
		} else if run.Secret != h.Secret {
			v.violate("%s was given %q as its secret", run.Name, run.Secret)
		}
	}
}

// DueSlots returns the slots from when the schedule was acknowledged until the
// storm ended. They count from 1970.
func DueSlots(h *history.History) (due []string) {
	every := int64(h.SlotEvery.Seconds())
	for _, call := range h.Acknowledged(history.Schedule) {
		first := (h.StartedAt.Add(call.Last().To).Unix()/every + 1) * every
		for slot := first; slot <= h.StartedAt.Add(h.Storm.To).Unix(); slot += every {
			due = append(due, time.Unix(slot, 0).UTC().Format(time.RFC3339))
		}
	}
	return due
}

func slots(h *history.History, v *Verdict) {
	ran := tally(h.Runs, runName)
	for _, slot := range DueSlots(h) {
		v.expect(ran[slot] == 1, "slot %s ran %d times", slot, ran[slot])
		delete(ran, slot)
	}
	for _, name := range slices.Sorted(maps.Keys(ran)) {
		if isSlot(name) && ran[name] > 1 {
			v.violate("slot %s ran %d times", name, ran[name])
		}
	}
}

// foreign lets the cluster put a TXT value beside another's, and nothing else.
func foreign(h *history.History, v *Verdict) {
	for _, zone := range h.Zones {
		for _, r := range h.Foreign {
			v.expect(slices.Contains(zone.Records, r), "at %.3f s, the zone had lost %v", zone.At.Seconds(), r)
		}
		for _, r := range zone.Records {
			if r.Type != "TXT" && !slices.Contains(h.Foreign, r) {
				v.violate("at %.3f s, the zone had %v at a foreign name", zone.At.Seconds(), r)
			}
		}
	}
}

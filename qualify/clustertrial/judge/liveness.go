package judge

import (
	"slices"
	"time"

	"github.com/regent/regent/qualify/clustertrial/history"
)

// hung is when a visit has failed, whatever becomes of it later.
const hung = 5 * time.Second

// site takes a main as linked from a visit that it served, until a fault unlinks it.
// No other fault is an excuse: not a lost leader, quorum or database.
func site(h *history.History, v *Verdict) {
	for _, main := range h.Mains {
		unlinks := slices.DeleteFunc(slices.Clone(h.Faults), func(f history.Fault) bool { return !slices.Contains(f.Unlinks, main) })
		var served *history.Visit
		for _, visit := range h.Visits {
			if visit.Main != main {
				continue
			}
			if served != nil {
				since := history.Span{From: served.From, To: min(visit.To, visit.From+hung)}
				if !slices.ContainsFunc(unlinks, func(f history.Fault) bool { return f.Overlaps(since) }) {
					v.expect(visit.Problem == "" && visit.Length() < hung, "main %s was linked, and did not serve the site at %s: %s", main, visit.Span, visit.Problem)
				}
			}
			if visit.Problem == "" {
				served = &visit
			}
		}
	}
}

func crashes(h *history.History, v *Verdict) {
	v.Examined = len(h.Mains) + 1 // and the broker
	for _, crash := range h.Crashes {
		v.violate("%s: %s", crash.Process, crash.Detail)
	}
}

var workloads = []history.Op{
	history.Increment, history.Count, history.Create, history.Find, history.Launch,
	history.IssueToken, history.UseToken, history.RevokeToken, history.RenewMachine, history.RotateKey,
	history.Publish, history.Unpublish, history.SetRecord, history.DeleteRecord, history.BackUp, history.FindBackup,
}

// Idle returns what never succeeded between the first fault and the storm's end.
func Idle(h *history.History) []history.Op {
	return slices.DeleteFunc(slices.Clone(workloads), func(op history.Op) bool {
		return len(h.Faults) > 0 && slices.ContainsFunc(h.Acknowledged(op), func(c history.Call) bool {
			return h.Faults[0].From < c.Last().To && c.Last().To < h.Storm.To && (op != history.FindBackup || c.State == "good")
		})
	})
}

func progress(h *history.History, v *Verdict) {
	idle := Idle(h)
	for _, op := range workloads {
		v.expect(!slices.Contains(idle, op), "%s never succeeded among the faults", op)
	}
	v.expect(len(h.Takeovers()) > 1, "leadership never changed")
}

func available(h *history.History, v *Verdict) {
	for _, d := range h.Demands {
		if d.Despite != "" {
			v.expect(d.Unmet == "", "under the %s alone, waited from %s until %s: %s", d.Despite, d.Span, d.What, d.Unmet)
		}
	}
}

func converged(h *history.History, v *Verdict) {
	for _, d := range h.Demands {
		if d.Despite == "" {
			v.expect(d.Unmet == "", "waited from %s until %s: %s", d.Span, d.What, d.Unmet)
		}
	}
	for _, call := range h.Calls {
		if call.Op.Changes() && !call.Last().Final() {
			v.violate("%s %s was repeated from %s, and never answered", call.Op, call.Key, call.Span())
		}
	}
}

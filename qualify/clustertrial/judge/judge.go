// Package judge says whether a history kept the promise: nothing stops, nothing
// is lost, and nothing happens twice.
//
// It does no I/O, and shares no code with what it judges.
package judge

import (
	"fmt"

	"github.com/regent/regent/qualify/clustertrial/history"
)

// shown keeps a report short. The history has the rest.
const shown = 10

// Verdict is the outcome of one check.
type Verdict struct {
	Name       string   `json:"name"`
	Claim      string   `json:"claim"`
	Passed     bool     `json:"passed"`
	Examined   int      `json:"examined"` // with none, it does not pass
	Violations int      `json:"violations"`
	Examples   []string `json:"examples,omitempty"`
}

var checks = []struct {
	name, claim string
	run         func(*history.History, *Verdict)
}{
	{"linearizable", "Clients' calls fit one order", linearizable},
	{"durable", "No acknowledged write is lost", durable},
	{"fenced", "No commit comes from a superseded epoch", fenced},
	{"launches", "Every launch ran once, with its secret", launches},
	{"slots", "Every slot ran once", slots},
	{"foreign", "Foreign DNS records are untouched", foreign},
	{"available", "Changes go on while any one main is harmed", available},
	{"site", "The site stays up through each linked main", site},
	{"answers", "No sound request is refused or fails in a main", answers},
	{"crashes", "No process ends unasked", crashes},
	{"progress", "Every workload got something done among the faults", progress},
	{"converged", "Once faults are healed, all work finishes", converged},
}

// All runs every check.
func All(h *history.History) (verdicts []Verdict) {
	for _, check := range checks {
		v := Verdict{Name: check.name, Claim: check.claim}
		if check.run(h, &v); v.Examined == 0 {
			v.violate("there was nothing to examine")
		}
		v.Passed = v.Violations == 0
		verdicts = append(verdicts, v)
	}
	return verdicts
}

// expect examines one thing, and says what is wrong unless it holds.
func (v *Verdict) expect(holds bool, format string, args ...any) {
	if v.Examined++; !holds {
		v.violate(format, args...)
	}
}

func (v *Verdict) violate(format string, args ...any) {
	if v.Violations++; v.Violations <= shown {
		v.Examples = append(v.Examples, fmt.Sprintf(format, args...))
	}
}

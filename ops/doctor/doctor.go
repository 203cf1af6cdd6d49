// Package doctor examines a host and its cluster, and says how to mend what it
// finds. It changes nothing, and never calls well what it could not check.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
)

// patience is how long one answer may take.
const patience = 10 * time.Second

// Level is how bad a finding is.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Skipped Level = "skipped"
	Warning Level = "warning" // it works, and is at risk
	Problem Level = "problem" // something does not work
)

// Finding is one result of a check.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Report is all findings, in the order of their checks.
type Report struct {
	Findings []Finding `json:"items"`

	check string
}

// Failed reports whether there is a problem.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Level == Problem })
}

func (r *Report) add(level Level, fix, format string, args ...any) {
	r.Findings = append(r.Findings, Finding{r.check, level, fmt.Sprintf(format, args...), fix})
}

// run adds a check's findings, or if it has none, its summary.
func (r *Report) run(ctx context.Context, name string, check func(context.Context) (summary string, _ error)) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r.check = name
	before := len(r.Findings)
	summary, err := check(ctx)
	switch refusal, _ := errors.AsType[*api.Problem](err); {
	case refusal != nil && refusal.Status == http.StatusForbidden:
		r.add(Skipped, "Run this with an owner's login or full token.", "only an owner may look")
	case err != nil:
		r.add(Problem, "Mend what is listed above, and run this again.", "cannot check: %v", err)
	case len(r.Findings) == before:
		r.add(OK, "", "%s", summary)
	}
}

func all[T any](ctx context.Context, c *client.Client, path ...string) ([]T, error) {
	list, err := client.List[T](ctx, c, client.Path(path...), nil, 0)
	return list.Items, err
}

package clustertrial

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"github.com/regent/regent/qualify/clustertrial/history"
	"github.com/regent/regent/qualify/clustertrial/judge"
	"github.com/regent/regent/qualify/clustertrial/timeline"
)

// The files in the state folder.
const (
	ReportFile   = "report.json"
	HistoryFile  = "history.json"
	TimelineFile = "timeline.html"
)

// A report's status is one of these.
const (
	Passed = "passed"
	Failed = "failed"
)

const reportVersion = 1

// Report is a trial's outcome.
type Report struct {
	Version    int        `json:"version"`
	Status     string     `json:"status"`
	Error      string     `json:"error,omitempty"`   // why there is no verdict
	Without    string     `json:"without,omitempty"` // the guard that a negative control took out
	Seed       uint64     `json:"seed"`
	StartedAt  time.Time  `json:"started_at"`
	FinishedAt *time.Time `json:"finished_at,omitempty"`

	Checks        []judge.Verdict    `json:"checks"`
	Faults        map[string]int     `json:"faults"`
	Acknowledged  map[history.Op]int `json:"acknowledged"`
	Runs          int                `json:"runs"`
	Epochs        int                `json:"epochs"`
	StormSeconds  float64            `json:"storm_seconds"`
	LongestOutage float64            `json:"longest_outage_seconds"`
}

func newReport(h *history.History) Report {
	return Report{
		Version: reportVersion, Status: Failed, Without: without(), Seed: h.Seed, StartedAt: h.StartedAt.UTC(),
		Checks: []judge.Verdict{}, Faults: map[string]int{}, Acknowledged: map[history.Op]int{},
	}
}

func (r *Report) conclude(h *history.History, err error) {
	r.FinishedAt, r.Runs, r.Epochs, r.StormSeconds = new(time.Now().UTC()), len(h.Runs), len(h.Takeovers()), h.Storm.Length().Seconds()
	slices.SortFunc(h.Faults, func(a, b history.Fault) int { return cmp.Compare(a.From, b.From) })
	for _, f := range h.Faults {
		r.Faults[f.Kind]++
	}
	for _, call := range h.Calls {
		if call.Succeeded() {
			r.Acknowledged[call.Op]++
		}
	}
	for _, outage := range h.Outages() {
		r.LongestOutage = max(r.LongestOutage, outage.Length().Seconds())
	}
	if err != nil {
		r.Error = err.Error()
		return
	}
	if r.Checks = judge.All(h); !slices.ContainsFunc(r.Checks, func(v judge.Verdict) bool { return !v.Passed }) {
		r.Status = Passed
	}
}

// FaultCount is how many faults there were in all.
func (r Report) FaultCount() (count int) {
	for _, n := range r.Faults {
		count += n
	}
	return count
}

// write saves the report last, so that one that has passed has its history beside it.
func (r Report) write(dir string, h *history.History) error {
	h.StartedAt = h.StartedAt.UTC()
	var page bytes.Buffer
	if err := errors.Join(save(dir, HistoryFile, h), timeline.Draw(&page, h, r.Status, r.Checks)); err != nil {
		return err
	}
	if err := renameio.WriteFile(filepath.Join(dir, TimelineFile), page.Bytes(), 0o600); err != nil {
		return err
	}
	return save(dir, ReportFile, r)
}

func save(dir, name string, value any) error {
	text, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, name), append(text, '\n'), 0o600)
}

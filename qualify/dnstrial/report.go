package dnstrial

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
)

// ReportFile is the report's name in the state folder.
const ReportFile = "report.json"

const reportVersion = 1

// Status is how a trial or a stage stands.
type Status string

// A trial has passed or failed. A stage may be any of these.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Running Status = "running"
	NotRun  Status = "not-run"
)

// Report is a trial's outcome. It holds no secret.
type Report struct {
	Version    int           `json:"version"`
	Status     Status        `json:"status"`
	Provider   provider.Kind `json:"provider"`
	Simulated  bool          `json:"simulated"`
	Zone       record.Name   `json:"zone"`
	TrialName  record.Name   `json:"trial_name"` // at or below which all records were made
	StartedAt  time.Time     `json:"started_at"`
	FinishedAt *time.Time    `json:"finished_at,omitempty"`
	CleanedAt  *time.Time    `json:"cleaned_at,omitempty"`
	Stages     []Stage       `json:"stages"`
}

// Stage is one line of a report.
type Stage struct {
	Label   string  `json:"label"`
	Status  Status  `json:"status"`
	Seconds float64 `json:"seconds"`
	Error   string  `json:"error,omitempty"`
}

func newReport(config Config, name record.Name) Report {
	report := Report{Version: reportVersion, Status: Failed, Provider: config.Provider, Simulated: config.Simulate, Zone: config.Zone, TrialName: name, StartedAt: time.Now().UTC()}
	for _, stage := range stages {
		report.Stages = append(report.Stages, Stage{Label: stage.label, Status: NotRun})
	}
	return report
}

// ReadReport returns the report in a state folder.
func ReadReport(dir string) (report Report, err error) {
	text, err := os.ReadFile(filepath.Join(dir, ReportFile))
	if err != nil {
		return report, fmt.Errorf("%s is not the state folder of a run: %w", dir, err)
	}
	if json.Unmarshal(text, &report) != nil || report.Version != reportVersion || report.TrialName == "" {
		return report, fmt.Errorf("%s has no report of a DNS trial that this version can read", dir)
	}
	return report, nil
}

func (r Report) save(dir string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, ReportFile), append(text, '\n'), 0o600)
}

package link

import (
	"context"
	"time"
)

// ReportEvery costs a main 33 messages a second for 1,000 machines.
const ReportEvery = 30 * time.Second

// Report gives a main a Reading, and later ones follow on the stream.
var Report = Query[Reading, struct{}]{"report"}

// Reading is the machine's vitals, and its link's.
type Reading struct {
	Vitals
	Delay int64 `json:"delay_ns" validate:"min=0"` // the round trip of the last ping
}

// Vitals is what a machine says of itself. A size is in bytes, and 0 if unknown.
type Vitals struct {
	Version     string    `json:"version" validate:"printascii,max=128"`
	Platform    string    `json:"platform" validate:"printascii,max=32"`
	StartedAt   time.Time `json:"started_at"`    // of the broker, by its own clock
	Time        time.Time `json:"time,omitzero"` // of this report, by the same clock
	CPUs        uint16    `json:"cpus"`
	CPUPercent  uint8     `json:"cpu_percent"`
	MemoryUsed  uint64    `json:"memory_used"`
	MemoryTotal uint64    `json:"memory_total"`
	DiskUsed    uint64    `json:"disk_used"` // where the broker's data folder is
	DiskTotal   uint64    `json:"disk_total"`
	Agents      []string  `json:"agents,omitempty" validate:"max=32,dive,name"` // the coding agents on its PATH
}

// KeepReporting tells a main what read finds, until ctx ends.
func KeepReporting(ctx context.Context, c *Conn, read func(context.Context) Vitals) error {
	stamped := func() Reading {
		vitals := read(ctx)
		vitals.Time = time.Now().UTC()
		return Reading{vitals, c.delay.Load()}
	}
	c.ping()
	stream, err := Report.Open(ctx, c, stamped())
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		select {
		case <-time.After(ReportEvery):
			_ = stream.Send(stamped()) // a main that will not hear it is still worth a link
		case <-ctx.Done():
			return nil
		}
	}
}

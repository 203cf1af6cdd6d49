package clustertrial

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/qualify/clustertrial/history"
	"github.com/regent/regent/qualify/dnssim"
)

const sightEvery = 50 * time.Millisecond

// recorder gathers the history.
type recorder struct {
	leader atomic.Int32 // the index of the main that took over last

	mu      sync.Mutex
	history history.History
}

func newRecorder(seed uint64) *recorder {
	return &recorder{history: history.History{
		Version: history.Version, Seed: seed, StartedAt: time.Now(), Mains: mainNames, Secret: rand.Text(), SlotEvery: slotEvery,
	}}
}

func (r *recorder) now() time.Duration { return time.Since(r.history.StartedAt) }

func (r *recorder) note(change func(*history.History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.history)
}

// watchEpochs asks PostgreSQL itself whose turn it is.
func (t *trial) watchEpochs(ctx context.Context) {
	for ; ctx.Err() == nil; cluster.Sleep(ctx, sightEvery) {
		seen := history.Sighting{Last: t.now()}
		var leader string
		err := t.witness.QueryRow(ctx, `SELECT epoch, (SELECT subject FROM audit WHERE action = $1 ORDER BY id DESC LIMIT 1) FROM authority`,
			history.Takeover).Scan(&seen.Epoch, &leader)
		if seen.First = t.now(); err != nil {
			continue // it is being restarted
		}
		t.leader.Store(int32(slices.Index(mainNames, leader)))
		t.note(func(h *history.History) {
			if last := len(h.Sightings) - 1; last >= 0 && h.Sightings[last].Epoch == seen.Epoch {
				h.Sightings[last].Last = seen.Last
			} else {
				h.Sightings = append(h.Sightings, seen)
			}
		})
	}
}

// watchZone plants the foreign records, and looks at them before each call to the
// provider. So it sees even a change that the next call puts right.
func (t *trial) watchZone() {
	for _, e := range foreignRecords {
		t.world.Add(e)
	}
	t.note(func(h *history.History) { h.Foreign = t.atForeignNames() })
	t.world.Misbehave(func(dnssim.Call) dnssim.Fault {
		t.noteZone()
		return dnssim.None
	})
}

func (t *trial) atForeignNames() (records []history.Record) {
	for _, e := range t.world.Entries(zone) {
		if slices.ContainsFunc(foreignRecords, func(f dnssim.Entry) bool { return f.Name == e.Name }) {
			records = append(records, history.Record{Name: string(e.Name), Type: string(e.Type), TTL: e.TTL, Value: e.Value})
		}
	}
	return records
}

func (t *trial) noteZone() {
	t.note(func(h *history.History) {
		if records := t.atForeignNames(); len(h.Zones) == 0 || !slices.Equal(records, h.Zones[len(h.Zones)-1].Records) {
			h.Zones = append(h.Zones, history.Zone{At: t.now(), Records: records})
		}
	})
}

func (t *trial) readRuns() (runs []history.Run, _ error) {
	text, err := os.ReadFile(t.path(runsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for line := range strings.Lines(string(text)) {
		name, secret, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		runs = append(runs, history.Run{Name: name, Secret: secret})
	}
	return runs, err
}

// collect adds what the machine, the zone and the database hold in the end.
func (t *trial) collect(ctx context.Context) error {
	for _, d := range t.daemons() {
		t.noteCrash(d)
	}
	t.noteZone()
	runs, runsErr := t.readRuns()
	rows, _ := t.witness.Query(ctx, `SELECT name FROM projects ORDER BY name`) // the rows carry the error
	projects, projectsErr := pgx.CollectRows(rows, pgx.RowTo[string])
	rows, _ = t.witness.Query(ctx, `SELECT at - $1, epoch, action, subject FROM audit ORDER BY id`, t.history.StartedAt)
	commits, commitsErr := pgx.CollectRows(rows, pgx.RowToStructByPos[history.Commit])
	t.note(func(h *history.History) { h.Runs, h.Projects, h.Commits = runs, projects, commits })
	return errors.Join(runsErr, projectsErr, commitsErr)
}

// readLogs finds the crashes that a restart on purpose would hide.
func (t *trial) readLogs() error {
	crash := regexp.MustCompile(`(?m)^(panic: |fatal error: |WARNING: DATA RACE).*`)
	for _, d := range t.daemons() {
		log, err := os.ReadFile(d.Log)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, line := range crash.FindAll(log, -1) {
			t.note(func(h *history.History) {
				h.Crashes = append(h.Crashes, history.Crash{Process: d.Name, Detail: "its log has " + string(line)})
			})
		}
	}
	return nil
}

package monitor

import (
	"context"
	"net/http"
	"os"
	"runtime"
	"runtime/metrics"
	"syscall"

	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

// stored is what the leader adds from the database, so that each is reported once.
// A query gives a label's values, or an empty one, and a number.
var stored = []struct{ name, label, help, sql string }{
	{"regent_machines", "state", "Machines that are not revoked.",
		`SELECT state, (SELECT count(*) FROM machines WHERE revoked_at IS NULL AND (offline_since IS NULL) = (state = 'online')) FROM unnest('{online,offline}'::text[]) state`},
	{"regent_sessions", "state", "Sessions that have not ended.",
		`SELECT s, (SELECT count(*) FROM sessions WHERE state = s) FROM unnest('{pending,running}'::text[]) s`},
	{"regent_inbox_alerts", "kind", "Alerts that nobody has acknowledged or snoozed.",
		`SELECT kind, count(*) FROM inbox WHERE state = 'open' AND NOT approval GROUP BY kind`},
	{"regent_inbox_approvals", "kind", "Approvals that wait for an answer.",
		`SELECT kind, count(*) FROM inbox WHERE state = 'open' AND approval GROUP BY kind`},
	{"regent_sites", "state", "Sites.", `SELECT state, count(*) FROM sites GROUP BY state`},
	{"regent_scheduler_lag_seconds", "", "How long the most overdue schedule has waited for the scheduler.",
		`SELECT '', greatest(0, extract(epoch FROM now() - min(wake_at))) FROM schedules`},
	{"regent_certificate_expiry_timestamp_seconds", "", "When the first of the sites' certificates expires.",
		`SELECT '', extract(epoch FROM min(not_after)) FROM certificates HAVING count(not_after) > 0`},
	{"regent_backup_timestamp_seconds", "", "When the newest good backup was taken, or 0.",
		`SELECT '', coalesce(extract(epoch FROM max(taken_at)), 0) FROM backups WHERE state = 'good'`},
	{"regent_database_size_bytes", "", "The size of the database.", `SELECT '', pg_database_size(current_database())`},
}

func (s *Service) metrics(w http.ResponseWriter, r *http.Request, c *api.Call) error {
	p, status, database := &page{}, s.Node.Status(), s.Keeper.Database()
	s.writeCluster(p, status)
	p.gauge("regent_database_up", "Whether this main can use the database.", one(database.State == "ok"))
	if database.State == "ok" {
		p.gauge("regent_database_standbys", "Standbys that follow the database.", float64(database.Standbys))
		p.gauge("regent_database_synchronous", "Whether a commit waits for a standby.", one(database.Synchronous))
		if status.Leader == status.SeenBy {
			writeStored(r.Context(), p, c.DB)
		}
	}
	s.requests.write(p)
	s.writeProcess(r.Context(), p)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = p.WriteTo(w) // the caller has gone
	return nil
}

func (s *Service) writeCluster(p *page, status cluster.Status) {
	p.gauge("regent_leader", "Whether this main leads.", one(status.Leader == status.SeenBy))
	p.gauge("regent_has_leader", "Whether this main knows one that takes writes.", one(status.Leader != ""))
	p.gauge("regent_generation", "Rises with each restore or recovery.", float64(status.Generation))
	p.gauge("regent_epoch", "Rises with each new leader.", float64(status.Epoch))
	p.gauge("regent_raft_log_entries", "Entries in this main's Raft log.", float64(s.Node.LogLength()))
	var own cluster.Delays
	p.family("regent_main_healthy", "gauge", "Whether a main is well, as this one sees it.")
	for _, m := range status.Mains {
		p.sample("main", m.Name, one(m.Healthy))
		if m.Name == status.SeenBy {
			own = m.Delays
		}
	}
	p.family("regent_main_delay_seconds", "gauge", "A round trip to another main.")
	for name, ms := range own.Mains {
		p.sample("main", name, ms/1000)
	}
	if own.Database != nil {
		p.gauge("regent_database_delay_seconds", "A round trip to the database.", *own.Database/1000)
	}
}

// writeStored leaves out what it cannot read, since unknown is not zero.
func writeStored(ctx context.Context, p *page, db *authority.DB) {
	ctx, cancel := context.WithTimeout(ctx, databaseWait)
	defer cancel()
	for _, m := range stored {
		rows, _ := authority.All[struct {
			Label string
			Value float64
		}](ctx, db, `SELECT label, value::float8 FROM (`+m.sql+`) found (label, value)`)
		if m.label != "" {
			p.family(m.name, "gauge", m.help)
		}
		for _, row := range rows {
			if m.label == "" {
				p.gauge(m.name, m.help, row.Value)
			} else {
				p.sample(m.label, row.Label, row.Value)
			}
		}
	}
}

func (s *Service) writeProcess(ctx context.Context, p *page) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	p.gauge("go_gc_heap_live_bytes", "What the last collection found in use.", float64(heap[0].Value.Uint64()))
	p.gauge("go_goroutines", "Goroutines.", float64(runtime.NumGoroutine()))
	self := &process.Process{Pid: int32(os.Getpid())}
	if memory, err := self.MemoryInfoWithContext(ctx); err == nil {
		p.gauge("process_resident_memory_bytes", "Resident memory.", float64(memory.RSS))
	}
	if times, err := self.TimesWithContext(ctx); err == nil {
		p.single("process_cpu_seconds_total", "counter", "Processor time.", times.User+times.System)
	}
	if open, err := self.NumFDsWithContext(ctx); err == nil {
		p.gauge("process_open_fds", "Open descriptors.", float64(open))
	}
	if limit := (syscall.Rlimit{}); syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		p.gauge("process_max_fds", "The limit on descriptors.", float64(limit.Cur))
	}
	if usage, err := disk.UsageWithContext(ctx, s.DataDir); err == nil {
		p.gauge("regent_disk_free_bytes", "Free space where the data folder is.", float64(usage.Free))
	}
}

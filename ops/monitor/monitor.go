// Package monitor lets owners look inside one main: its metrics for Prometheus,
// its profiles, and the vitals that `regent doctor` judges.
//
// Nothing here changes anything, or costs anything until it is asked for, beyond
// two counters for each request. Metrics still answer without the database.
package monitor

import (
	"context"
	"crypto/sha256"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

const (
	// databaseWait is how long a question about trouble waits on a likely cause.
	databaseWait = 2 * time.Second
	// scraperLife is above any interval at which Prometheus works.
	scraperLife = 5 * time.Minute
)

// Service is one main's account of itself.
type Service struct {
	Node    *cluster.Node
	Keeper  *authority.Keeper
	DataDir string

	requests requests

	mu       sync.Mutex
	scrapers map[[sha256.Size]byte]time.Time // owners' credentials, and when each was last let in
}

// Vitals is what only a main itself can tell.
type Vitals struct {
	Main      string    `json:"main"`
	Time      time.Time `json:"time"`
	DiskFree  uint64    `json:"disk_free"` // bytes, where its data folder is
	DiskTotal uint64    `json:"disk_total"`
	// DatabaseAheadMS is how far the database's clock is ahead of this main's.
	DatabaseAheadMS *float64 `json:"database_ahead_ms,omitempty"`
}

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.Raw(api.Spec{Pattern: "GET /api/v1/metrics", Summary: "Give this main's metrics to Prometheus", Access: api.Monitor}, s.metrics),
		api.Raw(api.Spec{Pattern: "GET /api/v1/profiles/{kind}", Summary: "Profile this main, for go tool pprof", Access: api.Owner}, profile),
		api.Read(api.Spec{Pattern: "GET /api/v1/vitals", Summary: "Show this main's clock and disk", Access: api.Diagnostic}, s.vitals),
	}
}

// Guard makes the guard for api.Monitor out of that for api.Diagnostic. Where that
// one cannot check a credential, this takes only an owner's that has been in
// steady use here since it could.
func (s *Service) Guard(diagnostic api.Guard) api.Guard {
	return func(r *http.Request) (api.Caller, error) {
		caller, err := diagnostic(r)
		shown := sha256.Sum256([]byte(r.Header.Get("Authorization") + "\x00" + api.LoginCookie.Get(r)))
		s.mu.Lock()
		defer s.mu.Unlock()
		maps.DeleteFunc(s.scrapers, func(_ [sha256.Size]byte, last time.Time) bool { return time.Since(last) > scraperLife })
		_, known := s.scrapers[shown]
		delete(s.scrapers, shown)
		switch unchecked := caller.Role == ""; {
		case err != nil:
			return caller, err
		case unchecked && !known:
			return caller, authority.ErrUnavailable
		case !unchecked && caller.Role != api.Owner:
			return caller, api.Forbidden("this needs an owner's token, of any scope")
		case s.scrapers == nil:
			s.scrapers = map[[sha256.Size]byte]time.Time{}
		}
		s.scrapers[shown] = time.Now()
		return caller, nil
	}
}

func (s *Service) vitals(ctx context.Context, c *api.Call, _ api.None) (Vitals, error) {
	usage, err := disk.UsageWithContext(ctx, s.DataDir)
	if err != nil {
		return Vitals{}, err
	}
	v := Vitals{Main: s.Node.Self().Name, DiskFree: usage.Free, DiskTotal: usage.Used + usage.Free}
	ctx, cancel := context.WithTimeout(ctx, databaseWait)
	defer cancel()
	asked := time.Now()
	if theirs, err := authority.Value[time.Time](ctx, c.DB, `SELECT clock_timestamp()`); err == nil {
		v.DatabaseAheadMS = new(cluster.Milliseconds(Ahead(theirs, asked, time.Now())))
	}
	v.Time = time.Now().UTC()
	return v, nil
}

// Ahead returns how far another clock is certainly ahead, given what it read at
// some moment between a question and its answer. Behind is negative.
func Ahead(theirs, asked, answered time.Time) time.Duration {
	return max(theirs.Sub(answered), 0) + min(theirs.Sub(asked), 0)
}

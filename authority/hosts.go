package authority

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/regent/regent/cluster"
)

const (
	// lookEvery is how long a promotion can go unnoticed.
	lookEvery = 100 * time.Millisecond
	// hostSilence is how long a silent primary is kept once another takes writes.
	hostSilence = 300 * time.Millisecond
	// outrankedFor lets a primary that still commits prove it, with a change or a
	// mark, so that a standby promoted by mistake draws nobody away.
	outrankedFor = markEvery + 100*time.Millisecond
)

var errNoPrimary = errors.New("no host takes writes")

// hosts keeps a main on the one host of a multi-host URL that takes writes.
//
// Left alone, pgx would try the hosts in turn for each new connection, and keep
// its old ones: a machine that died would cost every call its whole deadline.
// So each host is watched over a connection of its own, and leaving one cuts
// every connection to it. The choice only saves time; the fence judges it.
type hosts struct {
	recorded func() uint64  // Raft's mark
	changed  cluster.Signal // a host has answered
	moved    cluster.Signal
	// committed says that a change was acknowledged since a host last answered.
	// Leaving then would lose it, and with the mark late, nothing would tell.
	committed atomic.Bool

	mu        sync.Mutex
	all       []*host
	chosen    *host
	stay      context.Context // ends on leaving the chosen host
	leave     context.CancelFunc
	outranked time.Time // since when, or zero
}

type host struct {
	name   string
	routes []*pgconn.FallbackConfig // with TLS and without
	sighting
}

// sighting is what a host last said.
type sighting struct {
	at       time.Time
	refusal  error // why it takes no writes
	mark     uint64
	timeline string // rises with each promotion
}

func (s sighting) writable() bool { return !s.at.IsZero() && s.refusal == nil }

// progress orders hosts. Marks past the recorded one do not count: a primary that
// has lost its standbys shows commits that were never acknowledged.
func progress(recorded uint64) func(a, b *host) int {
	return func(a, b *host) int {
		return cmp.Or(cmp.Compare(min(a.mark, recorded), min(b.mark, recorded)), cmp.Compare(a.timeline, b.timeline))
	}
}

func newHosts(config *pgconn.Config, recorded func() uint64) *hosts {
	hs := &hosts{recorded: recorded}
	hs.stay, hs.leave = context.WithCancel(context.Background())
	for _, route := range append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...) {
		_, name := pgconn.NetworkAddress(route.Host, route.Port)
		if len(hs.all) == 0 || hs.all[len(hs.all)-1].name != name {
			hs.all = append(hs.all, &host{name: name})
		}
		last := hs.all[len(hs.all)-1]
		last.routes = append(last.routes, route)
	}
	return hs
}

func (h *host) aim(config *pgx.ConnConfig) {
	first := h.routes[0]
	config.Host, config.Port, config.TLSConfig, config.Fallbacks = first.Host, first.Port, first.TLSConfig, h.routes[1:]
}

// direct points a new connection at the chosen host, for as long as it is chosen.
func (hs *hosts) direct(ctx context.Context, config *pgx.ConnConfig) error {
	for len(hs.all) > 1 {
		changed := hs.changed.Changed()
		if decided, err := hs.tryDirect(config); decided {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (hs *hosts) tryDirect(config *pgx.ConnConfig) (decided bool, _ error) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.chosen != nil && hs.chosen.writable() {
		hs.chosen.aim(config)
		config.DialFunc = tethered(hs.stay, config.DialFunc)
		return true, nil
	}
	var refusals []error
	for _, h := range hs.all {
		if h.refusal == nil {
			return false, nil
		}
		refusals = append(refusals, h.refusal)
	}
	return true, fmt.Errorf("%w: %w", errNoPrimary, errors.Join(refusals...))
}

// primary names the chosen host, if there is a choice.
func (hs *hosts) primary() string {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.chosen == nil {
		return ""
	}
	return hs.chosen.name
}

// note takes in what a host said, and chooses again.
func (hs *hosts) note(h *host, s sighting) {
	defer hs.changed.Notify()
	hs.mu.Lock()
	defer hs.mu.Unlock()
	h.sighting = s
	if hs.committed.Swap(false) {
		hs.outranked = time.Time{}
	}
	fit := slices.DeleteFunc(slices.Clone(hs.all), func(h *host) bool { return !h.writable() || s.at.Sub(h.at) > lookEvery+hostSilence })
	if len(fit) == 0 {
		hs.outranked = time.Time{}
		return
	}
	byProgress := progress(hs.recorded())
	best := slices.MaxFunc(fit, byProgress)
	if slices.Contains(fit, hs.chosen) {
		if byProgress(hs.chosen, best) == 0 {
			hs.outranked = time.Time{}
			return
		}
		if hs.outranked = cmp.Or(hs.outranked, s.at); s.at.Sub(hs.outranked) < outrankedFor {
			return
		}
	}
	hs.leave()
	hs.stay, hs.leave = context.WithCancel(context.Background())
	hs.chosen, hs.outranked = best, time.Time{}
	hs.moved.Notify()
}

// watch asks every host how it stands, until ctx ends.
func (hs *hosts) watch(ctx context.Context, config *pgx.ConnConfig) {
	if len(hs.all) == 1 {
		return
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	for _, h := range hs.all {
		own := config.Copy()
		own.ValidateConnect = nil
		h.aim(own)
		watching.Go(func() {
			for ctx.Err() == nil {
				err := hs.follow(ctx, h, own.Copy())
				hs.note(h, sighting{at: time.Now(), refusal: err})
				cluster.Sleep(ctx, 2*lookEvery)
			}
		})
	}
}

// follow lasts as long as one connection.
func (hs *hosts) follow(ctx context.Context, h *host, config *pgx.ConnConfig) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	config.DialFunc = tethered(ctx, config.DialFunc)
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for ctx.Err() == nil {
		s, err := h.look(ctx, conn)
		if err != nil {
			return fmt.Errorf("%s: %w", h.name, err)
		}
		s.at = time.Now()
		hs.note(h, s)
		cluster.Rest(ctx, lookEvery)
	}
	return ctx.Err()
}

func (h *host) look(ctx context.Context, conn *pgx.Conn) (s sighting, err error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	var readOnly, claimed bool
	err = conn.QueryRow(ctx, `SELECT current_setting('transaction_read_only')::boolean, to_regproc('regent_fence') IS NOT NULL`).Scan(&readOnly, &claimed)
	if readOnly {
		s.refusal = fmt.Errorf("%s is read-only", h.name)
	} else if claimed {
		// Without an answer it only ranks last; a lost connection shows next time.
		_ = conn.QueryRow(ctx, `SELECT mark, left(pg_walfile_name(pg_current_wal_lsn()), 8) FROM authority`).Scan(&s.mark, &s.timeline)
	}
	return s, err
}

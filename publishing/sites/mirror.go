package sites

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/publishing/certificates"
	"github.com/regent/regent/publishing/edge"
)

const (
	mirrorFile = "edge"
	// mirrorFormat is the version of a snapshot, and part of its seal's binding.
	mirrorFormat = 1
	// mirrorEvery is for when the leader's word does not arrive.
	mirrorEvery = 500 * time.Millisecond
	// mirrorTimeout gives up on a silent connection, for another one.
	mirrorTimeout = 3 * time.Second
)

// snapshot is all that an edge serves, at one version.
type snapshot struct {
	Version      int64               `json:"version"`
	Routes       []edge.Route        `json:"routes"`
	Certificates []certificates.Pair `json:"certificates"`
	Floor        floor               `json:"floor"`
}

// floor is how far the database was known to have come. A main that restarts
// with no quorum has only an older mark from Raft.
type floor struct {
	Generation cluster.Generation `json:"generation"`
	Mark       uint64             `json:"mark"`
}

type sealedSnapshot struct {
	Format int    `json:"format"`
	Sealed []byte `json:"sealed"`
}

func mirrorBinding() string { return fmt.Sprint("edge snapshot ", mirrorFormat) }

// mirror keeps this main's edge in step with the database, and a copy in the
// data folder. Only a whole read of the right database replaces either.
type mirror struct {
	node  *cluster.Node
	store certificates.Store
	edge  *edge.Edge
	log   *slog.Logger
	wake  cluster.Signal

	version  atomic.Int64
	floor    floor
	unsaved  *snapshot
	upcoming atomic.Pointer[chan struct{}] // closed by the next look to begin
}

func (m *mirror) recall() error {
	saved, err := cluster.Recall[sealedSnapshot](m.node, mirrorFile)
	if err != nil || saved.Sealed == nil {
		return err
	} else if saved.Format > mirrorFormat {
		return fmt.Errorf("it has format %d, and this regent reads up to %d", saved.Format, mirrorFormat)
	}
	plain, err := m.store.Keys.Open(saved.Sealed, mirrorBinding())
	if err != nil {
		return err
	}
	var s snapshot
	if err := json.Unmarshal(plain, &s); err != nil {
		return err
	}
	return m.use(s)
}

func (m *mirror) use(s snapshot) (err error) {
	parsed := make([]tls.Certificate, len(s.Certificates))
	for i, pair := range s.Certificates {
		if parsed[i], err = tls.X509KeyPair(pair.Chain, pair.Key); err != nil {
			return fmt.Errorf("the certificate %s: %w", pair.Name, err)
		}
	}
	m.edge.Use(edge.NewTable(s.Routes, parsed))
	m.version.Store(s.Version)
	m.floor = s.Floor
	return nil
}

func (m *mirror) follow(ctx context.Context) {
	for logged := ""; ctx.Err() == nil; {
		woken := m.wake.Changed()
		done := *m.upcoming.Swap(new(make(chan struct{})))
		err := m.read(ctx)
		if m.unsaved != nil && m.store.Keys.Current() != "" { // a main that has just started has no key to seal with
			err = errors.Join(err, m.save())
		}
		close(done)
		if err == nil {
			logged = ""
		} else if logged != err.Error() && ctx.Err() == nil {
			logged = err.Error()
			m.log.Warn("the edge goes on with the routes that it has", "error", err)
		}
		read := time.Now()
		select {
		case <-cluster.Next(mirrorEvery):
		case <-woken:
			time.Sleep(minRest - time.Since(read))
		case <-ctx.Done():
		}
	}
}

// catchUp returns once the edge has all that was committed before the call, or
// has failed to read it.
func (m *mirror) catchUp() {
	done := *m.upcoming.Load()
	m.wake.Notify()
	select {
	case <-done:
	case <-time.After(askTimeout * 3 / 4):
	}
}

func (m *mirror) read(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, mirrorTimeout)
	defer cancel()
	// A database that is another cluster's, or is behind, must not reopen a site.
	roster := m.node.Roster()
	s := snapshot{Floor: floor{roster.Generation, m.node.Mark().Count}}
	if m.floor.Generation == roster.Generation {
		s.Floor.Mark = max(s.Floor.Mark, m.floor.Mark)
	}
	s.Version, err = authority.Value[int64](ctx, m.store.DB, `SELECT coalesce((SELECT version FROM edge_version), 0) FROM authority WHERE cluster = $1 AND mark >= $2`,
		roster.Cluster, s.Floor.Mark)
	switch {
	case (errors.Is(err, authority.ErrNoRows) || errors.Is(err, authority.ErrBehind)) && m.version.Load() != 0:
		return errors.New("the database is behind, or is another cluster's")
	case err != nil:
		return nil // the main's health reports it
	case s.Version == m.version.Load():
		return nil
	}
	if s.Routes, err = authority.All[edge.Route](ctx, m.store.DB, `SELECT hostname, serving, wanted FROM sites WHERE wanted IS NOT NULL`); err != nil {
		return err
	}
	if s.Certificates, err = m.store.Pairs(ctx); err != nil {
		return err
	}
	if err = m.use(s); err == nil {
		m.unsaved = &s
	}
	return err
}

func (m *mirror) save() error {
	plain, err := json.Marshal(m.unsaved)
	if err != nil {
		return err
	}
	sealed, err := m.store.Keys.Seal(plain, mirrorBinding())
	if err == nil {
		err = m.node.Remember(mirrorFile, sealedSnapshot{mirrorFormat, sealed})
	}
	if err == nil {
		m.unsaved = nil
	}
	return err
}

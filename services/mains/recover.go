package mains

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/vault"
)

// Recovery is the plan for rebuilding a cluster from one main.
type Recovery struct {
	Survivor   cluster.Main       `json:"survivor"`
	Removed    []cluster.Main     `json:"removed"`
	Answering  []string           `json:"answering"` // the names of those that are running
	Database   authority.Standing `json:"database"`  // as it was found
	Generation uint64             `json:"generation"`
	Rotate     []Exposure         `json:"rotate"`
}

func (r Recovery) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "Main %s becomes the only main, in generation %d. The database is at generation %d, epoch %d, and keeps its data.\nRemoved for good:\n",
		r.Survivor.Name, r.Generation, r.Database.Generation, r.Database.Epoch)
	for _, m := range r.Removed {
		fmt.Fprintf(&out, "  - main %s at %s\n", m.Name, m.Address)
	}
	if len(r.Answering) > 0 {
		fmt.Fprintf(&out, "Still running, though too few for a quorum: %s.\n", strings.Join(r.Answering, ", "))
	}
	if r.Database.Led {
		out.WriteString("A LEADER IS WRITING TO THE DATABASE NOW, so a majority is alive and only cut off from here. This fences it out; mending the network may be all that is needed.\n")
	}
	if r.Database.Behind {
		out.WriteString("The database has lost commits, so changes will stay refused. `regent cluster status` will say what to do.\n")
	}
	return out.String()
}

// Recover makes the stopped main in dir the only one of its cluster, in a
// generation that is also above the given one. confirm is shown the plan, and
// stops the recovery by returning an error.
//
// The database is fenced first. So a recovery that is cut short leaves no main
// able to write, never two, and running it again finishes it.
func Recover(ctx context.Context, dir string, db *authority.DB, above uint64, confirm func(Recovery) error) (r Recovery, _ error) {
	if !cluster.Joined(dir) || cluster.Quarantined(dir) {
		return r, fmt.Errorf("%s is not the data folder of a main that has run", dir)
	}
	folder, err := cluster.OpenFolder(dir)
	if errors.Is(err, cluster.ErrInUse) {
		return r, fmt.Errorf("the main in %s is running; stop it first", dir)
	} else if err != nil {
		return r, err
	}
	defer folder.Close()
	survivor, err := folder.Survivor()
	if err != nil {
		return r, err
	}
	if r, err = planRecovery(ctx, survivor, db, above); err != nil {
		return r, err
	}
	if err := confirm(r); err != nil {
		return r, err
	}
	a, err := db.Supersede(ctx, cluster.Generation{Counter: r.Generation, ID: rand.Text()}, func(ctx context.Context, tx *authority.Tx) error {
		tx.Audit(authority.Entry{Actor: "host", Action: "cluster.recover", Subject: r.Survivor.Name})
		return useNewestKey(ctx, tx, survivor) // again, since a leader may have made one meanwhile
	})
	if errors.Is(err, authority.ErrFenced) {
		return r, errors.New("another main was recovered meanwhile, and nothing was changed; join this host to that one")
	} else if err == nil {
		err = survivor.Recover(a)
	}
	if err != nil {
		return r, fmt.Errorf("the recovery did not finish; run it again: %w", err)
	}
	return r, nil
}

func planRecovery(ctx context.Context, s *cluster.Survivor, db *authority.DB, above uint64) (r Recovery, err error) {
	r = Recovery{Survivor: s.Self, Removed: []cluster.Main{}, Answering: []string{}, Rotate: exposures}
	for _, m := range s.Roster.Mains {
		if m != s.Self {
			r.Removed = append(r.Removed, m)
		}
	}
	answering, quorum := s.Answering(ctx)
	for _, m := range answering {
		r.Answering = append(r.Answering, m.Name)
	}
	if r.Database, err = db.Standing(ctx, s.Roster.Cluster, s.Mark); err != nil {
		return r, err
	}
	// A quorum is of no use once its generation is outranked.
	highest := max(r.Database.Generation, above)
	if quorum && highest <= s.Roster.Generation.Counter {
		return r, fmt.Errorf("no recovery is needed: with main %s, a quorum would be running; start it", s.Self.Name)
	}
	r.Generation = max(highest, s.Roster.Generation.Counter) + 1
	return r, useNewestKey(ctx, db, s)
}

func useNewestKey(ctx context.Context, q authority.Querier, s *cluster.Survivor) error {
	key, err := vault.NewestKey(ctx, q)
	if err != nil {
		return err
	}
	return s.UseKey(key)
}

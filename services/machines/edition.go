package machines

import (
	"maps"
	"slices"
)

// enrolled is a machine as the roll has it.
type enrolled struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// edition is the roll at one version. It does not change.
type edition struct {
	Version string              `json:"version"`
	Keys    map[string]enrolled `json:"keys"`
	// Revoked holds machine IDs and only grows, even if the database goes back.
	Revoked map[string]bool `json:"revoked"`
}

type rollRow struct {
	enrolled
	Keys    []string
	Revoked bool
}

func (e *edition) next(version string, rows []rollRow) *edition {
	next := &edition{Version: version, Keys: map[string]enrolled{}, Revoked: map[string]bool{}}
	maps.Copy(next.Revoked, e.Revoked)
	for _, row := range rows {
		if row.Revoked || next.Revoked[row.ID] {
			next.Revoked[row.ID] = true
			continue
		}
		for _, keyID := range row.Keys {
			next.Keys[keyID] = row.enrolled
		}
	}
	return next
}

func (e *edition) without(revoked map[string]bool) *edition {
	next := &edition{Version: e.Version, Keys: maps.Clone(e.Keys), Revoked: maps.Clone(revoked)}
	maps.Copy(next.Revoked, e.Revoked)
	maps.DeleteFunc(next.Keys, func(_ string, m enrolled) bool { return revoked[m.ID] })
	return next
}

// shutOut returns the machines that are revoked, and those of old that a database
// which went back has lost. Nobody could see or revoke one that kept its link.
func (e *edition) shutOut(old *edition) []string {
	out := map[string]bool{}
	for _, m := range old.Keys {
		out[m.ID] = true
	}
	for _, m := range e.Keys {
		delete(out, m.ID)
	}
	maps.Copy(out, e.Revoked)
	return slices.Collect(maps.Keys(out))
}

package sessions

import (
	"context"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/redact"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/projects"
	"github.com/regent/regent/services/vault"
)

// branchPrefix has no slash, which a branch named regent would be in the way of.
const branchPrefix = "regent-"

// Worktree describes a session's own checkout, if it has one.
type Worktree struct {
	Repository string `json:"repository,omitempty"`
	Base       string `json:"base,omitempty"`
	Branch     string `json:"branch,omitempty"`
	// WorktreeKept says where it outlasts the session's archiving, and why.
	WorktreeKept string `json:"worktree_kept,omitempty"`
}

func (w Worktree) checkout(id string) *link.Checkout {
	if w.Repository == "" {
		return nil
	}
	return &link.Checkout{Repository: w.Repository, Base: w.Base, Branch: branchPrefix + id}
}

func (n New) checkWorktree() error {
	switch {
	case n.Worktree == nil || !*n.Worktree:
	case n.Project == "":
		return api.Invalid("worktree needs a project that has a repository")
	case n.Dir != "" && (!filepath.IsLocal(n.Dir) || strings.HasPrefix(n.Dir, "~")):
		return api.Invalid("with worktree, dir must be a relative path within it")
	}
	return nil
}

// checkout returns the repository of which n gets a worktree. If it gets none, and
// names no folder, it is given the repository itself.
func (l lookups) checkout(ctx context.Context, n *New, machineID string) (none projects.Repository, err error) {
	key := [2]string{string(n.Project), machineID}
	repository, known := l.repositories[key]
	if !known && n.Project != "" {
		if repository, err = projects.RepositoryOn(ctx, l.tx, n.Project, machineID); err != nil {
			return none, err
		}
		l.repositories[key] = repository
	}
	switch asked := n.Worktree != nil && *n.Worktree; {
	case asked && repository.Path == "":
		return none, api.Invalid("project %[1]s has no repository on that machine; name one with `regent project repo set %[1]s`", n.Project)
	case asked, n.Worktree == nil && n.Agent != "" && n.Dir == "":
		return repository, nil
	case n.Dir == "":
		n.Dir = repository.Path
	}
	return none, nil
}

// Changes is all that a session's worktree has beyond its merge base, committed or not.
type Changes struct {
	Worktree  string             `json:"worktree"` // its path
	Branch    string             `json:"branch"`
	Base      string             `json:"base"`
	MergeBase string             `json:"merge_base"`
	Files     []link.ChangedFile `json:"files"`
	Patch     string             `json:"patch"`
	Truncated bool               `json:"truncated"`
}

// changes reads from the machine, over this main's own link.
func (s *Service) changes(ctx context.Context, c *api.Call, in ref) (Changes, error) {
	session, err := s.Find(ctx, c, in.ID, View)
	switch {
	case err != nil:
		return Changes{}, err
	case session.Repository == "":
		return Changes{}, api.Conflict("session %s has no worktree of its own", session.ID)
	case session.ArchivedAt != nil:
		return Changes{}, api.Errorf(http.StatusGone, "session %[1]s is archived; `regent session show %[1]s` says if its worktree was kept", session.ID)
	}
	secrets, err := vault.Environment(ctx, c.DB, s.Keys, session.Project)
	if err != nil {
		return Changes{}, err
	}
	conn, err := s.Reach(ctx, session)
	if err != nil {
		return Changes{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	var found link.Changes
	if conn, err = conn.Bulk(ctx); err == nil {
		found, err = link.ReadChanges.Call(ctx, conn, session.ID)
	}
	if err != nil {
		return Changes{}, api.Errorf(http.StatusBadGateway, "machine %s did not give the changes: %v", session.Machine, err)
	}
	patch := redact.New(slices.Collect(maps.Values(secrets))).Text(string(found.Patch))
	return Changes{found.Worktree, session.Branch, found.Base, found.MergeBase, found.Files, strings.ToValidUTF8(patch, "\uFFFD"), found.Truncated}, nil
}

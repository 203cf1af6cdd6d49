package worktree_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/worktree"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "worktree" {
		_ = worktree.Serve(os.Stdin, os.Stdout)
		return
	}
	m.Run()
}

var env = []string{"PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0", "GIT_CONFIG_NOSYSTEM=1",
	"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.test", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.test"}

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, env
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func repository(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "-it's a $repo")
	require.NoError(t, os.Mkdir(dir, 0o700))
	sh(t, dir, `git init -qb main; echo one >a; echo two >b; echo .env >.gitignore; git add .; git commit -qm first`)
	return dir
}

func keeper(t *testing.T) worktree.Keeper {
	self, err := os.Executable()
	require.NoError(t, err)
	return worktree.Keeper{Folder: t.TempDir(), Regent: self, Env: env}
}

func prepare(ctx context.Context, k worktree.Keeper, repo, id string) (string, error) {
	return k.Prepare(ctx, id, link.Checkout{Repository: repo, Branch: "regent-" + id})
}

func TestConcurrentLaunchesGetWholeCheckouts(t *testing.T) {
	t.Parallel()
	repo := repository(t)
	paths := make([]string, 6)
	var launches sync.WaitGroup
	for i := range paths {
		k := keeper(t)
		launches.Go(func() {
			var err error
			paths[i], err = prepare(t.Context(), k, repo, fmt.Sprint("s", i/2)) // two at each
			assert.NoError(t, err)
		})
	}
	launches.Wait()
	for i, path := range paths {
		assert.Equal(t, fmt.Sprint("## regent-s", i/2, "\none\ntwo"), sh(t, path, `git status -sb; cat a b`))
	}
	assert.Equal(t, "4", sh(t, repo, `git status -s; git worktree prune -v; git worktree list | wc -l`))
}

func TestACrashLeavesNoHalfMadeCheckout(t *testing.T) {
	t.Parallel()
	repo, k := repository(t), keeper(t)
	sh(t, repo, `echo 'b filter=stall' >.git/info/attributes; git config filter.stall.smudge 'sleep 600'`)
	ctx, crash := context.WithCancel(t.Context())
	go func() {
		defer crash()
		assert.Eventually(t, func() bool { return exists(repo + "/.regent/making/crashed/a") }, time.Minute, 5*time.Millisecond)
	}()
	_, err := prepare(ctx, k, repo, "crashed")
	require.Error(t, err)
	assert.Empty(t, sh(t, repo, `ls .regent/worktrees; git config --unset filter.stall.smudge`))
	_, err = k.Changes(t.Context())
	assert.ErrorIs(t, err, worktree.ErrNone)

	_, err = prepare(t.Context(), keeper(t), repo, "other")
	require.NoError(t, err)
	assert.NotContains(t, sh(t, repo, `ls .regent/making; git worktree list; git branch`), "crashed")
	path, err := prepare(t.Context(), k, repo, "crashed")
	require.NoError(t, err)
	assert.Equal(t, "one\ntwo", sh(t, path, `git status -s; cat a b`))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestWhatCannotBeCheckedOut(t *testing.T) {
	t.Parallel()
	repo, linked := repository(t), repository(t)
	sh(t, repo, `mkdir sub`)
	sh(t, linked, `mkdir .regent mine; touch mine/work; ln -s ../mine .regent/making; git add .regent; git commit -qm link`)
	for want, checkout := range map[string]link.Checkout{
		"not a git repository":          {Repository: t.TempDir()},
		"it tracks .regent":             {Repository: linked, Branch: "regent-s"},
		"not the top":                   {Repository: repo + "/sub"},
		`"--all" is not a commit there`: {Repository: repo, Base: "--all"},
	} {
		_, err := keeper(t).Prepare(t.Context(), "s", checkout)
		assert.ErrorContains(t, err, want)
	}
	assert.FileExists(t, linked+"/mine/work")
}

func TestChangesAreAgainstTheMergeBaseAndRunNothing(t *testing.T) {
	t.Parallel()
	repo, k, trap := repository(t), keeper(t), filepath.Join(t.TempDir(), "trap")
	require.NoError(t, os.WriteFile(trap, []byte("#!/bin/sh\ntouch \"$0.sprung\" "+trap+".sprung\n"), 0o700))
	arm := fmt.Sprintf(`for h in post-checkout reference-transaction post-index-change; do cp %[1]s .git/hooks/$h; done; echo '* diff=x' >.git/info/attributes
		for key in core.fsmonitor core.pager diff.external diff.x.textconv; do git config $key %[1]s; done; git config color.ui always; git config diff.noprefix true`, trap)
	sh(t, repo, arm)
	path, err := prepare(t.Context(), k, repo, "s")
	require.NoError(t, err)
	require.NoFileExists(t, trap+".sprung")

	sh(t, repo, `echo later >b; git commit -qam later`)
	sh(t, path, `echo committed >>a; git commit -qam mine; echo edited >>a; echo new >'--new	é'; printf '\0' >bin; echo x >.env; git init -q nested; rm `+trap+`.sprung`)
	changes, err := k.Changes(t.Context())
	require.NoError(t, err)
	assert.NoFileExists(t, trap+".sprung")
	assert.Equal(t, []link.ChangedFile{{Path: "--new\té", Added: 1}, {Path: "a", Added: 2}, {Path: "bin", Binary: true}}, changes.Files)
	assert.Contains(t, string(changes.Patch), "+++ b/a\n@@ -1 +1,3 @@\n one\n+committed\n+edited\n")
	assert.Equal(t, "main", changes.Base)
	assert.Contains(t, sh(t, path, `git status --porcelain`), "?? bin", "its own index is left alone")

	sh(t, path, `seq 300000 >long`)
	changes, err = k.Changes(t.Context())
	require.NoError(t, err)
	assert.True(t, changes.Truncated)
	assert.Len(t, changes.Files, 4)
}

func TestRemovalLosesNothing(t *testing.T) {
	t.Parallel()
	repo := repository(t)
	sh(t, repo, `git config status.showUntrackedFiles no; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib; git commit -qm submodule`)
	for i, c := range []struct{ work, kept string }{
		{`true`, ""},
		{`echo x >>a; git commit -qam done`, ""},
		{`echo x >>a`, "uncommitted changes"},
		{`echo x >new`, "uncommitted changes"},
		{`echo x >.env`, "git ignores"},
		{`echo x >lib/new`, "submodule's folder"},
		{`git update-index --assume-unchanged a; echo x >>a`, "overlook"},
		{`git checkout -q --detach; git commit -qm adrift --allow-empty`, "no branch"},
	} {
		k := keeper(t)
		path, err := prepare(t.Context(), k, repo, fmt.Sprint("s", i))
		require.NoError(t, err)
		sh(t, path, c.work)
		kept := k.Remove(t.Context())
		assert.Contains(t, kept, c.kept, c.work)
		assert.Equal(t, c.kept != "", exists(path), "%s: %s", c.work, kept)
	}
	branches := sh(t, repo, `git branch`)
	assert.NotContains(t, branches, "regent-s0")
	assert.Contains(t, branches, "regent-s1")
}

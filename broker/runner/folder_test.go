package runner_test

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/runner"
)

func TestAnAttemptIsClaimedOnceAndOnlyAfterTheLastHasEnded(t *testing.T) {
	folder := runner.Folder(t.TempDir())
	for attempt := 1; attempt <= 3; attempt++ {
		var racing sync.WaitGroup
		var winners atomic.Int32
		for range 16 {
			racing.Go(func() {
				if mine, err := folder.Claim(link.Status{Attempt: attempt, State: link.Running}); assert.NoError(t, err) && mine {
					winners.Add(1)
				}
			})
		}
		racing.Wait()
		require.EqualValues(t, 1, winners.Load())

		_, err := folder.Claim(link.Status{Attempt: attempt + 1, State: link.Running})
		require.ErrorContains(t, err, "still running")
		require.NoError(t, folder.Finish(link.Status{Attempt: attempt, State: link.Exited}))
		mine, err := folder.Claim(link.Status{Attempt: 1, State: link.Running})
		require.NoError(t, err)
		require.False(t, mine)
	}
}

func TestAClaimThatNeverReachedTheDiskIsNone(t *testing.T) {
	for _, torn := range []string{"", "\x00\x00\x00"} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "status.json"), []byte(torn), 0o600))
		mine, err := runner.Folder(dir).Claim(link.Status{Attempt: 1, State: link.Running})
		require.NoError(t, err)
		require.True(t, mine)
	}
}

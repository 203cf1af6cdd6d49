package sessions

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/link"
)

func TestBackoffIsBoundedAndStartsOver(t *testing.T) {
	s := Session{Restart: Always, Attempt: 1}
	exitAfter := func(ran time.Duration) (backoff time.Duration) {
		began := time.Now()
		s, backoff = s.after(link.Status{Attempt: s.Attempt, State: link.Exited, ExitCode: new(int32(1)), StartedAt: &began, EndedAt: new(began.Add(ran))})
		return backoff
	}
	for _, want := range []time.Duration{1, 2, 4, 8, 16, 32} {
		require.Equal(t, want*time.Second, exitAfter(time.Second))
	}
	for range 100 {
		require.Equal(t, time.Minute, exitAfter(time.Second))
	}
	require.Equal(t, time.Second, exitAfter(time.Hour))
	require.Equal(t, 108, s.Attempt)

	s.StopRequestedAt = new(time.Now())
	s, _ = s.after(link.Status{Attempt: s.Attempt, State: link.Cancelled, EndedAt: s.StopRequestedAt})
	require.Equal(t, []any{link.Exited, int32(1)}, []any{s.State, *s.ExitCode}, "stopped between attempts, it ends as the last one did")
}

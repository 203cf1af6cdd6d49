package runner

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker/redact"
)

func TestTypingEchoesWhileTheLogWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log, screen strings.Builder
		r := newRedaction(redact.New([]string{"hunter2"}), &log, &screen)
		emit := func(text string, pause time.Duration) []string {
			_, _ = io.WriteString(r, text)
			time.Sleep(pause)
			synctest.Wait()
			r.mu.Lock()
			defer r.mu.Unlock()
			return []string{log.String(), screen.String()}
		}
		require.Equal(t, []string{"$ ", "$ h"}, emit("$ h", echoAfter))
		require.Equal(t, []string{"$ hi ", "$ hi "}, emit("i hunter", echoAfter))
		require.Equal(t, []string{"$ hi [redacted] ", "$ hi [redacted] hunter"}, emit("2 hunter", showAfter))
		r.flush()
		require.Equal(t, screen.String(), log.String())
	})
}

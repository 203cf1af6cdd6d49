package cluster_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
)

func TestAnAnswerIsAlwaysToTheQuestionThatWasAsked(t *testing.T) {
	t.Parallel()
	ns := regenttest.StartNodes(t, 3, regenttest.Lead)
	asker := ns.Leader()
	asked := ns.Other(asker)
	wantAnswer := func(want string) {
		t.Helper()
		asked.Answer("now", func() any { return want })
		var got string
		require.NoError(t, asker.Ask(t.Context(), asked.Self(), "now", &got))
		assert.Equal(t, want, got)
	}
	wantAnswer("first")
	wantAnswer("on the same connection")

	ctx, giveUp := context.WithCancel(t.Context())
	late := make(chan string, 1)
	asked.Answer("slow", func() any { giveUp(); return <-late })
	require.Error(t, asker.Ask(ctx, asked.Self(), "slow", new(string)))
	late <- "too late"
	wantAnswer("after one was given up")

	require.Error(t, asker.Ask(t.Context(), asked.Self(), "unknown", new(string)))
	wantAnswer("after one was refused")

	asked.Stop()
	ns.Start(asked)
	ns.AwaitHealthy()
	wantAnswer("after a restart")
}

package timeline

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/qualify/clustertrial/history"
	"github.com/regent/regent/qualify/clustertrial/judge"
)

func TestBarsStandWhereThingsHappened(t *testing.T) {
	at := func(from, to time.Duration) history.Span {
		return history.Span{From: from * time.Second, To: to * time.Second}
	}
	h := &history.History{
		Mains: []string{"a", "b"}, Storm: at(2, 8), // so the page is ten seconds wide
		Faults:  []history.Fault{{Span: at(3, 5), Kind: "kill", Target: "a"}},
		Calls:   []history.Call{{Op: history.Create, Tries: []history.Try{{Span: at(3, 4), Status: 201}}}},
		Visits:  []history.Visit{{Span: at(3, 4), Main: "a", Problem: `"><script>`}, {Span: at(5, 6), Main: "a", Problem: "still"}},
		Commits: []history.Commit{{Epoch: 1, Action: history.Takeover, Subject: "a"}, {At: 4 * time.Second, Epoch: 2, Action: history.Takeover, Subject: "b"}},
	}
	var page strings.Builder
	require.NoError(t, Draw(&page, h, "failed", []judge.Verdict{{Name: "site", Examples: []string{"<script>"}}}))
	for _, bar := range []string{
		`left:30.000%;width:20.000%;" title="kill of a`,
		`left:0.000%;width:40.000%;" title="epoch 1`,
		`left:40.000%;width:60.000%;" title="epoch 2`,
		`left:20.000%;width:20.000%;" title="no change`,
		`left:30.000%;width:30.000%;" title="&#34;&gt;&lt;script`,
	} {
		assert.Contains(t, page.String(), bar)
	}
	assert.NotRegexp(t, `<script|src=|href=|url\(`, page.String())
}

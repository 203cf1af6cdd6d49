package authority

import (
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhichHostIsChosen(t *testing.T) {
	config, err := pgconn.ParseConfig("postgres://127.0.0.1:1,127.0.0.1:2/regent?sslmode=prefer")
	require.NoError(t, err)
	recorded := uint64(1)
	hs := newHosts(config, func() uint64 { return recorded })
	require.Len(t, hs.all, 2, "a host's ways in, with TLS and without, are one host")
	a, b, now := hs.all[0], hs.all[1], time.Unix(1, 0)
	// after has each host that is given say the same for a while.
	after := func(d time.Duration, says map[*host]sighting) *host {
		for end := now.Add(d); now.Before(end); now = now.Add(lookEvery) {
			for h, s := range says {
				s.at = now
				hs.note(h, s)
			}
		}
		return hs.chosen
	}
	type says = map[*host]sighting
	standby := sighting{refusal: errors.New("read-only")}

	require.Same(t, b, after(lookEvery, says{a: standby, b: {mark: 1, timeline: "1"}}))
	stay := hs.stay
	assert.Same(t, b, after(time.Minute, says{a: standby}), "silence alone moves nobody")
	assert.Same(t, b, after(lookEvery, says{b: {mark: 1, timeline: "1"}}))
	assert.Same(t, b, after(markEvery, says{a: {mark: 1, timeline: "2"}, b: {mark: 1, timeline: "1"}}), "a standby is promoted by mistake")
	for range 10 {
		hs.committed.Store(true)
		assert.Same(t, b, after(markEvery, says{a: {mark: 1, timeline: "2"}, b: {mark: 1, timeline: "1"}}), "the mark is late, and changes are acknowledged")
	}
	recorded = 2
	assert.Same(t, b, after(time.Minute, says{a: {mark: 1, timeline: "2"}, b: {mark: 2, timeline: "1"}}), "and the primary commits")
	require.NoError(t, stay.Err())

	assert.Same(t, a, after(time.Second, says{a: {mark: 2, timeline: "2"}, b: {mark: 3, timeline: "1"}}), "the old primary's commits are acknowledged no more")
	require.Error(t, stay.Err(), "its connections are cut")
	assert.Same(t, b, after(time.Second, says{b: {mark: 1, timeline: "1"}}), "the chosen one is silent")
	assert.Same(t, a, after(time.Second, says{a: {mark: 2, timeline: "1"}, b: {mark: 1, timeline: "2"}}), "the copy that has the commits is back")
	assert.Same(t, b, after(lookEvery, says{a: standby, b: {mark: 1, timeline: "2"}}))
}

package cluster_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/regenttest"
)

func rotate(t *testing.T, ns *regenttest.Nodes) (key string, sealed []byte) {
	t.Helper()
	regenttest.Await(t, "the key is rotated", func() bool {
		leader := ns.Leader()
		var err error
		if key, err = leader.RotateKey(t.Context()); err == nil {
			sealed, err = leader.Keys().Seal([]byte("value"), "row")
		}
		return err == nil
	})
	return key, sealed
}

func wantOpens(t *testing.T, n *regenttest.Node, sealed []byte) {
	t.Helper()
	regenttest.Await(t, "main "+n.Name+" opens the value", func() bool {
		plain, _ := n.Keys().Open(sealed, "row")
		return string(plain) == "value"
	})
}

func keysOnDisk(t *testing.T, n *regenttest.Node) [][]byte {
	t.Helper()
	var file struct {
		Value struct {
			Keys [][]byte `json:"master_keys"`
		}
	}
	data, err := os.ReadFile(filepath.Join(n.Dir, "keyring.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &file))
	return file.Value.Keys
}

func TestASealedValueOpensOnlyUnalteredAndInItsRow(t *testing.T) {
	t.Parallel()
	ns := regenttest.StartNodes(t, 1, regenttest.Lead)
	keys := ns.Leader().Keys()
	_, sealed := rotate(t, ns)
	_, err := keys.Open(sealed, "another row")
	require.Error(t, err)
	for i := cluster.LabelSize; i < len(sealed); i++ {
		altered := slices.Clone(sealed)
		altered[i] ^= 1
		_, err := keys.Open(altered, "row")
		require.Error(t, err, "byte %d", i)
		_, err = keys.Open(sealed[:i], "row")
		require.Error(t, err, "cut at %d", i)
	}

	rotate(t, ns)
	require.Contains(t, keys.Outdated(), sealed[:cluster.LabelSize])
	envelope, err := keys.Reseal(sealed[:cluster.EnvelopeSize])
	require.NoError(t, err)
	require.NotContains(t, keys.Outdated(), envelope[:cluster.LabelSize])
	wantOpens(t, ns.Leader(), append(envelope, sealed[cluster.EnvelopeSize:]...))
}

func TestAKeyIsNotUsedUntilAMajorityHasSavedIt(t *testing.T) {
	t.Parallel()
	ns := regenttest.StartNodes(t, 3, regenttest.Lead)
	leader := ns.Leader()
	before := leader.Keys().Current()
	var blocked []string
	for _, n := range ns.All {
		if path := filepath.Join(n.Dir, "keyring.json"); n != leader { // no file can replace a folder
			require.NoError(t, os.Remove(path))
			require.NoError(t, os.Mkdir(path, 0o700))
			blocked = append(blocked, path)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	_, err := leader.RotateKey(ctx)
	require.Error(t, err)
	require.Equal(t, before, leader.Keys().Current())

	require.NoError(t, os.Remove(blocked[0]))
	key, _ := rotate(t, ns)
	require.NotEqual(t, before, key)
}

func TestAMainThatWasAwayFetchesKeysAndARemovedOneGetsNone(t *testing.T) {
	t.Parallel()
	ns := regenttest.StartNodes(t, 3, regenttest.Lead)
	away := ns.Other(ns.Leader())
	away.Stop()
	_, sealed := rotate(t, ns)

	// The one main left to ask is the one that did not make the key.
	maker := ns.Leader()
	maker.Stop()
	ns.Start(away)
	wantOpens(t, away, sealed)
	ns.Start(maker)
	ns.AwaitHealthy()

	removed := ns.Other(ns.Leader())
	self, known := removed.Self(), keysOnDisk(t, removed)
	regenttest.Await(t, "the main is removed", func() bool { return ns.Leader(removed).Remove(t.Context(), self) == nil })
	_, sealed = rotate(t, ns)
	for _, n := range ns.All {
		if n != removed {
			wantOpens(t, n, sealed)
			var answer any
			require.Error(t, removed.Ask(t.Context(), n.Self(), "keys", &answer))
		}
	}
	require.Equal(t, known, keysOnDisk(t, removed))

	removed.Stop()
	newcomer := ns.Add()
	ns.Start(newcomer)
	wantOpens(t, newcomer, sealed)
}

package sites

import (
	"maps"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/regent/regent/publishing/edge"
)

func TestAddressesAreWithdrawnWithDampingAndNeverTheLast(t *testing.T) {
	now, stored, seen := time.Unix(0, 0), map[string]listing{}, map[string]sighting{}
	set := func(id string, up bool) {
		if seen[id] = (sighting{Name: id, Since: now}); up {
			seen[id] = sighting{Name: id, Since: now, Addresses: []string{id}}
		}
	}
	after := func(d time.Duration) (listed string) {
		now = now.Add(d)
		stored = relist(stored, seen, now)
		for _, id := range slices.Sorted(maps.Keys(stored)) {
			if stored[id].Listed {
				listed += id
			}
		}
		return listed
	}
	set("a", true)
	set("b", true)
	set("c", true)
	set("d", false)
	assert.Equal(t, "abc", after(0))

	after(time.Hour)
	set("a", false)
	assert.Equal(t, "abc", after(withdrawAfter-1), "a restart costs no change")
	assert.Equal(t, "bc", after(1))
	for flaps := range 3 {
		set("a", true)
		assert.Equal(t, "bc", after(restoreAfter<<flaps-1))
		assert.Equal(t, "abc", after(1))
		set("a", false)
		assert.Equal(t, "bc", after(withdrawAfter))
	}

	set("b", false)
	set("c", false)
	assert.Equal(t, "bc", after(time.Hour), "with none up, nothing changes")
	set("a", true)
	assert.Equal(t, "a", after(0), "a flapping edge is better than a dead one")

	delete(seen, "a")
	assert.Equal(t, "a", after(time.Hour), "even a removed main stays until another is up")
	set("b", true)
	assert.Equal(t, "b", after(0))
	assert.NotContains(t, stored, "a")
}

func TestTheOldPlaceNeverGainsVisitorsDuringAChange(t *testing.T) {
	target := func(port int, public bool, networks ...string) Target {
		t := Target{Target: edge.Target{Port: port, Public: public}}
		for _, network := range networks {
			t.Allow = append(t.Allow, netip.MustParsePrefix(network))
		}
		return t
	}
	for _, c := range []struct {
		before, wanted Target
		meanwhile      string
	}{
		{target(1, false), target(1, true), "anyone"},
		{target(1, false), target(2, true), "loopback only"},
		{target(1, true), target(2, true), "anyone"},
		{target(1, true), target(2, false, "10.0.0.0/8"), "loopback, 10.0.0.0/8 only"},
		{target(1, false, "10.1.0.0/16", "192.0.2.0/24"), target(2, false, "10.0.0.0/8", "198.51.100.0/24"), "loopback, 10.1.0.0/16 only"},
	} {
		r := row{Serving: &c.before}
		r.want(c.wanted)
		assert.Equal(t, c.meanwhile, r.Serving.Audience())
		assert.Equal(t, 1, r.Serving.Port)
	}
}

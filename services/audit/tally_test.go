package audit

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
)

func TestAFloodFromManyAddressesIsCountedInBoundedMemory(t *testing.T) {
	flooded := tally{strangers: true}
	for i := range 100_000 {
		entry := authority.Entry{Actor: fmt.Sprint("who\x00\xff", i), Address: fmt.Sprint(i), Action: "login.create"}
		flooded.add(counted{storable(authority.Attempt{Entry: entry, Refusal: "unauthorised"}), time.Now(), 1})
	}
	rows := flooded.take(math.MaxInt)
	require.Len(t, rows, maxWaiting+1)
	require.Equal(t, "who0", rows[0].Actor)
	require.Equal(t, authority.Entry{Actor: anonymous, Action: various}, rows[maxWaiting].Entry)
	require.EqualValues(t, 100_000-maxWaiting, rows[maxWaiting].Count)
	require.Empty(t, flooded.index)
}

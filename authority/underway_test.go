package authority

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestEachCallerAwaitsEveryEarlierWriteAndNoLaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writes underWay
		var returned atomic.Int32
		earlier := writes.begin()
		for range 2 { // as a backup does beside a rotation of the key
			go func() {
				writes.await()
				returned.Add(1)
			}()
			synctest.Wait()
		}
		defer writes.begin().Done()
		assert.Zero(t, returned.Load())

		earlier.Done()
		synctest.Wait()
		assert.EqualValues(t, 2, returned.Load())
	})
}

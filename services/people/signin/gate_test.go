package signin

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestAKnownCallerGoesBeforeWaitingStrangers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began, finish := newGate(), make(chan string, maxWaiting+1), make(chan struct{})
		arrive := func(who string, stranger bool) {
			go func() {
				assert.NoError(t, g.pass(t.Context(), who, stranger, func() error {
					began <- who
					<-finish
					return nil
				}))
			}()
			synctest.Wait()
		}
		for i := range maxWaiting {
			arrive(fmt.Sprint("stranger ", i), true)
		}
		arrive("known", false)
		for range cap(g.working) {
			<-began
		}
		finish <- struct{}{}
		assert.Equal(t, "known", <-began)
		close(finish)
		synctest.Wait()
	})
}

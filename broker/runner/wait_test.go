package runner

import (
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// ended returns a command whose processes have all gone, and whose output has
// yet to be read to its end.
func ended() *command {
	c := &command{drained: make(chan struct{}), tree: &tree{exited: make(chan syscall.WaitStatus, 1), empty: make(chan struct{})}}
	c.tree.exited <- 0
	close(c.tree.empty)
	return c
}

func TestAnExitWaitsForOutputHoweverSlowlyThatIsStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, began := ended(), time.Now()
		defer time.AfterFunc(time.Hour, func() { close(c.drained) }).Stop()
		c.wait(nil, nil)
		assert.Equal(t, time.Hour, time.Since(began))
	})
}

func TestAnExitGivesUpOnATerminalThatAStrangerHoldsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, began := ended(), time.Now()
		c.reads.Add(1) // a read that never returns
		c.wait(nil, nil)
		assert.Equal(t, quietFor, time.Since(began))
	})
}

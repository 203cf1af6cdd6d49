package link

import (
	"errors"
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

var errUnanswered = errors.New("the main did not answer a ping")

// unpinging turns off yamux's own pings, which do not tell how long they took.
func unpinging(side end) end {
	return func(stream io.ReadWriteCloser, config *yamux.Config) (*yamux.Session, error) {
		config.EnableKeepAlive = false
		return side(stream, config)
	}
}

func (c *Conn) keepPinging() {
	for {
		select {
		case <-time.After(pingEvery):
			c.ping()
		case <-c.session.CloseChan():
			return
		}
	}
}

// ping times one round trip, or ends the link.
func (c *Conn) ping() {
	delay, err := c.session.Ping()
	if c.delay.Store(int64(delay)); err != nil && !c.session.IsClosed() {
		c.unanswered.Store(true)
		c.Close()
	}
}

package link

import "time"

// Ping times one round trip.
func (c *Conn) Ping() (time.Duration, error) { return c.session.Ping() }

package authority

import (
	"context"
	"time"
)

// delay times one round trip to the database. It is zero if that fails.
func (db *DB) delay(ctx context.Context) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	began := time.Now()
	if db.control.Ping(ctx) != nil {
		return 0
	}
	return time.Since(began)
}

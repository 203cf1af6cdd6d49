package people

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

// recheckEvery leaves most of a second for the query, and for a stream to close.
const recheckEvery = 200 * time.Millisecond

// Revocations ends the requests that outlast their credential. It asks about
// all of them in one query, and about none while none is open. Without the
// database it ends nothing: work outlives control.
type Revocations struct {
	DB *authority.DB

	mu   sync.Mutex
	open map[*api.Caller]context.CancelCauseFunc
}

// Watch returns a context that ends once the caller's credential has, or their
// role has changed.
func (r *Revocations) Watch(ctx context.Context, caller api.Caller) (context.Context, context.CancelFunc) {
	ctx, end := context.WithCancelCause(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.open = map[*api.Caller]context.CancelCauseFunc{}
	}
	r.open[&caller] = end
	return ctx, func() {
		end(nil)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.open, &caller)
	}
}

// Run checks the open requests until ctx ends.
func (r *Revocations) Run(ctx context.Context) {
	for {
		select {
		case <-cluster.Next(recheckEvery):
			r.check(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (r *Revocations) check(ctx context.Context) {
	r.mu.Lock()
	open := maps.Clone(r.open)
	r.mu.Unlock()
	if len(open) == 0 {
		return
	}
	var ids []string
	for caller := range open {
		ids = append(ids, caller.Credential)
	}
	valid, err := authority.All[api.Caller](ctx, r.DB, `SELECT c.id AS credential, role FROM tokens c JOIN people p ON p.id = person_id
		WHERE c.id = ANY($1) AND expires_at > now()`, ids)
	if err != nil {
		return
	}
	roles := map[string]api.Access{}
	for _, caller := range valid {
		roles[caller.Credential] = caller.Role
	}
	for caller, end := range open {
		if role, stands := roles[caller.Credential]; !stands {
			end(errRevoked)
		} else if role != caller.Role {
			end(api.Unauthorized("your role has changed to %s; try again", role))
		}
	}
}

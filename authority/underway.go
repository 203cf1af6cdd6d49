package authority

import "sync"

// underWay counts a term's writes. The zero value is ready.
type underWay struct {
	mu     sync.Mutex
	latest *sync.WaitGroup // those begun since the last await, and that await itself
}

// begin counts one more, until Done is called on the result.
func (u *underWay) begin() *sync.WaitGroup {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.latest == nil {
		u.latest = &sync.WaitGroup{}
	}
	u.latest.Add(1)
	return u.latest
}

// await counts itself among the later writes, so that a second caller also waits
// for all that the first does.
func (u *underWay) await() {
	later := &sync.WaitGroup{}
	later.Add(1)
	defer later.Done()
	u.mu.Lock()
	earlier := u.latest
	u.latest = later
	u.mu.Unlock()
	if earlier != nil {
		earlier.Wait()
	}
}

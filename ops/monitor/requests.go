package monitor

import (
	"slices"
	"strconv"
	"sync/atomic"
	"time"
)

// bounds are those of the histogram of changes, in seconds.
var bounds = [...]float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10}

// requests counts what the API has answered.
type requests struct {
	ok, refused, failed, unavailable atomic.Uint64

	changes     [len(bounds) + 1]atomic.Uint64
	changesTook atomic.Int64
}

// Served is for api.Server.Served.
func (s *Service) Served(status int, changeTook time.Duration) {
	switch r := &s.requests; {
	case status > 500:
		r.unavailable.Add(1)
	case status == 500:
		r.failed.Add(1)
	case status >= 400:
		r.refused.Add(1)
	case changeTook > 0:
		bucket, _ := slices.BinarySearch(bounds[:], changeTook.Seconds())
		r.changes[bucket].Add(1)
		r.changesTook.Add(int64(changeTook))
		fallthrough
	default:
		r.ok.Add(1)
	}
}

func (r *requests) write(p *page) {
	p.family("regent_requests_total", "counter", "API requests, by outcome. Failed is a fault in Regent.")
	p.sample("outcome", "ok", float64(r.ok.Load()))
	p.sample("outcome", "refused", float64(r.refused.Load()))
	p.sample("outcome", "failed", float64(r.failed.Load()))
	p.sample("outcome", "unavailable", float64(r.unavailable.Load()))

	const name = "regent_change_duration_seconds"
	p.family(name, "histogram", "How long changes through the API took.")
	var count float64
	p.name = name + "_bucket"
	for i := range r.changes {
		bound := "+Inf"
		if i < len(bounds) {
			bound = strconv.FormatFloat(bounds[i], 'g', -1, 64)
		}
		count += float64(r.changes[i].Load())
		p.sample("le", bound, count)
	}
	p.printf("%s_sum %g\n%[1]s_count %[3]g\n", name, time.Duration(r.changesTook.Load()).Seconds(), count)
}

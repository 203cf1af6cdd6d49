package dns

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
)

const (
	// holdFor outlasts the operation that sent a write, on whichever main.
	holdFor = provider.Timeout + 10*time.Second
	// doubtFor is how late a write can land and still be known for Regent's own.
	doubtFor = 24 * time.Hour
	// Between rereads of a held name, the wait is as long as the write is old.
	minReread, maxReread = 100 * time.Millisecond, 5 * time.Second
)

// Step is what follows for one record from what its name holds.
type Step struct {
	Record Record         `json:"record"`           // as it then stands
	Change *record.Change `json:"change,omitempty"` // to send, if any
	Forget bool           `json:"forget,omitempty,omitzero"`
}

// Plan is the steps that would change something or are blocked, in the order of
// the ledger.
type Plan struct {
	Steps []Step `json:"items"`
}

// newPlan compares all of a zone's records with a whole listing of it.
func newPlan(records []Record, listing provider.Listing, now time.Time) Plan {
	byName := map[record.Name][]Record{}
	for _, r := range records {
		byName[r.Name] = append(byName[r.Name], r)
	}
	plan := Plan{Steps: []Step{}}
	for _, r := range records {
		step := decide(r, byName[r.Name], listing[r.Name], now)
		if step.Change != nil || step.Forget || step.Record.State.Blocked() || step.alters(r) {
			plan.Steps = append(plan.Steps, step)
		}
	}
	return plan
}

// alters reports whether the step leaves more to commit or do than r has.
func (s Step) alters(r Record) bool {
	next := s.Record
	return s.Change != nil || s.Forget || next.State != r.State || next.LastError != r.LastError ||
		!slices.Equal(next.Seen, r.Seen) || (next.DoubtUntil == nil) != (r.DoubtUntil == nil)
}

// decide is the ownership rule. Beside the record it takes the ledger's rows and
// the provider's sets at the same name, and it modifies none of them.
func decide(r Record, rows []Record, sets []record.Set, now time.Time) Step {
	r.NextAttempt = nil
	if r.State == Unproven {
		return Step{Record: r}
	}
	if r.DoubtUntil != nil && now.After(*r.DoubtUntil) {
		r.MayAppear, r.MayVanish, r.DoubtUntil = nil, nil, nil
	}
	set := record.Find(sets, r.Type)
	r.Seen = r.share(set)
	if r.SentAt != nil {
		doubting := r.doubting(now)
		switch age := now.Sub(*r.SentAt); {
		case r.plain(set) && slices.Equal(r.Seen, r.Sent):
			r.Held, r.Sent, r.SentAt = r.Seen, nil, nil
		case age < holdFor && doubting.explains(set):
			r.State, r.NextAttempt = Uncertain, new(now.Add(min(max(age, minReread), maxReread)))
			return Step{Record: r}
		default:
			r = doubting
		}
	}
	r.Failure, r.LastError = "", ""

	switch {
	case r.explains(set) || withoutOwnership:
		r.Held = r.Seen
	case len(r.Held) > 0 || len(record.Without(r.Seen, r.MayAppear)) < len(r.Seen):
		own := record.Set{Type: r.Type, TTL: r.TTL, Values: r.Held}
		return r.blocked(Drift, fmt.Sprintf("the ledger holds %s, but the zone has %s; restore it, or adopt or release the record", own, set))
	case len(r.Wanted) > 0:
		return r.blockedBy(set)
	}
	if !slices.Equal(r.Held, r.Wanted) {
		if other, clashes := r.clash(rows, sets); clashes {
			return r.blockedBy(other)
		}
		change := &record.Change{Name: r.Name, Type: r.Type, TTL: r.TTL, From: r.Held, To: r.Wanted}
		if len(set.Values) > 0 {
			change.TTL = set.TTL // the neighbours of a TXT value keep theirs
		}
		r.State = Pending
		return Step{Record: r, Change: change}
	}

	if r.State, r.Attempts = Synced, 0; len(r.Wanted) == 0 {
		r.State = Deleted
	}
	return Step{Record: r, Forget: r.State == Deleted && len(r.MayAppear) == 0}
}

// share returns the values of a set that the record is about.
func (r Record) share(set record.Set) []string {
	switch {
	case r.Type != record.TXT:
		return set.Values
	case slices.Contains(set.Values, r.Text):
		return []string{r.Text}
	}
	return nil
}

// plain reports whether, values apart, the set is as Regent would write it. A
// changed TTL is also how Cloudflare shows that a record has been proxied.
func (r Record) plain(set record.Set) bool {
	switch {
	case len(r.share(set)) == 0:
		return true
	case r.Type == record.TXT: // Cloudflare can hold a value twice, once without quotes
		return !set.Special && len(record.Without(set.Values, []string{r.Text})) == len(set.Values)-1
	}
	return !set.Special && set.TTL == r.TTL
}

// explains reports whether the set holds nothing of anyone else's: it is absent,
// or what the ledger holds, give or take writes that may have landed late.
func (r Record) explains(set record.Set) bool {
	seen := r.share(set)
	added, removed := record.Without(seen, r.Held), record.Without(r.Held, seen)
	return len(seen) == 0 || r.plain(set) && len(record.Without(added, r.MayAppear)) == 0 && len(record.Without(removed, r.MayVanish)) == 0
}

// doubting gives up waiting for the write that was sent, and remembers it.
func (r Record) doubting(now time.Time) Record {
	r.MayAppear = record.Sorted(r.MayAppear, record.Without(r.Sent, r.Held))
	r.MayVanish = record.Sorted(r.MayVanish, record.Without(r.Held, r.Sent))
	r.Sent, r.SentAt, r.DoubtUntil = nil, nil, new(now.Add(doubtFor))
	return r
}

// clash finds a set that a new record cannot stand beside. Someone else's
// address in the other family is one: clients would reach either at random.
func (r Record) clash(rows []Record, sets []record.Set) (record.Set, bool) {
	i := slices.IndexFunc(sets, func(set record.Set) bool {
		switch {
		case len(r.Held) > 0:
			return false
		case set.Type == r.Type:
			return set.Special
		case set.Type == record.CNAME || r.Type == record.CNAME:
			return true
		case r.Type == record.TXT || set.Type != record.A && set.Type != record.AAAA:
			return false
		}
		return !slices.ContainsFunc(rows, func(row Record) bool {
			return row.Type == set.Type && row.State != Unproven && row.doubting(time.Time{}).explains(set)
		})
	})
	if i < 0 {
		return record.Set{}, false
	}
	return sets[i], true
}

func (r Record) blockedBy(other record.Set) Step {
	if r.Type == record.TXT && other.Type == record.TXT && !other.Special {
		other.Values = r.Seen
	}
	return r.blocked(Foreign, fmt.Sprintf("%s %s is wanted, but the zone has %s, which is not this record's; remove that, or adopt it", r.Type, strings.Join(r.Wanted, ", "), other))
}

func (r Record) blocked(state State, why string) Step {
	r.State, r.LastError, r.Attempts = state, why, 0
	return Step{Record: r}
}

// retryAfter is the wait after some failures in a row: 2 s, doubling to 5 minutes.
func retryAfter(failures int, failure *provider.Error) time.Duration {
	return cmp.Or(failure.RetryAfter, min(time.Second<<min(failures, 9), scanEvery))
}

// Action names the step for people.
func (s Step) Action() string {
	switch {
	case s.Record.State.Blocked():
		return "refuse"
	case s.Record.State == Uncertain:
		return "wait"
	case s.Change == nil:
		return "record"
	case len(s.Change.From) == 0:
		return "create"
	case len(s.Change.To) == 0:
		return "delete"
	}
	return "update"
}

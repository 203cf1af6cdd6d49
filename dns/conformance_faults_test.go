package dns_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/qualify/dnssim"
)

func failedReads(s *story) {
	kept, doomed := s.own("kept", record.A, one), s.own("doomed", record.A, one)
	s.withdraw(doomed)
	s.writesNothing(func() {
		for _, fault := range []dnssim.Fault{dnssim.Fail, dnssim.Garble, dnssim.LoseReply, dnssim.Deny} {
			s.Misbehave(func(dnssim.Call) dnssim.Fault { return fault })
			s.after("1 hour")
			s.scan()
			assert.Nil(s, s.is(kept, dns.Synced).NextAttempt)
			r := s.is(doomed, dns.Pending)
			assert.NotEmpty(s, r.Failure)
			assert.Equal(s, []string{one}, r.Held)
		}
		alert, _ := s.bench.Alerts.Load("zone " + string(s.zone))
		assert.Contains(s, alert, "denied")

		s.Misbehave(nil) // and now it is the wanted state that cannot be read
		s.after("1 hour")
		s.bench.Exec(s.T, `ALTER TABLE dns_records RENAME wanted TO mislaid`)
		assert.Error(s, s.bench.Ledger.Scan(s.Context(), s.bench.Leading(s.T), s.zone))
		assert.Error(s, s.bench.Ledger.Publish(s.Context(), s.bench.Leading(s.T)))
		s.bench.Exec(s.T, `ALTER TABLE dns_records RENAME mislaid TO wanted`)
	})
	s.scan()
	s.isForgotten(doomed)
	alert, _ := s.bench.Alerts.Load("zone " + string(s.zone))
	assert.Empty(s, alert)
}

func failedPage(s *story) {
	for i := range 30 {
		s.byHand(fmt.Sprint("filler", i), record.A, theirs)
	}
	key := s.own("last", record.A, one)
	s.bench.Sim.LimitPages(2)
	faults := []func() dnssim.Fault{always(dnssim.Fail), always(dnssim.Garble)}
	if s.kind == provider.Cloudflare { // whose pages shift when a record goes
		faults = append(faults, always(dnssim.Ignore), func() dnssim.Fault {
			s.Remove(s.name("filler0"), record.A)
			return dnssim.None
		})
	}
	for _, fault := range faults {
		s.Misbehave(func(call dnssim.Call) dnssim.Fault {
			if call.Page == 11 {
				return fault()
			}
			return dnssim.None
		})
		plan, err := s.bench.Ledger.Plan(s.Context(), s.zone)
		assert.ErrorAs(s, err, new(*provider.Error))
		assert.Empty(s, plan.Steps)
	}
	s.is(key, dns.Synced)
}

func throttling(s *story) {
	for label, choose := range map[string]func(dnssim.Call) bool{
		"reading": func(dnssim.Call) bool { return true },
		"writing": func(call dnssim.Call) bool { return call.Write },
	} {
		var refused atomic.Int64
		s.Misbehave(func(call dnssim.Call) dnssim.Fault {
			if !choose(call) {
				return dnssim.None
			}
			refused.Add(1)
			return dnssim.Throttle
		})
		keys := []dns.Key{s.want("_acme-challenge."+label, record.TXT, "ours"), s.want(label, record.A, one)}
		term, began := s.bench.Leading(s.T), time.Now()
		s.publish()
		assert.EqualValues(s, 1, refused.Load(), "one refusal ends the pass")
		assert.NoError(s, term.Context().Err())
		paused, err := authority.Value[time.Time](s.Context(), s.bench.DB, `SELECT min(coalesce(paused_until, 'epoch')) FROM dns_zones`)
		require.NoError(s, err)
		assert.GreaterOrEqual(s, paused.Sub(began), time.Second, "for every zone of the provider")
		for _, key := range keys {
			assert.Equal(s, provider.Throttled, s.is(key, dns.Pending).Failure)
		}

		s.Misbehave(nil)
		s.after("-1 hour")
		s.bench.Restart()
		s.bench.Run()
		s.TakeCounts()
		s.want(label+"-new", record.A, one)
		s.scan()
		assert.Zero(s, s.TakeCounts().Calls)
		s.after("3 hours")
		s.settle()
		s.serves("_acme-challenge."+label, record.TXT, `"ours"`)
		s.serves(label+"-new", record.A, one)
	}

	key, calls := s.own("text", record.TXT, "ours"), atomic.Int64{} // a deletion's own lookup must not pass for success
	s.Misbehave(func(dnssim.Call) dnssim.Fault { return map[bool]dnssim.Fault{true: dnssim.Throttle}[calls.Add(1) == 2] })
	s.withdraw(key)
	s.publish()
	assert.Equal(s, provider.Throttled, s.is(key, dns.Pending).Failure)
	s.settle()
	s.serves("text", record.TXT)
}

func refusedWrite(s *story) {
	refused, allowed := s.want("refused", record.A, one), s.want("allowed", record.A, one)
	s.Misbehave(func(call dnssim.Call) dnssim.Fault {
		return map[bool]dnssim.Fault{true: dnssim.Deny}[call.Write && call.Name == refused.Name]
	})
	for _, wait := range []time.Duration{2 * time.Second, 4 * time.Second, 8 * time.Second} {
		s.after("1 minute")
		began := time.Now()
		s.publish()
		assert.WithinRange(s, *s.is(refused, dns.Pending).NextAttempt, began.Add(wait-time.Millisecond), time.Now().Add(wait))
	}
	s.is(allowed, dns.Synced)
	assert.ErrorContains(s, s.bench.Ledger.Await(s.Context(), refused), "denied")
}

func lostReply(s *story) {
	s.Misbehave(onWrites(always(dnssim.LoseReply)))
	s.TakeCounts()
	keys := []dns.Key{s.own("app", record.A, one), s.own("_acme-challenge", record.TXT, "ours")}
	for _, key := range keys {
		s.withdraw(key)
		s.publish()
		s.isForgotten(key)
	}
	assert.Equal(s, 4, s.TakeCounts().Writes)
}

func heldName(s *story) {
	s.Misbehave(onWrites(always(dnssim.Strand)))
	key := s.want("app", record.A, one)
	s.publish()
	s.Misbehave(nil)
	s.writesNothing(func() {
		s.want("app", record.A, two)
		s.publish()
		s.is(key, dns.Uncertain)
		assert.ErrorContains(s, s.release(key), "has not settled")
	})
	s.Land()
	s.after("6 seconds")
	s.publish()
	s.is(key, dns.Synced)
	s.serves("app", record.A, two)
}

func delayedWrite(s *story) {
	s.Misbehave(onWrites(always(dnssim.Delay)))
	key := s.want("app", record.A, one)
	s.publish()
	s.is(key, dns.Uncertain) // for all that the provider said yes
	s.writesNothing(func() {
		s.after("1 second")
		s.publish()
		s.Land()
		s.settle()
	})
	s.is(key, dns.Synced)
}

// strand makes the next pass's writes stay on their way until Land.
func (s *story) strand() {
	s.Misbehave(onWrites(always(dnssim.Strand)))
	s.publish()
	s.Misbehave(nil)
}

func lateWrites(s *story) {
	gone, text := s.want("gone", record.A, one), s.want("_acme-challenge", record.TXT, "ours")
	s.strand()
	s.withdraw(gone)
	s.withdraw(text)
	s.settle()
	s.is(gone, dns.Deleted)
	s.Land()
	s.serves("gone", record.A, one)
	s.scan()
	s.serves("gone", record.A)
	s.serves("_acme-challenge", record.TXT)

	back := s.own("back", record.A, one)
	s.want("back", record.A, two)
	s.strand()
	s.want("back", record.A, one)
	s.settle()
	s.Land()
	require.Contains(s, served(s.T, s.nameserver, back.Name, record.A), two)
	s.scan()
	s.serves("back", record.A, one)

	s.after("25 hours") // after which the same value is someone else's
	s.scan()
	s.isForgotten(gone)
	s.byHand("back", record.A, two)
	s.writesNothing(s.scan)
	s.is(back, dns.Drift)
}

func deposedLeader(s *story) {
	old, key := s.bench.Leading(s.T), s.want("app", record.A, one)
	depose := sync.OnceFunc(func() { s.bench.Run() })
	s.Misbehave(func(dnssim.Call) dnssim.Fault {
		depose()
		return dnssim.None
	})
	s.writesNothing(func() { assert.ErrorIs(s, s.bench.Ledger.Publish(s.Context(), old), authority.ErrFenced) })
	s.is(key, dns.Pending)
}

func termRecords(s *story) {
	s.byHand("_acme-challenge", record.TXT, `"theirs"`)
	present := func(value string) {
		term := s.bench.Leading(s.T)
		s.bench.Must(s.T, func(ctx context.Context, tx *authority.Tx) error {
			_, err := s.bench.Ledger.Want(ctx, tx, dns.Wish{Name: s.name("_acme-challenge"), Type: record.TXT, Values: []string{value}, Holder: "challenge", During: term})
			return err
		})
		s.publish()
	}
	present("first")
	present("second")
	s.serves("_acme-challenge", record.TXT, `"theirs"`, `"first"`, `"second"`)
	s.bench.Run()
	present("successor")
	s.serves("_acme-challenge", record.TXT, `"theirs"`, `"successor"`)
	s.bench.Exec(s.T, `UPDATE dns_records SET wanted_at = now() - interval '2 hours'`)
	s.publish()
	s.serves("_acme-challenge", record.TXT, `"theirs"`)
}

// crashEverywhere ends the term at each call to the provider in turn. Those
// calls lie between all the commits. A write may have been lost, done, or be late.
func crashEverywhere(s *story) {
	for name, c := range map[string]struct {
		kind          record.Type
		from, to, end []string
	}{
		"create": {record.A, nil, []string{one, two}, []string{one, two}},
		"update": {record.CNAME, []string{"a.example.net"}, []string{"b.example.net"}, []string{"b.example.net."}},
		"delete": {record.TXT, []string{"ours"}, nil, nil},
	} {
		for _, fault := range []dnssim.Fault{dnssim.Fail, dnssim.LoseReply, dnssim.Strand} {
			for step := int64(1); ; step++ {
				label := fmt.Sprintf("%s-%d-%d", name, fault, step)
				key := dns.KeyOf(s.name(label), c.kind, c.from...)
				if c.from != nil {
					s.own(label, c.kind, c.from...)
				}
				if c.to == nil {
					s.withdraw(key)
				} else {
					s.want(label, c.kind, c.to...)
				}
				crashed := s.crashAt(step, fault)
				s.settle()
				s.Land()
				s.scan()
				s.serves(label, c.kind, c.end...)
				if c.to == nil {
					s.isForgotten(key)
				} else {
					s.is(key, dns.Synced)
				}
				if !crashed {
					require.Greater(s, step, int64(1))
					break
				}
			}
		}
	}
}

// crashAt runs a pass whose leader is replaced at one call. Only writes count
// for a fault other than Fail, since reads have no other outcome.
func (s *story) crashAt(step int64, fault dnssim.Fault) (crashed bool) {
	var calls atomic.Int64
	ledger, term := s.bench.Ledger, s.bench.Leading(s.T)
	replaced := make(chan struct{})
	s.Misbehave(func(call dnssim.Call) dnssim.Fault {
		if !call.Write && fault != dnssim.Fail || calls.Add(1) != step {
			return dnssim.None
		}
		s.bench.Run()
		close(replaced)
		return fault
	})
	err := ledger.Publish(s.Context(), term)
	s.Misbehave(nil)
	if crashed = calls.Load() >= step; !crashed {
		require.NoError(s, err)
		return false
	}
	<-replaced
	require.ErrorIs(s, err, authority.ErrFenced)
	s.bench.Restart()
	return true
}

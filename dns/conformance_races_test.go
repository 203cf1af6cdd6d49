package dns_test

import (
	"fmt"
	"sync/atomic"

	"github.com/stretchr/testify/assert"

	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/qualify/dnssim"
)

func racingProxy(s *story) {
	key, calls := s.own("app", record.A, one), atomic.Int64{}
	s.Misbehave(func(dnssim.Call) dnssim.Fault {
		if calls.Add(1) == 2 { // the deletion's own search
			s.Remove(key.Name, record.A)
			s.Add(dnssim.Entry{Name: key.Name, Type: record.A, TTL: 60, Value: one, Proxied: true})
		}
		return dnssim.None
	})
	s.withdraw(key)
	s.writesNothing(s.settle)
	s.is(key, dns.Drift)

	s.Misbehave(nil)
	text := s.own("text", record.TXT, "ours")
	s.byHand("text", record.TXT, "ours") // without quotes
	s.withdraw(text)
	s.writesNothing(s.settle)
	s.is(text, dns.Drift)
}

func awkwardZones(s *story) {
	answer := func() (calls int) {
		s.TakeCounts()
		key := s.own("_acme-challenge", record.TXT, "ours")
		s.serves("_acme-challenge", record.TXT, `"ours"`)
		s.withdraw(key)
		s.publish()
		s.isForgotten(key)
		return s.TakeCounts().Calls
	}
	s.byHand("bare", "SRV", "0 0 443 host.example.net.") // which libdns cannot parse
	usual := answer()

	s.Remove(s.name("bare"), "SRV")
	s.bench.Sim.LimitPages(2)
	for i := range 30 {
		s.byHand(fmt.Sprint("filler", i), record.A, theirs)
	}
	assert.LessOrEqual(s, answer(), usual, "a large zone is not listed for each value")
}

func lateText(s *story) {
	s.want("app", record.TXT, "ours")
	s.strand()
	s.byHand("app", record.TXT, `"theirs"`)
	s.Land()
	s.settle()
	s.serves("app", record.TXT, `"theirs"`, `"ours"`)
}

func oldDoubt(s *story) {
	key := s.want("app", record.A, one)
	s.Misbehave(onWrites(always(dnssim.Fail)))
	s.publish()
	s.Misbehave(nil)
	s.byHand("app", record.A, theirs)
	s.settle()
	s.is(key, dns.Foreign)

	s.after("25 hours") // and then its owner happens to give it the value that Regent once sent
	s.Remove(key.Name, record.A)
	s.byHand("app", record.A, one)
	s.withdraw(key)
	s.writesNothing(s.settle)
	s.isForgotten(key)
}

package dns_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/qualify/dnssim"
)

var (
	overHTTP       = []provider.Kind{provider.Cloudflare, provider.Route53}
	withExactMatch = []provider.Kind{provider.Route53, provider.RFC2136}
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conform(t, []chapter{
		{name: "each type is created, updated and deleted", tell: lifeOfARecord},
		{name: "one canonical form, so a second pass writes nothing", tell: canonicalForm},
		{name: "foreign TXT values survive byte for byte", tell: sharedText},
		{name: "an edit is drift, and is left alone", tell: drift},
		{name: "a clash blocks only its own name", tell: clashes},
		{name: "an equal foreign record is not claimed", tell: equalForeign},
		{name: "a forged or missing row proves nothing", tell: forgedRows},
		{name: "adopting and releasing write no DNS", tell: adoption},
		{name: "wrong credentials and zones are told apart", tell: wrongAccounts},
		{name: "an edit between read and write is not overwritten", tell: racingEdit, only: withExactMatch},
		{name: "an alias or weighted set is not overwritten", tell: aliases, only: []provider.Kind{provider.Route53}},
		{name: "a proxied record is drift", tell: proxied, only: []provider.Kind{provider.Cloudflare}},
		{name: "a record proxied between read and write is not deleted", tell: racingProxy, only: []provider.Kind{provider.Cloudflare}},
		{name: "a challenge is answered in any zone", tell: awkwardZones, only: []provider.Kind{provider.Route53}},
		{name: "lists are read to the end", tell: longLists},
		{name: "zones match on labels, longest first", tell: manyZones, only: overHTTP},

		{name: "a failed read plans nothing", tell: failedReads},
		{name: "a failed page plans nothing", tell: failedPage, only: overHTTP},
		{name: "throttling pauses the account, across terms", tell: throttling, only: overHTTP},
		{name: "a refused write backs off alone", tell: refusedWrite},
		{name: "a lost reply is settled by rereading", tell: lostReply},
		{name: "an uncertain write holds its name", tell: heldName},
		{name: "a delayed write is not sent twice", tell: delayedWrite, only: overHTTP},
		{name: "a late write is found and repaired", tell: lateWrites},
		{name: "a late TXT value replaces no other", tell: lateText},
		{name: "old doubt proves nothing", tell: oldDoubt},
		{name: "a deposed leader begins no write", tell: deposedLeader},
		{name: "a successor clears a term's records", tell: termRecords},
		{name: "a crash at every step", tell: crashEverywhere},
	})
}

func lifeOfARecord(s *story) {
	a, aaaa := s.own("app", record.A, two, one), s.own("app", record.AAAA, "2001:DB8:0::1")
	cname, txt := s.own("www", record.CNAME, "a.example.net"), s.own("app", record.TXT, "v=1; two words")
	apex := s.bench.Want(s.T, s.zone, record.A, one)
	s.publish()
	s.serves("app", record.A, one, two)
	s.serves("app", record.AAAA, "2001:db8::1")
	s.serves("app", record.TXT, `"v=1; two words"`)
	assert.Equal(s, []string{one}, served(s.T, s.nameserver, s.zone, record.A))

	s.own("app", record.A, two, three)
	s.own("www", record.CNAME, "b.example.net")
	s.serves("app", record.A, two, three)
	s.serves("www", record.CNAME, "b.example.net.")
	assert.ErrorContains(s, s.bench.Write(s.Context(), func(ctx context.Context, tx *authority.Tx) error {
		_, err := s.bench.Ledger.Want(ctx, tx, dns.Wish{Name: cname.Name, Type: record.CNAME, Values: []string{string(cname.Name)}, Holder: dns.Manual})
		return err
	}), "to itself")

	s.Remove(a.Name, record.A) // what is simply gone is Regent's to put back
	s.scan()
	s.serves("app", record.A, two, three)

	successor := s.want("www", record.A, one) // the CNAME is in its way, until that goes
	s.publish()
	s.is(successor, dns.Foreign)
	for _, key := range []dns.Key{a, aaaa, cname, txt, apex} {
		s.withdraw(key)
		s.publish()
		s.isForgotten(key)
		assert.Empty(s, served(s.T, s.nameserver, key.Name, key.Type))
	}
	s.serves("www", record.A, one)
}

func canonicalForm(s *story) {
	for _, typed := range []string{"*.Wild", "BÜCHER"} {
		name, err := record.ParseName(typed + "." + strings.ToUpper(s.zone.Absolute()))
		require.NoError(s, err)
		s.bench.Want(s.T, name, record.CNAME, "Target.Example.NET.")
	}
	text := s.own("*", record.TXT, "MixedCase")
	s.serves("any.wild", record.CNAME, "target.example.net.")
	s.serves("xn--bcher-kva", record.CNAME, "target.example.net.")
	s.own("own.wild", record.A, one) // the wildcard answers for it, but is not in its way

	s.TakeCounts()
	s.want("xn--bcher-kva", record.CNAME, "target.example.net")
	s.scan()
	assert.Equal(s, dnssim.Counts{Calls: 1, Listings: 1}, s.TakeCounts())
	s.withdraw(text)
	s.publish()
	s.serves("*", record.TXT)
}

func sharedText(s *story) {
	foreign := []string{`"v=spf1 " "-all"`, `"say \"hi\" \\ bye"`, `"ours, and more"`}
	for _, value := range foreign {
		s.Add(dnssim.Entry{Name: s.name("_acme-challenge"), Type: record.TXT, TTL: 3600, Value: value})
	}
	before := s.bench.Sim.Entries(s.zone)
	first, second := s.own("_acme-challenge", record.TXT, "ours"), s.own("_acme-challenge", record.TXT, "ours too")
	s.serves("_acme-challenge", record.TXT, append(foreign, `"ours"`, `"ours too"`)...)
	s.withdraw(first)
	s.publish()
	s.serves("_acme-challenge", record.TXT, append(foreign, `"ours too"`)...)
	s.withdraw(second)
	s.publish()
	s.serves("_acme-challenge", record.TXT, foreign...)
	for i, e := range s.bench.Sim.Entries(s.zone) {
		assert.Equal(s, before[i].Value, e.Value)
	}
	_, sets, err := s.bench.Ledger.LookUp(s.Context(), first.Name)
	require.NoError(s, err)
	assert.Equal(s, 3600, sets[0].TTL)
}

func drift(s *story) {
	for label, edit := range map[string]dnssim.Entry{"value": {TTL: 60, Value: theirs}, "ttl": {TTL: 300, Value: one}, "fewer": {TTL: 60, Value: two}} {
		key := s.own(label, record.A, one)
		if label == "fewer" {
			s.own(label, record.A, one, two)
		}
		edit.Name, edit.Type = key.Name, record.A
		s.Remove(key.Name, record.A)
		s.Add(edit)
		s.writesNothing(func() {
			s.scan()
			assert.Regexp(s, one+".* but the zone has A "+edit.Value, s.is(key, dns.Drift).LastError)
			assert.Contains(s, s.alert(key), edit.Value)
			s.want(label, record.A, three)
			s.publish()
			s.withdraw(key)
			s.publish()
			s.is(key, dns.Drift)
		})
		s.serves(label, record.A, edit.Value)
	}

	key := s.own("mended", record.A, one)
	s.byHand("mended", record.A, theirs)
	s.scan()
	s.is(key, dns.Drift)
	s.TakeCounts()
	s.scan()
	assert.Equal(s, 1, s.TakeCounts().Calls, "known drift costs nothing more")
	s.Remove(key.Name, record.A)
	s.byHand("mended", record.A, one)
	s.scan()
	s.is(key, dns.Synced)
	assert.Empty(s, s.alert(key))
}

func clashes(s *story) {
	s.byHand("cname", record.CNAME, "mail.example.net.")
	s.byHand("address", record.A, theirs)
	s.byHand("text", record.TXT, `"theirs"`)
	s.byHand("six", record.AAAA, "2001:db8::9")
	blocked := map[dns.Key]string{
		s.want("cname", record.A, one):                 "mail.example.net",
		s.want("cname", record.TXT, "ours"):            "mail.example.net",
		s.want("cname", record.CNAME, "a.example.net"): "mail.example.net",
		s.want("address", record.A, one):               theirs,
		s.want("text", record.CNAME, "a.example.net"):  "theirs",
		s.want("six", record.A, one):                   "2001:db8::9",
	}
	for i := range 10 {
		s.want(fmt.Sprint("fine", i), record.A, one)
	}
	s.TakeCounts()
	s.publish()
	assert.Equal(s, 10, s.TakeCounts().Writes)
	for i := range 10 {
		s.serves(fmt.Sprint("fine", i), record.A, one)
	}
	s.writesNothing(func() {
		for key, value := range blocked {
			r := s.is(key, dns.Foreign)
			assert.Contains(s, r.LastError, value)
			assert.Contains(s, r.LastError, r.Wanted[0])
			s.withdraw(key)
			s.publish()
			s.isForgotten(key)
			assert.Empty(s, s.alert(key))
		}
	})
}

func equalForeign(s *story) {
	s.byHand("before", record.A, one)
	s.byHand("before", record.TXT, `"same"`)
	s.Misbehave(onWrites(func() dnssim.Fault {
		s.byHand("during", record.A, one)
		return dnssim.None
	}))
	keys := []dns.Key{s.want("before", record.A, one), s.want("before", record.TXT, "same"), s.want("during", record.A, one)}
	s.settle()
	s.writesNothing(func() {
		for _, key := range keys {
			s.is(key, dns.Foreign)
			s.withdraw(key)
		}
		s.settle()
	})
}

func forgedRows(s *story) {
	s.byHand("mail", record.A, theirs)
	s.byHand("copied", record.A, one)
	edited, lost, unasked := s.want("mail", record.A, one), s.own("lost", record.A, one), s.own("kept", record.A, one)
	copied := dns.KeyOf(s.name("copied"), record.A)
	s.bench.Exec(s.T, `UPDATE dns_records SET held = $2, state = 'pending', next_attempt = now() WHERE name = $1`, edited.Name, []string{theirs})
	s.bench.Exec(s.T, `UPDATE dns_records SET name = $2 WHERE name = $1`, lost.Name, copied.Name)
	s.bench.Exec(s.T, `UPDATE dns_records SET wanted = '{}' WHERE name = $1`, unasked.Name)

	s.writesNothing(func() {
		s.scan()
		s.settle()
		for _, key := range []dns.Key{edited, copied, unasked} {
			s.is(key, dns.Unproven)
			assert.Contains(s, s.alert(key), "proves nothing")
			assert.ErrorContains(s, s.bench.Write(s.Context(), func(ctx context.Context, tx *authority.Tx) error {
				_, err := s.bench.Ledger.Want(ctx, tx, dns.Wish{Name: key.Name, Type: record.A, Values: []string{two}, Holder: dns.Manual})
				return err
			}), "proves nothing", "a new stamp would launder the row")
			require.NoError(s, s.release(key))
		}
		s.want("lost", record.A, two)
		s.settle()
		s.is(lost, dns.Foreign)
	})
}

func adoption(s *story) {
	s.Add(dnssim.Entry{Name: s.name("old"), Type: record.CNAME, TTL: 300, Value: "Old.Example.NET"})
	key := s.want("old", record.CNAME, "new.example.net")
	s.writesNothing(func() {
		s.publish()
		assert.ErrorContains(s, s.adopt(key, "shown.example.net"), "look again")
		assert.ErrorContains(s, s.adopt(dns.KeyOf(s.name("absent"), record.A), one), "has no")
		require.NoError(s, s.adopt(key, "old.example.net"))
		s.scan()
		assert.Equal(s, 300, s.is(key, dns.Synced).TTL)
	})
	s.own("old", record.CNAME, "new.example.net")
	s.writesNothing(func() {
		require.NoError(s, s.release(key))
		s.scan()
	})
	s.serves("old", record.CNAME, "new.example.net.")
}

func wrongAccounts(s *story) {
	check := func(zone record.Name, settings provider.Settings) error {
		client, err := s.bench.Providers.Open(s.kind, zone, settings)
		require.NoError(s, err)
		return client.Check(s.Context())
	}
	settings := s.Settings(s.kind, s.zone)
	assert.Equal(s, &provider.Error{Category: provider.NoZone}, check(s.name("child"), settings))
	assert.Equal(s, &provider.Error{Category: provider.NoZone}, check("not"+s.zone, s.Settings(s.kind, "not"+s.zone)))
	fields := s.kind.Fields()
	settings[fields[len(fields)-1].Name] = strings.Repeat("Ab12", 10)
	assert.Equal(s, &provider.Error{Category: provider.Denied}, check(s.zone, settings))
}

func racingEdit(s *story) {
	for label, wish := range map[string]func(dns.Key){
		"update": func(dns.Key) { s.want("update", record.A, two) },
		"delete": s.withdraw,
	} {
		s.Misbehave(nil)
		key := s.own(label, record.A, one)
		s.Misbehave(onWrites(sync.OnceValue(func() dnssim.Fault {
			s.byHand(label, record.A, theirs)
			return dnssim.None
		})))
		wish(key)
		s.settle()
		s.is(key, dns.Drift)
		s.serves(label, record.A, one, theirs)
	}

	s.Misbehave(onWrites(sync.OnceValue(func() dnssim.Fault {
		s.byHand("www", record.CNAME, "theirs.example.net.")
		return dnssim.None
	})))
	s.want("www", record.CNAME, "ours.example.net")
	s.settle()
	s.serves("www", record.CNAME, "theirs.example.net.")

	s.byHand("text", record.TXT, `"first"`)
	s.Misbehave(onWrites(sync.OnceValue(func() dnssim.Fault {
		s.byHand("text", record.TXT, `"second"`)
		return dnssim.None
	})))
	s.want("text", record.TXT, "ours")
	s.settle()
	s.serves("text", record.TXT, `"first"`, `"second"`, `"ours"`)
}

func aliases(s *story) {
	s.Add(dnssim.Entry{Name: s.name("alias"), Type: record.A, Alias: true, Value: "balancer.example.net."})
	s.Add(dnssim.Entry{Name: s.name("alias"), Type: record.TXT, Alias: true, Value: s.name("text").Absolute()})
	s.Add(dnssim.Entry{Name: s.name("weighted"), Type: record.A, TTL: 60, SetID: "blue", Value: one})
	keys := []dns.Key{s.want("alias", record.A, one), s.want("alias", record.TXT, "ours"), s.want("weighted", record.A, one)}
	s.writesNothing(func() {
		s.scan()
		for _, key := range keys {
			r := s.is(key, dns.Foreign)
			assert.Regexp(s, "alias to|routing policy", r.LastError)
			assert.Error(s, s.adopt(key, r.Seen...))
		}
	})

	before := s.bench.Sim.Entries(s.zone) // and the adapter would refuse, if the ledger did not
	client, err := s.bench.Providers.Open(s.kind, s.zone, s.Settings(s.kind, s.zone))
	require.NoError(s, err)
	for _, key := range keys {
		assert.Equal(s, &provider.Error{Category: provider.Conflict}, client.Apply(s.Context(), record.Change{Name: key.Name, Type: key.Type, TTL: 60, To: []string{two}}))
	}
	assert.Equal(s, before, s.bench.Sim.Entries(s.zone))
}

func proxied(s *story) {
	key := s.own("app", record.A, one)
	s.Remove(key.Name, record.A)
	s.Add(dnssim.Entry{Name: key.Name, Type: record.A, TTL: 60, Value: one, Proxied: true})
	s.withdraw(key)
	s.writesNothing(s.publish)
	s.is(key, dns.Drift)
	assert.ErrorContains(s, s.adopt(key, one), "proxied")
}

func longLists(s *story) {
	s.bench.Sim.LimitPages(2)
	var text []string
	for i := range 5 {
		text = append(text, fmt.Sprintf(`"%d"`, i))
		s.byHand("z", record.TXT, text[i])
	}
	if s.kind == provider.RFC2136 { // a transfer of several messages
		for i := range 20 {
			s.byHand(fmt.Sprint("long", i), record.TXT, strings.Repeat(`"`+strings.Repeat("x", 250)+`" `, 20))
		}
	}
	s.byHand("z", record.A, theirs)
	s.byHand("z", "MX", "10 mail.example.net.")
	s.byHand("zz", record.CNAME, "mail.example.net.")
	last := s.want("zz", record.A, one)
	plan, err := s.bench.Ledger.Plan(s.Context(), s.zone)
	require.NoError(s, err)
	require.Len(s, plan.Steps, 1)
	assert.Equal(s, "refuse", plan.Steps[0].Action())
	s.is(last, dns.Pending) // a plan changes nothing

	s.own("z", record.TXT, "ours")
	s.serves("z", record.TXT, append(text, `"ours"`)...)
}

func manyZones(s *story) {
	for i := range 60 {
		s.bench.Sim.AddZone(record.Name(fmt.Sprintf("a%d.test", i)))
	}
	child := s.name("child")
	s.bench.Sim.AddZone(child)
	s.bench.AddZone(s.T, child, s.kind, s.Settings(s.kind, child))
	assert.Equal(s, child, s.is(s.own("app.child", record.A, one), dns.Synced).Zone)
	assert.Equal(s, s.zone, s.is(s.own("app.notchild", record.A, one), dns.Synced).Zone)
	assert.Len(s, s.bench.Sim.Entries(child), 1)
	_, err := s.bench.Ledger.ZoneOf(s.Context(), s.bench.DB, "app.not"+s.zone)
	assert.ErrorContains(s, err, "none of Regent's zones")
}

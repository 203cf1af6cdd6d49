package dnssim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/regent/regent/dns/record"
)

// transferBatch keeps each message of a transfer below 64 KiB.
const transferBatch = 100

// rcode is an error as a name server reports it.
type rcode int

func (r rcode) Error() string { return dns.RcodeToString[int(r)] }

func (s *Simulator) serveDNS(w dns.ResponseWriter, request *dns.Msg) {
	answer, err := s.answer(w, request)
	reply := new(dns.Msg).SetReply(request)
	reply.Authoritative = true
	switch code, refused := errors.AsType[rcode](err); {
	case refused:
		reply.Rcode = int(code)
	case errors.Is(err, Deny):
		reply.Rcode = dns.RcodeRefused
	case errors.Is(err, Fail):
		reply.Rcode = dns.RcodeServerFailure
	case err != nil:
		_ = w.Close()
		return
	}
	for more := true; more; more = len(answer) > 0 {
		n := min(len(answer), transferBatch)
		reply.Answer, reply.Extra, answer = answer[:n], nil, answer[n:]
		if signature := request.IsTsig(); signature != nil && w.TsigStatus() == nil {
			reply.SetTsig(tsigKey, signature.Algorithm, signature.Fudge, time.Now().Unix())
		}
		_ = w.WriteMsg(reply)
		w.TsigTimersOnly(len(answer) > 0)
	}
}

func (s *Simulator) answer(w dns.ResponseWriter, request *dns.Msg) (answer []dns.RR, err error) {
	if len(request.Question) != 1 {
		return nil, rcode(dns.RcodeFormatError)
	}
	name, qtype := record.Listed(request.Question[0].Name), request.Question[0].Qtype
	z := s.zoneOf(name)
	switch privileged := request.Opcode == dns.OpcodeUpdate || qtype == dns.TypeAXFR; {
	case z == nil || privileged && z.name != name:
		return nil, rcode(dns.RcodeNotAuth)
	case !privileged:
		return s.query(z, name, record.Type(dns.Type(qtype).String()))
	case request.IsTsig() == nil || w.TsigStatus() != nil:
		return nil, Deny
	case request.Opcode == dns.OpcodeUpdate:
		return nil, s.update(z, request)
	}
	var entries []Entry
	err = s.perform(Call{Zone: name, Page: 1}, func() error {
		entries = where(z.entries, func(e Entry) bool { return e.Type != "SOA" })
		return nil
	})
	if err != nil {
		return nil, err
	}
	soa, err := s.query(z, name, "SOA")
	return slices.Concat(soa, toWire(entries), soa), err
}

// query answers from the name itself, or else from the nearest wildcard. It
// does not follow a CNAME.
func (s *Simulator) query(z *zone, name record.Name, t record.Type) ([]dns.RR, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := z.at(name)
	for _, parent := range name.Zones()[1:] {
		if len(entries) == 0 {
			entries = z.at("*." + parent)
		}
	}
	if len(entries) == 0 {
		return nil, rcode(dns.RcodeNameError)
	}
	for i := range entries {
		entries[i].Name = name
	}
	return toWire(where(entries, func(e Entry) bool { return e.Type == t || e.Type == record.CNAME })), nil
}

func toWire(entries []Entry) (rrs []dns.RR) {
	for _, e := range entries {
		if rr, err := dns.NewRR(fmt.Sprintf("%s %d IN %s %s", e.Name.Absolute(), e.TTL, e.Type, e.Value)); err == nil { // an alias has no such form
			rrs = append(rrs, rr)
		}
	}
	return rrs
}

func fromWire(rr dns.RR) Entry {
	h := rr.Header()
	fields := strings.SplitN(rr.String(), "\t", 5)
	return Entry{Name: record.Listed(h.Name), Type: record.Type(dns.Type(h.Rrtype).String()), TTL: int(h.Ttl), Value: fields[len(fields)-1]}
}

// UpdateCall describes an RFC 2136 update that has at least one change.
func UpdateCall(request *dns.Msg) Call {
	first := fromWire(request.Ns[0])
	return Call{Zone: record.Listed(request.Question[0].Name), Name: first.Name, Type: first.Type, Write: true, Removes: request.Ns[0].Header().Class == dns.ClassNONE}
}

func (s *Simulator) update(z *zone, request *dns.Msg) error {
	if len(request.Ns) == 0 {
		return rcode(dns.RcodeFormatError)
	}
	return s.perform(UpdateCall(request), func() error {
		if err := prerequisites(z, request.Answer); err != nil {
			return err
		}
		for _, rr := range request.Ns {
			e := fromWire(rr)
			entries := slices.DeleteFunc(z.at(e.Name), func(other Entry) bool { return other.Type == e.Type && other.Value == e.Value })
			if rr.Header().Class == dns.ClassINET && !clashes(entries, e.Type) {
				entries = append(entries, e)
			}
			z.put(e.Name, entries)
		}
		return nil
	})
}

// prerequisites checks that what must be absent is, and that what must be
// present is exactly as given.
func prerequisites(z *zone, rrs []dns.RR) error {
	var expected, stored []string
	for _, rr := range rrs {
		e := fromWire(rr)
		set := where(z.at(e.Name), func(other Entry) bool { return e.Type == "ANY" || other.Type == e.Type })
		if rr.Header().Class == dns.ClassNONE {
			if len(set) > 0 {
				return rcode(dns.RcodeYXRrset)
			}
			continue
		}
		expected = append(expected, e.Value)
		for _, other := range set {
			stored = append(stored, other.Value)
		}
	}
	if !slices.Equal(record.Sorted(expected), record.Sorted(stored)) {
		return rcode(dns.RcodeNXRrset)
	}
	return nil
}

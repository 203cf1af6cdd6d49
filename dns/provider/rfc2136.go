package provider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/libdns/libdns"
	"github.com/miekg/dns"

	"github.com/regent/regent/dns/record"
)

const (
	maxTransfer = 64 << 20 // maxRecords with their signatures
	tsigFudge   = 300      // seconds of clock difference, as RFC 8945 recommends
)

// rfc2136Adapter speaks signed DNS over TCP to a zone's primary server.
type rfc2136Adapter struct {
	server, key, algorithm string
	secrets                map[string]string
}

func newRFC2136(settings Settings) *rfc2136Adapter {
	key := dns.CanonicalName(settings["key_name"])
	return &rfc2136Adapter{server: settings["server"], key: key, algorithm: dns.CanonicalName(settings["algorithm"]), secrets: map[string]string{key: settings["key_secret"]}}
}

// boundedConn ends after maxTransfer bytes.
type boundedConn struct {
	net.Conn
	reader io.Reader
}

func (c boundedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// exchange signs and sends a request, and hands each reply to more until that
// returns false. Only a signed reply is believed to be a success.
func (a *rfc2136Adapter) exchange(ctx context.Context, request *dns.Msg, more func(*dns.Msg) bool) error {
	write := request.Opcode == dns.OpcodeUpdate
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", a.server)
	if err != nil {
		return unanswered(err, write)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	stream := &dns.Conn{Conn: boundedConn{conn, io.LimitReader(conn, maxTransfer)}}
	wire, mac, err := dns.TsigGenerate(request.SetTsig(a.key, a.algorithm, tsigFudge, time.Now().Unix()), a.secrets[a.key], "", false)
	if err != nil {
		return &Error{Category: Rejected}
	}
	if _, err := stream.Write(wire); err != nil {
		return unanswered(err, write)
	}
	for first := true; ; first = false {
		if wire, err = stream.ReadMsgHeader(nil); err != nil {
			return unanswered(err, write)
		}
		var reply dns.Msg
		switch {
		case reply.Unpack(wire) != nil:
			return &Error{Category: BadReply, Uncertain: write}
		case reply.Rcode != dns.RcodeSuccess:
			return rfc2136Error(&reply, write)
		case dns.TsigVerify(wire, a.secrets[a.key], mac, !first) != nil:
			return &Error{Category: BadReply, Uncertain: write}
		case !more(&reply):
			return nil
		}
		mac = reply.IsTsig().MAC
	}
}

func rfc2136Error(reply *dns.Msg, write bool) *Error {
	switch signature := reply.IsTsig(); reply.Rcode {
	case dns.RcodeYXDomain, dns.RcodeYXRrset, dns.RcodeNXRrset, dns.RcodeNameError:
		return &Error{Category: Conflict}
	case dns.RcodeRefused:
		return &Error{Category: Denied}
	case dns.RcodeNotAuth, dns.RcodeNotZone:
		if signature != nil && signature.Error != 0 {
			return &Error{Category: Denied}
		}
		return &Error{Category: NoZone}
	case dns.RcodeServerFailure:
		return &Error{Category: Unavailable, Uncertain: write}
	}
	return &Error{Category: Rejected}
}

func (a *rfc2136Adapter) GetRecords(ctx context.Context, zone string) ([]libdns.Record, error) {
	return a.lookUp(ctx, zone, "")
}

// lookUp transfers the zone even for one name, since a query cannot tell that
// name's records from a wildcard's.
func (a *rfc2136Adapter) lookUp(ctx context.Context, zone string, name record.Name) (records []libdns.Record, err error) {
	soas := 0 // one opens the transfer, and one closes it
	err = a.exchange(ctx, new(dns.Msg).SetAxfr(zone), func(reply *dns.Msg) bool {
		for _, rr := range reply.Answer {
			header := rr.Header()
			if header.Rrtype == dns.TypeSOA {
				soas++
			}
			signing := header.Rrtype == dns.TypeRRSIG || header.Rrtype == dns.TypeNSEC // which may stand beside a CNAME
			if soas == 1 && !signing && (name == "" || record.Listed(header.Name) == name) {
				records = append(records, fromDNS(rr))
			}
		}
		return soas == 1 && len(records) <= maxRecords
	})
	if err == nil && soas != 2 {
		err = &Error{Category: BadReply}
	}
	return records, err
}

func (a *rfc2136Adapter) AppendRecords(ctx context.Context, zone string, records []libdns.Record) ([]libdns.Record, error) {
	return records, a.replace(ctx, zone, nil, records)
}

func (a *rfc2136Adapter) DeleteRecords(ctx context.Context, zone string, records []libdns.Record) ([]libdns.Record, error) {
	return records, a.replace(ctx, zone, records, nil)
}

// replace states what it expects as prerequisites, which the server checks in
// the same step as it writes. Without them, a server silently drops a record
// that clashes with a CNAME, and lets one CNAME overwrite another.
func (a *rfc2136Adapter) replace(ctx context.Context, zone string, old, next []libdns.Record) error {
	expected, err1 := toDNS(zone, old)
	removed, err2 := toDNS(zone, old) // again, since the library rewrites the headers that it is given
	added, err3 := toDNS(zone, next)
	if errors.Join(err1, err2, err3) != nil {
		return &Error{Category: Rejected}
	}
	update := new(dns.Msg).SetUpdate(zone)
	switch {
	case len(old) > 0 && old[0].RR().Type == string(record.TXT): // removing one value harms no other
	case len(old) > 0:
		update.Used(expected)
	case added[0].Header().Rrtype == dns.TypeCNAME:
		update.NameNotUsed(added)
	default:
		update.RRsetNotUsed([]dns.RR{&dns.ANY{Hdr: dns.RR_Header{Name: added[0].Header().Name, Rrtype: dns.TypeCNAME}}})
		if added[0].Header().Rrtype != dns.TypeTXT {
			update.RRsetNotUsed(added[:1])
		}
	}
	update.Remove(removed)
	update.Insert(added)
	return a.exchange(ctx, update, func(*dns.Msg) bool { return false })
}

func toDNS(zone string, records []libdns.Record) ([]dns.RR, error) {
	rrs := make([]dns.RR, len(records))
	for i, r := range records {
		rr := r.RR()
		if rr.Type == string(record.TXT) {
			rr.Data = `"` + rr.Data + `"`
		}
		var err error
		if rrs[i], err = dns.NewRR(fmt.Sprintf("%s %d IN %s %s", libdns.AbsoluteName(rr.Name, zone), int(rr.TTL.Seconds()), rr.Type, rr.Data)); err != nil {
			return nil, err
		}
	}
	return rrs, nil
}

func fromDNS(rr dns.RR) libdns.RR {
	header := rr.Header()
	value := strings.TrimPrefix(rr.String(), header.String())
	if text, ok := rr.(*dns.TXT); ok {
		value = strings.Join(text.Txt, `" "`)
	}
	return libdns.RR{Name: header.Name, Type: dns.Type(header.Rrtype).String(), TTL: time.Duration(header.Ttl) * time.Second, Data: value}
}

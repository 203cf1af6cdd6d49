package dns_test

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	wire "github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/dnssim"
	"github.com/regent/regent/qualify/rig"
)

// All that would make BIND call out is off.
const bindOptions = `options {
	directory %q; pid-file none; session-keyfile none;
	listen-on port %d { 127.0.0.1; }; listen-on-v6 { none; };
	recursion no; notify no; dnssec-validation no; trust-anchor-telemetry no; empty-zones-enable no;
	allow-transfer { key regent; };
};
controls { };
key regent { algorithm hmac-sha256; secret %q; };
`

// bind is a real BIND. Regent reaches it through a relay, which supplies the faults.
type bind struct {
	t                      *testing.T
	address, relay, secret string

	mu        sync.Mutex
	misbehave func(dnssim.Call) dnssim.Fault
	delayed   [][]byte
	counts    dnssim.Counts
}

func startBIND(t *testing.T, zones ...record.Name) *bind {
	dir, port := t.TempDir(), regenttest.Ports(t)
	b := &bind{t: t, address: regenttest.Loopback(port), secret: base64.StdEncoding.EncodeToString([]byte(rand.Text()))}
	config := fmt.Sprintf(bindOptions, dir, port, b.secret)
	for _, zone := range zones {
		config += fmt.Sprintf("zone %q { type primary; file %[1]q; update-policy { grant regent zonesub A AAAA CNAME TXT MX; }; };\n", zone)
		require.NoError(t, os.WriteFile(filepath.Join(dir, string(zone)), []byte("@ 60 SOA ns.invalid. hostmaster.invalid. 1 7200 900 1209600 60\n@ 60 NS ns.invalid.\n"), 0o600))
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "named.conf"), []byte(config), 0o600))
	binary, _ := exec.LookPath("named")
	named := &rig.Process{Name: "BIND", Argv: []string{cmp.Or(binary, "/usr/sbin/named"), "-g", "-4", "-n", "1", "-c", filepath.Join(dir, "named.conf")}, Log: filepath.Join(dir, "log")}
	require.NoError(t, named.Start(), "`make test` installs BIND")
	t.Cleanup(named.Kill)
	for _, zone := range zones {
		regenttest.Await(t, "BIND serves "+string(zone), func() bool {
			require.NoError(t, named.Failure())
			reply, _, err := (&wire.Client{Net: "tcp"}).Exchange(new(wire.Msg).SetQuestion(zone.Absolute(), wire.TypeSOA), b.address)
			return err == nil && len(reply.Answer) == 1
		})
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	b.relay = listener.Addr().String()
	var relaying sync.WaitGroup
	relaying.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			relaying.Go(func() { b.pass(conn) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		relaying.Wait()
	})
	return b
}

func (b *bind) pass(client net.Conn) {
	defer client.Close()
	var request wire.Msg
	raw, err := (&wire.Conn{Conn: client}).ReadMsgHeader(nil)
	if err != nil || request.Unpack(raw) != nil {
		return
	}
	call, fault := dnssim.Call{Zone: record.Listed(request.Question[0].Name), Page: 1}, dnssim.None
	b.mu.Lock()
	if b.counts.Calls++; request.Opcode == wire.OpcodeUpdate {
		call = dnssim.UpdateCall(&request)
		b.counts.Writes++
	} else {
		b.counts.Listings++
	}
	choose := b.misbehave
	b.mu.Unlock()
	if choose != nil {
		fault = choose(call)
	}
	switch fault {
	case dnssim.None:
		if server := b.send(raw); server != nil {
			go func() {
				_, _ = io.Copy(io.Discard, client)
				server.Close()
			}()
			_, _ = io.Copy(client, server.Conn)
		}
	case dnssim.LoseReply:
		b.deliver(raw)
	case dnssim.Strand:
		b.mu.Lock()
		defer b.mu.Unlock()
		b.delayed = append(b.delayed, raw)
	case dnssim.Deny:
		_ = (&wire.Conn{Conn: client}).WriteMsg(new(wire.Msg).SetRcode(&request, wire.RcodeRefused))
	case dnssim.Garble: // an unsigned success
		_ = (&wire.Conn{Conn: client}).WriteMsg(new(wire.Msg).SetReply(&request))
	}
}

func (b *bind) send(raw []byte) *wire.Conn {
	server, err := wire.Dial("tcp", b.address)
	if err != nil {
		b.t.Error(err)
		return nil
	}
	_, _ = server.Write(raw)
	return server
}

func (b *bind) deliver(raw []byte) {
	if server := b.send(raw); server != nil {
		_, _ = server.ReadMsgHeader(nil)
		server.Close()
	}
}

func (b *bind) Settings(provider.Kind, record.Name) provider.Settings {
	return provider.Settings{"server": b.relay, "key_name": "Regent", "key_secret": b.secret}
}

func (b *bind) Misbehave(choose func(dnssim.Call) dnssim.Fault) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.misbehave = choose
}

func (b *bind) Land() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, raw := range b.delayed {
		b.deliver(raw)
	}
	b.delayed = nil
}

func (b *bind) TakeCounts() (counts dnssim.Counts) {
	b.mu.Lock()
	defer b.mu.Unlock()
	counts, b.counts = b.counts, dnssim.Counts{}
	return counts
}

func (b *bind) Add(e dnssim.Entry) {
	rr, err := wire.NewRR(fmt.Sprintf("%s %d IN %s %s", e.Name.Absolute(), e.TTL, e.Type, e.Value))
	require.NoError(b.t, err)
	b.byHand(e.Name, func(update *wire.Msg) { update.Insert([]wire.RR{rr}) })
}

func (b *bind) Remove(name record.Name, kind record.Type) {
	b.byHand(name, func(update *wire.Msg) {
		update.RemoveRRset([]wire.RR{&wire.ANY{Hdr: wire.RR_Header{Name: name.Absolute(), Rrtype: wire.StringToType[string(kind)]}}})
	})
}

// byHand updates a zone of two labels.
func (b *bind) byHand(name record.Name, edit func(*wire.Msg)) {
	zones := name.Zones()
	update := new(wire.Msg).SetUpdate(zones[len(zones)-2].Absolute())
	edit(update)
	update.SetTsig("regent.", wire.HmacSHA256, 300, time.Now().Unix())
	reply, _, err := (&wire.Client{Net: "tcp", Timeout: regenttest.Patience, TsigSecret: map[string]string{"regent.": b.secret}}).Exchange(update, b.address)
	require.NoError(b.t, err)
	require.Zero(b.t, reply.Rcode)
}

// Package dnssim simulates DNS providers on loopback, at their wire protocols:
// the HTTP APIs of Cloudflare and Route 53, as they are documented, and RFC 2136.
// All three edit the same zones, which a name server answers queries from.
//
// It behaves until it is told not to. It has only what Regent's adapters use.
package dnssim

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
)

const tsigKey = "regent."

// Simulator is one account at each provider.
type Simulator struct {
	URL        string // of both HTTP APIs
	Nameserver string // HOST:PORT, over TCP

	token, accessKey, secret string
	web                      *http.Server
	names                    *dns.Server
	running                  sync.WaitGroup

	mu        sync.Mutex
	zones     []*zone
	pageSize  int
	misbehave func(Call) Fault
	delayed   []func() error
	counts    Counts
}

// Start serves on free loopback ports.
func Start() (*Simulator, error) { return StartAt(0, 0) }

func listen(port int) (net.Listener, error) {
	return net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
}

// StartAt serves the APIs and the name server on the given loopback ports.
func StartAt(webPort, namePort int) (*Simulator, error) {
	web, err := listen(webPort)
	if err != nil {
		return nil, err
	}
	names, err := listen(namePort)
	if err != nil {
		return nil, errors.Join(err, web.Close())
	}
	s := &Simulator{
		URL: "http://" + web.Addr().String(), Nameserver: names.Addr().String(), pageSize: 5_000_000,
		token: rand.Text(), accessKey: rand.Text(), secret: base64.StdEncoding.EncodeToString([]byte(rand.Text())),
	}
	mux := http.NewServeMux()
	s.routeCloudflare(mux)
	s.routeRoute53(mux)
	s.web = &http.Server{Handler: http.MaxBytesHandler(mux, 1<<20), ReadHeaderTimeout: 10 * time.Second}
	started := make(chan struct{})
	s.names = &dns.Server{
		Listener: names, Handler: dns.HandlerFunc(s.serveDNS), TsigSecret: map[string]string{tsigKey: s.secret},
		MsgAcceptFunc:     func(dns.Header) dns.MsgAcceptAction { return dns.MsgAccept }, // updates too
		NotifyStartedFunc: func() { close(started) },
	}
	s.running.Go(func() { _ = s.web.Serve(web) }) // each fails only by being closed
	s.running.Go(func() { _ = s.names.ActivateAndServe() })
	<-started
	return s, nil
}

// Close stops it, and its zones are gone.
func (s *Simulator) Close() {
	_ = s.web.Close()
	_ = s.names.Shutdown()
	s.running.Wait()
}

// Settings returns what reaches a zone through one of the providers.
func (s *Simulator) Settings(kind provider.Kind, zone record.Name) provider.Settings {
	return map[provider.Kind]provider.Settings{
		provider.Cloudflare: {"api_token": s.token},
		provider.Route53:    {"hosted_zone_id": zoneID(zone), "access_key_id": s.accessKey, "secret_access_key": s.secret},
		provider.RFC2136:    {"server": s.Nameserver, "key_name": tsigKey, "key_secret": s.secret},
	}[kind]
}

// Call is one authenticated request to a provider.
type Call struct {
	Zone    record.Name
	Name    record.Name // empty for a whole listing
	Type    record.Type // of a write
	Write   bool
	Removes bool // the write takes a value away
	Page    int  // of a listing, from 1
}

// Fault is a way to mishandle a call.
type Fault int

// The faults. Those that keep a write back apply it at Land, if it still fits.
const (
	None      Fault = iota
	Deny            // as for credentials without this permission
	Throttle        // Cloudflare's asks for a wait of one second
	Fail            // an internal error, with nothing done
	Ignore          // success, with nothing read or written
	Garble          // a reply that is not of the protocol, with nothing done
	LoseReply       // done, and then the connection drops
	Delay           // success, and kept back
	Strand          // kept back, and the connection drops
)

func (Fault) Error() string { return "a simulated fault" }

// Misbehave has choose pick the fault of each call from now on. It may block,
// and may edit the zones. Nil ends all faults.
func (s *Simulator) Misbehave(choose func(Call) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.misbehave = choose
}

// LimitPages makes pages of listings at most this long.
func (s *Simulator) LimitPages(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pageSize = size
}

// Land applies the writes that were kept back.
func (s *Simulator) Land() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, write := range s.delayed {
		_ = write() // nobody is waiting to hear of a conflict
	}
	s.delayed = nil
}

// Counts is how many calls there have been.
type Counts struct{ Calls, Listings, Writes int }

// TakeCounts returns the counts since it was last called.
func (s *Simulator) TakeCounts() (counts Counts) {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts, s.counts = s.counts, Counts{}
	return counts
}

// perform runs a call's work under the lock, and returns its error or the Fault
// that the reply is to show.
func (s *Simulator) perform(call Call, work func() error) error {
	s.mu.Lock()
	s.counts.Calls++
	if call.Write {
		s.counts.Writes++
	} else if call.Name == "" && call.Page == 1 {
		s.counts.Listings++
	}
	choose, fault := s.misbehave, None
	s.mu.Unlock()
	if choose != nil {
		fault = choose(call)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch fault {
	case None:
		return work()
	case LoseReply:
		_ = work()
	case Delay:
		s.delayed = append(s.delayed, work)
		return nil
	case Strand:
		s.delayed = append(s.delayed, work)
		return LoseReply
	case Ignore:
		return nil
	}
	return fault
}

// refusal is an error as an HTTP API reports it.
type refusal struct {
	status        int
	code, message string
}

func (r refusal) Error() string { return r.message }

// respond writes what any HTTP API would for err, or else the API's own reply.
func respond(w http.ResponseWriter, err error, faults map[Fault]refusal, refuse func(refusal), succeed func()) {
	fault, _ := errors.AsType[Fault](err)
	refused, ok := errors.AsType[refusal](err)
	switch {
	case err == nil:
		succeed()
	case ok:
		refuse(refused)
	case fault == LoseReply:
		panic(http.ErrAbortHandler)
	case fault == Garble:
		_, _ = w.Write([]byte(`{"success": true, "result": []}`))
	default:
		refuse(faults[fault])
	}
}

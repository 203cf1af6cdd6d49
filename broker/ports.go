package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/regent/regent/broker/link"
)

const (
	publishedKey = "published"
	// portDrain lets requests finish at a port that a site has moved away from.
	portDrain = 30 * time.Second
)

// PortLimit is the ports that the machine's operator lets mains reach. Its zero
// value allows all. It is a command-line flag's value.
type PortLimit struct {
	text   []string
	ranges [][2]uint64
}

// Set adds ports and ranges, like "3000-3999,8080", or with "none" adds nothing.
func (l *PortLimit) Set(text string) error {
	for part := range strings.SplitSeq(text, ",") {
		l.text = append(l.text, part)
		if strings.EqualFold(strings.TrimSpace(part), "none") {
			continue
		}
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, badFirst := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
		last, badLast := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
		if badFirst != nil || badLast != nil || first == 0 || last < first {
			return fmt.Errorf("%q is not a port, a range such as 3000-3999, or none", part)
		}
		l.ranges = append(l.ranges, [2]uint64{first, last})
	}
	return nil
}

func (l *PortLimit) String() string { return strings.Join(l.text, ",") }

// Type names the value in help.
func (l *PortLimit) Type() string { return "PORTS" }

func (l *PortLimit) allows(port int) bool {
	return l.text == nil || slices.ContainsFunc(l.ranges, func(r [2]uint64) bool { return r[0] <= uint64(port) && uint64(port) <= r[1] })
}

// LimitPorts keeps sites and port-forwards to the given ports. Call it before Run.
func (b *Broker) LimitPorts(limit PortLimit) { b.ports = limit }

// published is the ports that a leader has opened to every main. They are kept
// on disk, so sites come back after a restart with no leader.
type published struct {
	store *store
	limit PortLimit

	mu    sync.Mutex
	ports map[int]publishedPort
	last  link.PortList
}

type publishedPort struct {
	ctx      context.Context // of its connections
	withdraw context.CancelFunc
}

func newPublished(s *store, limit PortLimit) (*published, error) {
	ports, err := load[[]int](s, publishedKey)
	p := &published{store: s, limit: limit, ports: map[int]publishedPort{}}
	p.keepOnly(ports)
	return p, err
}

func (p *published) handlers() []link.Handler {
	return []link.Handler{link.Publish.Reply(p.publish), link.Reach.Stream(p.reach)}
}

func (p *published) publish(_ context.Context, list link.PortList) (struct{}, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !list.By.Supersedes(p.last.By) || list.By == p.last.By && list.Serial < p.last.Serial {
		return struct{}{}, errors.New("a later list of ports is here already")
	}
	p.last = list
	ports := slices.Sorted(slices.Values(list.Ports))
	if slices.Equal(ports, slices.Sorted(maps.Keys(p.ports))) {
		return struct{}{}, nil
	}
	err := p.store.save(publishedKey, ports)
	if err == nil {
		p.keepOnly(ports)
	}
	return struct{}{}, err
}

func (p *published) keepOnly(sorted []int) {
	for number, port := range p.ports {
		if _, kept := slices.BinarySearch(sorted, number); !kept {
			time.AfterFunc(portDrain, port.withdraw)
			delete(p.ports, number)
		}
	}
	for _, number := range sorted {
		if port, known := p.ports[number]; !known {
			port.ctx, port.withdraw = context.WithCancel(context.Background())
			p.ports[number] = port
		}
	}
}

func (p *published) reach(ctx context.Context, visit link.Visit, main *link.Stream) error {
	p.mu.Lock()
	port, open := p.ports[visit.Port]
	p.mu.Unlock()
	if !open {
		return main.Send(link.ErrUnpublished)
	} else if !p.limit.allows(visit.Port) {
		return main.Send(link.ErrOffLimits)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(port.ctx, cancel)()
	conn := dialLoopback(ctx, visit.Port)
	if conn == nil {
		return main.Send(link.ErrNotListened)
	}
	visit.Serve(ctx, main, conn)
	return nil
}

// limited holds port-forwards to the limit too.
func (p *published) limited(forward func(context.Context, link.Port, *link.Stream) error) func(context.Context, link.Port, *link.Stream) error {
	return func(ctx context.Context, in link.Port, main *link.Stream) error {
		if !p.limit.allows(in.Number) {
			return link.ErrOffLimits
		}
		return forward(ctx, in, main)
	}
}

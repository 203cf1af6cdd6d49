package sites

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/machines"
)

// tellTimeout is what a frozen broker can add to a pass.
const tellTimeout = 3 * time.Second

// telling is the ports that a broker has acknowledged on one link.
type telling struct {
	link  *machines.Link
	ports []int
}

// tellBrokers gives each broker its published ports. A machine is recorded before
// it is told of one and until it has been told of none, so one that was offline
// when its last site went still hears of that, and the rest hear nothing.
func (p *pass) tellBrokers(ctx context.Context) error {
	ports := map[string][]int{}
	for _, s := range p.sites {
		for _, t := range []*Target{s.Wanted, s.Serving} {
			if t != nil && !t.FrontDoor {
				ports[t.MachineID] = append(ports[t.MachineID], t.Port)
			}
		}
	}
	recorded, err := authority.Values[string](ctx, p.db, `SELECT machine_id FROM site_machines`)
	if err != nil {
		return err
	}
	added := maps.Clone(ports)
	for _, id := range recorded {
		delete(added, id)
		ports[id] = append([]int{}, ports[id]...)
	}
	if err := p.note(ctx, `INSERT INTO site_machines SELECT unnest($1::text[])`, slices.Collect(maps.Keys(added))); err != nil {
		return err
	}
	p.tell(ctx, ports)
	var cleared []string
	for id, told := range p.told {
		if told.link != nil && len(told.ports) == 0 && len(ports[id]) == 0 {
			cleared = append(cleared, id)
			delete(p.told, id)
		}
	}
	return p.note(ctx, `DELETE FROM site_machines WHERE machine_id = ANY($1)`, cleared)
}

func (p *pass) note(ctx context.Context, sql string, machineIDs []string) error {
	if len(machineIDs) == 0 {
		return nil
	}
	return p.term.Exec(ctx, sql, machineIDs)
}

func (p *pass) tell(ctx context.Context, ports map[string][]int) {
	ctx, cancel := context.WithTimeout(ctx, tellTimeout)
	defer cancel()
	var calls sync.WaitGroup
	tried, failed := map[string]*telling{}, false
	by, serial := machines.AuthorityOf(p.term), p.portLists.Add(1)
	for id, numbers := range ports {
		slices.Sort(numbers)
		next := &telling{p.config.Links.Get(id), slices.Compact(numbers)}
		if told, ok := p.told[id]; ok && told.link == next.link && slices.Equal(told.ports, next.ports) {
			continue
		}
		if tried[id] = next; next.link != nil {
			calls.Go(func() {
				if _, err := link.Publish.Call(ctx, next.link.Conn, by, link.PortList{By: by, Serial: serial, Ports: next.ports}); err != nil {
					next.link = nil
				}
			})
		}
	}
	calls.Wait()
	for id, outcome := range tried {
		p.told[id] = *outcome
		failed = failed || outcome.link == nil && p.config.Links.Get(id) != nil
	}
	if failed {
		p.dueAt(time.Now().Add(time.Second))
	}
}

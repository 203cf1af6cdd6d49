package clustertrial

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/qualify/clustertrial/history"
)

var counters = []string{"counter-1", "counter-2"}

// wishes is what the workloads have asked for that outlasts a call. Each field
// has one writer, and but for the first is read only once the storm is over.
type wishes struct {
	projects   atomic.Int64 // the number of the latest
	sites      map[string]bool
	texts      map[string]bool // at sharedText
	machineKey string          // at the first renewal
	backup     string          // the latest good one
}

// workload is one client's loop. A step that fails is in the history, so the loop goes on.
type workload struct {
	pause time.Duration
	step  func(ctx context.Context, n int) error
}

// run begins steps until working ends, and lets the last one finish.
func (w workload) run(ctx, working context.Context) {
	for n := 1; working.Err() == nil; n++ {
		_ = w.step(ctx, n)
		cluster.Sleep(working, w.pause)
	}
}

// The pauses keep the whole trial to about half a core.
func (t *trial) workloads() []workload {
	const brisk = 150 * time.Millisecond
	t.wishes.sites, t.wishes.texts = map[string]bool{steadySite: true}, map[string]bool{}
	all := []workload{
		{brisk, t.newClient().bump},
		{brisk, t.newClient().bump},
		{brisk, t.newClient().create},
		{brisk, t.newClient().look},
		{brisk, t.newClient().look},
		{700 * time.Millisecond, t.newClient().launch},
		{time.Second, t.newClient().rotateToken},
		{4 * time.Second, t.newClient().renewMachine},
		{5 * time.Second, t.newClient().rotateKey},
		{2 * time.Second, t.newClient().publish},
		{2 * time.Second, t.newClient().encroach},
		{3 * time.Second, t.newClient().backUp},
	}
	for _, m := range t.mains {
		all = append(all, workload{brisk, func(ctx context.Context, _ int) error { return t.visit(ctx, m) }})
	}
	return all
}

func (c *client) increment(ctx context.Context, counter string) error {
	_, err := c.change(ctx, history.Increment, counter, http.MethodPut, "secrets/"+counter, object{"value": "anything"})
	return err
}

func (c *client) count(ctx context.Context, counter string) error {
	_, err := c.read(ctx, history.Count, counter, "secrets/"+counter)
	return err
}

func (c *client) bump(ctx context.Context, n int) error {
	return c.increment(ctx, counters[n%len(counters)])
}

func (c *client) create(ctx context.Context, _ int) error {
	name := fmt.Sprint("project-", c.wishes.projects.Add(1))
	_, err := c.change(ctx, history.Create, name, http.MethodPost, "projects", object{"name": name})
	return err
}

// look reads what is being written, from leader and members alike.
func (c *client) look(ctx context.Context, n int) error {
	if i := n % (2 * len(counters)); i < len(counters) {
		return c.count(ctx, counters[i])
	}
	name := fmt.Sprint("project-", c.wishes.projects.Load())
	_, err := c.read(ctx, history.Find, name, "projects/"+name)
	return err
}

func (c *client) launch(ctx context.Context, n int) error {
	name := fmt.Sprint("launch-", n)
	_, err := c.change(ctx, history.Launch, name, http.MethodPost, "sessions", c.session(recordRun, name))
	return err
}

func (c *client) rotateToken(ctx context.Context, n int) error {
	name := fmt.Sprint("token-", n)
	issued, err := c.change(ctx, history.IssueToken, name, http.MethodPost, "tokens", object{"name": name})
	if err != nil {
		return err
	}
	holder := &client{trial: c.trial, token: issued.Token, at: n % len(c.mains)}
	_, _ = holder.read(ctx, history.UseToken, name, "me")
	if _, err := c.change(ctx, history.RevokeToken, name, http.MethodDelete, "tokens/"+name, nil); err != nil {
		return err
	}
	_, err = holder.read(ctx, history.UseToken, name, "me")
	return err
}

func (c *client) renewMachine(ctx context.Context, _ int) error {
	before, err := c.change(ctx, history.RenewMachine, machine, http.MethodPost, "machines/"+machine+"/renew", nil)
	if c.wishes.machineKey == "" {
		c.wishes.machineKey = before.KeyID
	}
	return err
}

func (c *client) rotateKey(ctx context.Context, _ int) error {
	_, err := c.change(ctx, history.RotateKey, "master", http.MethodPost, "key-rotations", nil)
	return err
}

// publish puts a site up at odd steps, and at even ones takes it down.
func (c *client) publish(ctx context.Context, n int) (err error) {
	hostname, wanted := fmt.Sprintf("site-%d.%s", (n+1)/2, zone), n%2 == 1
	if c.wishes.sites[hostname] = wanted; wanted {
		_, err = c.change(ctx, history.Publish, hostname, http.MethodPost, "sites", c.site(hostname))
	} else {
		_, err = c.change(ctx, history.Unpublish, hostname, http.MethodDelete, "sites/"+hostname, nil)
	}
	return err
}

// encroach asks in turn for two records and for their removal: an address where
// there is a foreign one, and a text beside a foreign one.
func (c *client) encroach(ctx context.Context, n int) error {
	text, wanted := fmt.Sprint("text-", (n+1)/2), n%2 == 1
	op, path, address := history.DeleteRecord, "dns/records/delete", object{"name": takenAddress, "type": "A"}
	if c.wishes.texts[text] = wanted; wanted {
		op, path, address["values"] = history.SetRecord, "dns/records", []string{"198.51.100.1"}
	}
	if _, err := c.change(ctx, op, sharedText, http.MethodPost, path, object{"name": sharedText, "type": "TXT", "values": []string{text}}); err != nil {
		return err
	}
	_, err := c.change(ctx, op, takenAddress, http.MethodPost, path, address)
	return err
}

// backUp follows one backup to its end. A fault may well spoil it.
func (c *client) backUp(ctx context.Context, _ int) error {
	asked, err := c.change(ctx, history.BackUp, backupsDir, http.MethodPost, "backups", object{"to": c.path(backupsDir)})
	if err != nil {
		return err
	}
	id, reader := fmt.Sprint(asked.ID), c.newClient()
	return await(ctx, func(ctx context.Context) error {
		found, err := reader.read(ctx, history.FindBackup, id, "backups/"+id)
		switch found.State {
		case "good":
			c.wishes.backup = id
		case "requested", "running":
			return fmt.Errorf("backup %s is %s", id, found.State)
		}
		return err
	})
}

func (t *trial) visit(ctx context.Context, m *main) error {
	visit := history.Visit{Span: history.Span{From: t.now()}, Main: m.Name}
	err := m.visit(ctx, steadySite)
	if visit.To = t.now(); err != nil {
		visit.Problem = err.Error()
	}
	t.note(func(h *history.History) { h.Visits = append(h.Visits, visit) })
	return err
}

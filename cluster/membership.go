package cluster

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// caughtUpWithin is how many entries a main may trail by and count as current.
// The leader adds about two a second.
const caughtUpWithin = 16

// Admit puts a main on the roster and certifies its key. The main then follows
// the log without a vote until it has caught up. Admitting it again is harmless.
func (n *Node) Admit(ctx context.Context, request *x509.CertificateRequest, name, address string) (Admission, error) {
	n.reshaping.Lock()
	defer n.reshaping.Unlock()
	m := Main{ID: KeyID(request.RawSubjectPublicKeyInfo), Name: name, Address: address}
	roster := n.Roster()
	if err := roster.CanAdmit(m); err != nil {
		return Admission{}, err
	}
	if _, known := roster.Find(m.ID); !known {
		roster = roster.with(m)
		if _, err := n.apply(ctx, command{Roster: &roster}); err != nil {
			return Admission{}, err
		}
	}
	certificate, err := n.keys.Issue(RoleMain, request.PublicKey)
	return Admission{Certificate: certificate, CA: n.keys.ca.Raw, Roster: roster}, err
}

// AwaitRemovable says why m may not be removed, if that lasts for a second. A leader
// that was elected just now, as it is to remove its predecessor, has only old beats.
func (n *Node) AwaitRemovable(ctx context.Context, m Main) (refusal error) {
	ctx, cancel := context.WithTimeout(ctx, maxSilence)
	defer cancel()
	_ = n.await(ctx, func() bool { // the refusal says more than a timeout
		refusal = n.canRemove(m)
		return refusal == nil
	})
	return refusal
}

func (n *Node) canRemove(m Main) error {
	rest := slices.DeleteFunc(n.voters(), func(v view) bool { return v.ID == m.ID })
	if len(rest) == 0 {
		return Refusal(fmt.Sprintf("main %s is the only voter, so it cannot be removed", m.Name))
	}
	if working := count(rest, n.current); working < majority(len(rest)) {
		return Refusal(fmt.Sprintf("without main %s only %d of %d voters would be working, which is no quorum; bring the others back, or remove them first",
			m.Name, working, len(rest)))
	}
	if count(rest, func(v view) bool { return n.current(v) && !v.beat.Keyless }) < majority(len(rest)) {
		return Refusal(fmt.Sprintf("without main %s too few voters would hold the master key; `regent cluster status` says which lack it", m.Name))
	}
	return nil
}

// Remove takes another main out of the cluster for good.
func (n *Node) Remove(ctx context.Context, m Main) error {
	n.reshaping.Lock()
	defer n.reshaping.Unlock()
	if _, ok := n.Roster().Find(m.ID); !ok {
		return nil
	}
	if err := n.canRemove(m); err != nil {
		return err
	}
	// Its vote goes first. A voter that peers refuse could cost the quorum.
	if _, err := resolve(ctx, func() raft.IndexFuture { return n.raft.RemoveServer(raft.ServerID(m.ID), 0, enqueueTimeout) }); err != nil {
		return err
	}
	_, err := n.apply(ctx, command{Roster: new(n.Roster().without(m))})
	return err
}

// tend keeps Raft's configuration and the roster's addresses true while this
// main leads.
func (n *Node) tend() {
	for {
		changed := n.changed.Changed()
		if n.beat().Serving {
			if err := n.tendOnce(); err != nil {
				n.log.Debug("cannot update the membership yet", "error", err)
				changed = nil
			}
		}
		select {
		case <-changed:
		case <-Around(time.Second):
		case <-n.ctx.Done():
			return
		}
	}
}

func (n *Node) tendOnce() error {
	n.reshaping.Lock()
	defer n.reshaping.Unlock()
	votes := n.votes()
	for id, v := range n.views() {
		var err error
		serverID, address := raft.ServerID(id), raft.ServerAddress(id)
		voter, known := votes[id]
		switch listed, ok := n.Roster().Find(id); {
		case !ok:
		case !known:
			_, err = resolve(n.ctx, func() raft.IndexFuture { return n.raft.AddNonvoter(serverID, address, 0, enqueueTimeout) })
		case !voter && n.current(v):
			n.log.Info("a main has caught up and now votes", "main", v.Name)
			_, err = resolve(n.ctx, func() raft.IndexFuture { return n.raft.AddVoter(serverID, address, 0, enqueueTimeout) })
		case v.connected && v.Address != listed.Address:
			_, err = n.apply(n.ctx, command{Roster: new(n.Roster().with(v.Main))})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// votes says, for each main in Raft's configuration, whether it votes.
func (n *Node) votes() map[string]bool {
	votes := map[string]bool{}
	for _, server := range n.raft.GetConfiguration().Configuration().Servers {
		votes[string(server.ID)] = server.Suffrage == raft.Voter
	}
	return votes
}

func (n *Node) voters() []view {
	var voters []view
	views := n.views()
	for id, votes := range n.votes() {
		if votes {
			voters = append(voters, views[id])
		}
	}
	return voters
}

// current reports whether a main is heard from and keeps up with the log.
func (n *Node) current(v view) bool {
	return v.alive(time.Now()) && !v.beat.Stalled && v.beat.Epoch > 0 &&
		v.beat.RaftTerm == n.raft.CurrentTerm() && v.beat.Applied+caughtUpWithin >= n.raft.LastIndex()
}

func count(views []view, match func(view) bool) (n int) {
	for _, v := range views {
		if match(v) {
			n++
		}
	}
	return n
}

package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// Heir chooses a main that could lead in this one's place: the one named, or
// with an empty ref the one heard from most recently.
func (n *Node) Heir(ref string) (Main, error) {
	fit := slices.DeleteFunc(n.voters(), func(v view) bool {
		return v.ID == n.id || !n.current(v) || v.beat.Trouble != "" || ref != "" && ref != v.ID && ref != v.Name
	})
	switch {
	case len(fit) > 0:
		return slices.MaxFunc(fit, func(a, b view) int { return a.heard.Compare(b.heard) }).Main, nil
	case ref != "":
		return Main{}, Refusal(fmt.Sprintf("main %s is not fit to lead; `regent cluster status` says why", ref))
	default:
		return Main{}, Refusal("no other main is fit to lead; `regent cluster status` says why")
	}
}

// HandOver passes Raft's leadership to heir. The lease lasts until the vote, so
// writes pause only while the heir takes over.
func (n *Node) HandOver(ctx context.Context, heir Main) error {
	n.log.Info("handing leadership over", "to", heir.Name)
	n.yield(n.fsm.get().Epoch)
	_, err := resolve(ctx, func() raft.Future {
		return n.raft.LeadershipTransferToServer(raft.ServerID(heir.ID), raft.ServerAddress(heir.ID))
	})
	if err != nil {
		n.yield(0)
		return fmt.Errorf("hand over to main %s: %w", heir.Name, err)
	}
	return nil
}

// Retire prepares this main to stop: no leader will choose it as heir, and if
// it leads, it hands over and waits for the heir to take writes.
func (n *Node) Retire(ctx context.Context) error {
	n.SetTrouble(stopping)
	if !n.Elected() || len(n.voters()) == 1 {
		return nil
	}
	heir, err := n.Heir("")
	if err != nil {
		return err
	}
	if err := n.HandOver(ctx, heir); err != nil {
		return err
	}
	if _, err := n.AwaitLeader(ctx); err != nil {
		return err
	}
	Sleep(ctx, linger)
	return nil
}

// linger keeps a retired leader answering while its clients learn of the heir.
const linger = 100 * time.Millisecond

const stopping = "it is stopping"

// SetTrouble tells all mains why this one should not lead. Empty means that
// nothing is wrong.
func (n *Node) SetTrouble(trouble string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.trouble != trouble && n.trouble != stopping {
		n.trouble = trouble
		n.changed.Notify()
	}
}

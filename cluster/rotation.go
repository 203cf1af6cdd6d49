package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Master keys never enter Raft's log, which holds only their IDs. Each beat
// carries a digest of the keys on its main's disk, and a main that hears
// another digest than its own fetches that peer's keys and keeps them too.

// topicKeys is answered with a handout.
const topicKeys = "keys"

// spreadTimeout is how long a new key may take to reach a majority.
const spreadTimeout = 10 * time.Second

// handout is a keyring, with a roster at least as new as its newest key. A main
// takes the roster first, so none that holds a key made after a removal can
// still take the removed main for a peer.
type handout struct {
	Secrets secrets `json:"secrets"`
	Roster  Roster  `json:"roster"`
}

func (n *Node) handOut() any {
	s, _ := n.keys.contents()
	return handout{s, n.Roster()}
}

// RotateKey makes a master key, and once a majority of voters has it on disk,
// commits it as the one that seals. It returns the key's ID. A key that an
// interrupted call leaves behind is never used.
func (n *Node) RotateKey(ctx context.Context) (string, error) {
	n.reshaping.Lock() // the majority must be of the voters that commit the key
	defer n.reshaping.Unlock()
	ctx, cancel := context.WithTimeoutCause(ctx, spreadTimeout, errors.New("a majority of mains did not save the new key; their logs say why"))
	defer cancel()
	key := newMasterKey()
	if err := n.keep(key); err != nil {
		return "", err
	}
	err := n.await(ctx, func() bool {
		_, digest := n.keys.contents()
		voters := n.voters()
		return count(voters, func(v view) bool { return v.beat.Keys == digest }) >= majority(len(voters))
	})
	if err == nil {
		_, err = n.apply(ctx, command{Key: key.id()})
	}
	return key.id(), err
}

// readyKeys returns once a main that is about to lead holds every key that the
// cluster has used. It never makes one: the founder's is from its founding.
func (n *Node) readyKeys(ctx context.Context) error {
	if s, _ := n.keys.contents(); n.keys.Current() == "" {
		if len(s.MasterKeys) == 0 {
			return damaged(errors.New(keyringFile + " holds no master key"))
		}
		_, err := n.apply(ctx, command{Key: s.MasterKeys[0].id()})
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	var lacking string
	if n.await(ctx, func() bool { lacking = n.keys.lacking(); return lacking == "" }) != nil {
		return errors.New(lacking)
	}
	return nil
}

// followKeys fetches p's keys whenever they are news.
func (n *Node) followKeys(p *peer) {
	for fetched := ""; ; {
		var theirs string
		if n.await(p.ctx, func() bool {
			_, ours := n.keys.contents()
			v := p.view()
			theirs = v.beat.Keys
			return v.connected && theirs != ours && theirs != fetched
		}) != nil {
			return
		}
		var h handout
		err := n.Ask(p.ctx, p.view().Main, topicKeys, &h)
		if err == nil {
			n.adopt(h.Roster)
			err = n.keep(h.Secrets.MasterKeys...)
		}
		if err == nil {
			fetched = theirs
			continue
		}
		select {
		case <-time.After(redialEvery):
			n.log.Warn("cannot fetch master keys", "from", p.view().Name, "error", err)
		case <-p.ctx.Done():
			return
		}
	}
}

// keep adds keys to the folder, and only then to the keyring and so to the beat.
func (n *Node) keep(keys ...masterKey) error {
	n.keeping.Lock()
	defer n.keeping.Unlock()
	keys = slices.DeleteFunc(keys, func(key masterKey) bool { return n.keys.find(key.id()) != nil })
	if len(keys) == 0 {
		return nil
	}
	s, _ := n.keys.contents()
	s.MasterKeys = slices.Concat(s.MasterKeys, keys)
	if err := n.folder.write(keyringFile, s); err != nil {
		return fmt.Errorf("save the keyring: %w", err)
	}
	n.keys.hold(s)
	n.changed.Notify()
	return nil
}

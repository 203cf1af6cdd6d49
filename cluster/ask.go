package cluster

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net"
	"sync"
	"time"
)

// Answer has this main reply to its peers' questions on a topic.
func (n *Node) Answer(topic string, reply func() any) { n.answers.Store(topic, reply) }

// Ask puts a question to another main, over peer TLS, and decodes its reply.
func (n *Node) Ask(ctx context.Context, m Main, topic string, reply any) error {
	if p := n.peer(m.ID); p != nil {
		m = p.view().Main // it may have moved
	}
	return ask(ctx, n.clientTLS, m, topic, reply)
}

// AskPeers asks all other mains at once, and returns the replies of those that answer.
func AskPeers[T any](ctx context.Context, n *Node, topic string) (replies []T) {
	var asking sync.WaitGroup
	var mu sync.Mutex
	for _, m := range n.Roster().Mains {
		asking.Go(func() {
			var reply T
			if m.ID != n.id && n.Ask(ctx, m, topic, &reply) == nil {
				mu.Lock()
				defer mu.Unlock()
				replies = append(replies, reply)
			}
		})
	}
	asking.Wait()
	return replies
}

func ask(ctx context.Context, config *tls.Config, m Main, topic string, reply any) error {
	conn, err := dialPeer(ctx, config, m, protoAsk)
	if err != nil {
		return err
	}
	conn = bind(ctx, conn)
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(peerTimeout))
	if err := json.NewEncoder(conn).Encode(topic); err != nil {
		return err
	}
	return json.NewDecoder(conn).Decode(reply)
}

// answer reports no failure, since the peer asks again.
func (n *Node) answer(p *peer, conn net.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(peerTimeout))
	var topic string
	if json.NewDecoder(conn).Decode(&topic) != nil {
		return
	}
	if reply, ok := n.answers.Load(topic); ok {
		// Checked last: the reply may hold a key made since the peer was removed.
		if value := reply.(func() any)(); p.ctx.Err() == nil {
			_ = json.NewEncoder(conn).Encode(value)
		}
	}
}

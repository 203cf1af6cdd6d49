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

// Ask puts a question to another main, over peer TLS, and decodes its reply. It
// keeps the connection for the next, since a leader has some each second.
func (n *Node) Ask(ctx context.Context, m Main, topic string, reply any) error {
	p := n.peer(m.ID)
	if p == nil {
		return ask(ctx, n.clientTLS, m, topic, reply)
	}
	return pastStaleConns(func() (err error) {
		var conn net.Conn
		select {
		case conn = <-p.asked:
		default:
			if conn, err = dialPeer(ctx, n.clientTLS, p.view().Main, protoAsk); err != nil {
				return err
			}
			conn = bind(p.ctx, conn)
		}
		if err = question(ctx, conn, topic, reply); err == nil && ctx.Err() == nil {
			select {
			case p.asked <- conn:
				return nil
			default:
			}
		}
		conn.Close()
		return err
	})
}

func (p *peer) dropAsked() {
	select {
	case conn := <-p.asked:
		conn.Close()
	default:
	}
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
	defer conn.Close()
	return question(ctx, conn, topic, reply)
}

// question closes conn if ctx ends meanwhile.
func question(ctx context.Context, conn net.Conn, topic string, reply any) error {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(peerTimeout))
	if err := json.NewEncoder(conn).Encode(topic); err != nil {
		return err
	}
	return json.NewDecoder(conn).Decode(reply)
}

// answer lasts until the peer has no question for a while. It reports no failure,
// since the peer asks again.
func (n *Node) answer(p *peer, conn net.Conn) {
	defer conn.Close()
	for in := json.NewDecoder(conn); ; {
		deadline := time.Now().Add(peerTimeout)
		_ = conn.SetDeadline(deadline)
		var topic string
		// A main that was frozen can read before its timer fires, when nobody waits any more.
		if in.Decode(&topic) != nil || time.Now().After(deadline) {
			return
		}
		reply, known := n.answers.Load(topic)
		if !known {
			return
		}
		_ = conn.SetDeadline(time.Now().Add(peerTimeout))
		// Checked last: the reply may hold a key made since the peer was removed.
		if value := reply.(func() any)(); p.ctx.Err() != nil || json.NewEncoder(conn).Encode(value) != nil {
			return
		}
	}
}

package cluster

import (
	"context"
	"net"
	"time"
)

// What keeps a failover quick when mains are far apart, where round trips are dear.

// distant is the round trip from which a lost packet matters. TCP holds back all
// later beats until it is sent again, and that looks like silence.
const distant = 20 * time.Millisecond

// followTicks listens to a second stream from a distant peer, until ctx ends. It
// is a byte for each beat, and seldom loses a packet when the pulse does.
func (n *Node) followTicks(ctx context.Context, p *peer) {
	for ctx.Err() == nil {
		if conn, err := n.dial(ctx, p, protoTick); err == nil {
			for tick := make([]byte, 64); err == nil; {
				_ = conn.SetDeadline(time.Now().Add(peerTimeout))
				if _, err = conn.Read(tick); err == nil {
					n.hearTick(p)
				}
			}
			conn.Close()
		}
		Sleep(ctx, redialEvery)
	}
}

// hearTick only ends a silence. Whether the peer is connected, the pulse says.
func (n *Node) hearTick(p *peer) {
	now := time.Now()
	awake := n.awakeSince(now)
	p.update(func(v *view) { v.sign(awake, now) })
}

func sendTicks(conn net.Conn) {
	defer conn.Close()
	for range time.Tick(beatEvery) {
		_ = conn.SetDeadline(time.Now().Add(peerTimeout))
		if _, err := conn.Write([]byte{0}); err != nil {
			return
		}
	}
}

// keepSpare has a Raft connection to p ready until ctx ends. Members exchange no
// Raft traffic, so their election would else begin with two round trips of handshake.
func (n *Node) keepSpare(ctx context.Context, p *peer) {
	for ctx.Err() == nil {
		conn, err := n.dial(p.ctx, p, protoRaft)
		if err == nil {
			select {
			case p.spare <- conn:
			case <-ctx.Done():
				conn.Close()
			}
		}
		Sleep(ctx, redialEvery) // not at once, which would take the processor from that election
	}
}

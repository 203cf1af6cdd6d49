package cluster

import (
	"crypto/tls"
	"net"
	"time"
)

// seekEvery paces the search for mains that have moved.
const seekEvery = time.Second

// seek finds a main that has moved to address while this one was moving too, so
// that neither could tell the other. Its key says which it is. The leader then
// puts the address on the roster.
func (n *Node) seek(address string) {
	config := n.clientTLS.Clone()
	config.NextProtos = []string{protoVersions} // the one kind that asks nothing of the other end
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: peerTimeout}, Config: config}
	for n.await(n.ctx, func() bool { return n.mayBeAt(address) }) == nil {
		if conn, err := dialer.DialContext(n.ctx, "tcp", address); err == nil {
			id, isMain := Holder(new(conn.(*tls.Conn).ConnectionState()), RoleMain)
			conn.Close()
			if p := n.peer(id); isMain && p != nil && !p.view().connected {
				p.foundAt(address)
			}
		}
		if !Sleep(n.ctx, seekEvery) {
			return
		}
	}
}

// mayBeAt reports whether a main is missing, and none that is there has address.
func (n *Node) mayBeAt(address string) (missing bool) {
	for _, v := range n.views() {
		if v.connected && v.Address == address {
			return false
		}
		missing = missing || !v.connected
	}
	return missing
}

// foundAt notes where the peer is, and cuts short the wait to call it.
func (p *peer) foundAt(address string) {
	p.update(func(v *view) { v.Address = address })
	select {
	case p.redial <- struct{}{}:
	default:
	}
}

package rig

import (
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// relayed returns both ends of a connection that this process dialled to server.
func relayed(t *testing.T, n *Network, server *Process) (near, far net.Conn) {
	first, reserved, err := ReservePorts()
	require.NoError(t, err)
	t.Cleanup(func() { reserved.Close() })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	address := "127.0.0.1:" + strconv.Itoa(first)
	_, err = n.Relay(address, listener.Addr().String(), server)
	require.NoError(t, err)
	near, err = net.Dial("tcp", address)
	require.NoError(t, err)
	far, err = listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

func send(t *testing.T, conn net.Conn) {
	_, err := conn.Write([]byte{1})
	require.NoError(t, err)
}

func receive(conn net.Conn, within time.Duration) error {
	_ = conn.SetReadDeadline(time.Now().Add(within))
	_, err := io.ReadFull(conn, make([]byte, 1))
	return err
}

func TestHarmsHoldOnlyTheirOwnFlows(t *testing.T) {
	n := NewNetwork()
	defer n.Close()
	me, server, other := &Process{cmd: &exec.Cmd{Process: &os.Process{Pid: os.Getpid()}}}, &Process{}, &Process{}
	const brief, patient = 50 * time.Millisecond, time.Minute

	n.Cut(Between(other, server)...)
	mendFirst := n.Cut(Flow{From: me})
	near, far := relayed(t, n, server)
	mendSecond := n.Cut(Flow{me, server})
	send(t, near)
	send(t, far)
	require.NoError(t, receive(near, patient), "the other way is open")
	mendSecond()
	require.ErrorIs(t, receive(far, brief), os.ErrDeadlineExceeded, "one cut is left")
	mendFirst()
	require.NoError(t, receive(far, patient), "what was held arrives late")

	n.Delay(brief, Flow{To: me})
	sent := time.Now()
	send(t, far)
	require.NoError(t, receive(near, patient))
	require.GreaterOrEqual(t, time.Since(sent), brief)
}

package terminals_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
)

// echoServer stands for a session's server. It says "bye" after its client's last byte.
func echoServer(t *testing.T) (port int) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
				_, _ = io.WriteString(conn, "bye")
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

// portForward runs the CLI, and returns where it listens and how to await its end.
func (s story) portForward(id string, port int) (address string, wait func() string) {
	cmd := s.Command(s.t.Context(), "port-forward", "--json", id, fmt.Sprint("0:", port))
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	require.NoError(s.t, err)
	require.NoError(s.t, cmd.Start())
	wait = sync.OnceValue(func() string { _ = cmd.Wait(); return stderr.String() })
	s.t.Cleanup(func() { assert.NotContains(s.t, wait(), "DATA RACE") })
	var listening struct{ Address string }
	require.NoError(s.t, json.NewDecoder(stdout).Decode(&listening))
	return listening.Address, wait
}

// dialEcho returns a connection that has been shown to work.
func (s story) dialEcho(address string) *net.TCPConn {
	s.t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	require.NoError(s.t, conn.SetDeadline(time.Now().Add(regenttest.Patience)))
	_, err = conn.Write([]byte{0xff})
	require.NoError(s.t, err)
	_, err = io.ReadFull(conn, make([]byte, 1))
	require.NoError(s.t, err)
	return conn.(*net.TCPConn)
}

func aPortIsForwarded(s story) {
	id, _ := s.shell(`echo ready; read x`)
	port := echoServer(s.t)
	address, wait := s.portForward(id, port)
	conn := s.dialEcho(address)
	data := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	go func() {
		_, _ = conn.Write(data)
		_ = conn.CloseWrite()
	}()
	echoed, err := io.ReadAll(conn)
	require.NoError(s.t, err)
	assert.True(s.t, bytes.Equal(append(data, "bye"...), echoed))
	assert.Equal(s.t, 1, s.Count(`SELECT count(*) FROM audit WHERE action = 'session.forward' AND refusal = '' AND subject = $1`, fmt.Sprint(id, ":", port)))

	closed, waitClosed := s.portForward(id, regenttest.Ports(s.t))
	refused, err := net.Dial("tcp", closed)
	if err == nil { // the reset can overtake the dial
		defer refused.Close()
		_, err = refused.Read(make([]byte, 1))
	}
	assert.ErrorIs(s.t, err, syscall.ECONNRESET)

	s.MustRegent("session", "send", id, "")
	assert.Equal(s.t, "regent: session "+id+" has ended\n", wait())
	assert.Contains(s.t, waitClosed(), "nothing listens on that port")
	for _, ports := range []string{"0", "80:", "http", "65536", "1:2:3"} {
		assert.Equal(s.t, 2, s.Regent("port-forward", id, ports).Code, ports)
	}
}

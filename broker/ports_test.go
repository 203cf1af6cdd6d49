package broker_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker"
	"github.com/regent/regent/broker/link"
)

func TestWithoutAuthorityOnlyPublishedPortsOpen(t *testing.T) {
	t.Parallel()
	m := newStandIn(t)
	server, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer server.Close()
	port := server.Addr().(*net.TCPAddr).Port
	reach := func() link.Refusal {
		refusal, err := link.Reach.Call(m.ctx(), m.conn, link.Visit{Port: port})
		require.NoError(t, err)
		return refusal
	}
	publish := func(epoch, serial uint64, ports ...int) error {
		m.authority.Epoch = epoch
		_, err := link.Publish.Call(m.ctx(), m.conn, m.authority, link.PortList{By: m.authority, Serial: serial, Ports: ports})
		return err
	}
	assert.Equal(t, link.ErrUnpublished, reach())
	require.NoError(t, publish(1, 7, port))
	assert.Empty(t, reach())

	m.broker.Kill()
	m.startBroker()
	assert.Empty(t, reach(), "it is kept on disk")

	require.NoError(t, publish(2, 2))
	require.ErrorContains(t, publish(1, 8, port), "stale")
	require.ErrorContains(t, publish(2, 1, port), "a later list")
	assert.Equal(t, link.ErrUnpublished, reach())
}

func TestALimitOnPortsIsReadOrRefused(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"80", " 3000 - 3999, 8080", "None"} {
		assert.NoError(t, new(broker.PortLimit).Set(text), text)
	}
	for _, text := range []string{"", "0", "65536", "9-8", "80,", "-80", "http"} {
		assert.Error(t, new(broker.PortLimit).Set(text), text)
	}
}

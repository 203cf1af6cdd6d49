//go:build !linux

package rig

import (
	"fmt"
	"net"

	psnet "github.com/shirou/gopsutil/v4/net"
)

// A socket is named by both its ports, since two processes can dial from the same one.

func nameDiallers(conns []net.Conn) (names []string) {
	for _, conn := range conns {
		names = append(names, fmt.Sprint(conn.RemoteAddr().(*net.TCPAddr).Port, conn.LocalAddr().(*net.TCPAddr).Port))
	}
	return names
}

func socketsOf(pid int) (names []string) {
	sockets, _ := psnet.ConnectionsPidWithoutUids("tcp4", int32(pid)) // an ended process has none
	for _, s := range sockets {
		names = append(names, fmt.Sprint(s.Laddr.Port, s.Raddr.Port))
	}
	return names
}

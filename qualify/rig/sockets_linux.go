package rig

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"path/filepath"
)

// nameDiallers names the socket at the other end of each connection, as
// socketsOf would. A busy machine's table is long, so it is searched, not parsed.
func nameDiallers(conns []net.Conn) (names []string) {
	table, _ := os.ReadFile("/proc/net/tcp")
	hex := func(address net.Addr) string {
		tcp := address.(*net.TCPAddr)
		return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(tcp.IP.To4()), tcp.Port)
	}
	for _, conn := range conns {
		_, rest, _ := bytes.Cut(table, []byte(hex(conn.RemoteAddr())+" "+hex(conn.LocalAddr())))
		var skipped, inode string // which stays empty if the dialler has gone
		_, _ = fmt.Fscan(bytes.NewReader(rest), &skipped, &skipped, &skipped, &skipped, &skipped, &skipped, &inode)
		names = append(names, "socket:["+inode+"]")
	}
	return names
}

func socketsOf(pid int) (names []string) {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, descriptor := range descriptors {
		name, _ := os.Readlink(descriptor) // it may have been closed since
		names = append(names, name)
	}
	return names
}

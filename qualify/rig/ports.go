package rig

import (
	"errors"
	"io"
	"net"
)

// ReservePorts keeps 31 loopback ports from other callers until it is closed, and
// returns the first. They lie below the ephemeral range, so one stays free while
// its process restarts.
func ReservePorts() (first int, _ io.Closer, _ error) {
	for guard := 10000; guard < 32000; guard += 32 {
		if held, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: guard}); err == nil {
			if free(guard+1, guard+31) {
				return guard + 1, held, nil
			}
			held.Close()
		}
	}
	return 0, nil, errors.New("no 32 loopback ports in a row are free between 10000 and 32000")
}

func free(first, last int) bool {
	for port := first; port <= last; port++ {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		if err != nil {
			return false
		}
		listener.Close()
	}
	return true
}

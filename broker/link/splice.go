package link

import (
	"io"
	"net"
)

// Pour sends all that conn has to say, and then SignalEOF.
func Pour(to Channel, conn *net.TCPConn) error {
	if _, err := io.Copy(to, conn); err != nil {
		return err
	}
	return to.Signal(Signal{Type: SignalEOF})
}

// Drain writes to conn until SignalEOF, and then closes that direction alone.
func Drain(conn *net.TCPConn, from Channel) error {
	for {
		data, signal, err := from.Next()
		switch {
		case err != nil:
		case signal == nil:
			_, err = conn.Write(data)
		case signal.Type == SignalEOF:
			return conn.CloseWrite()
		}
		if err != nil {
			return err
		}
	}
}

// Reset closes conn so that its peer cannot take a broken stream for a whole one.
func Reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	_ = conn.Close()
}

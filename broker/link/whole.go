package link

import (
	"bufio"
	"io"
)

// wholeFrames gives yamux a frame only once all of it has arrived. yamux locks a
// stream while it reads a frame's data, so a download would otherwise be
// decrypted and encrypted in turns, and not side by side.
type wholeFrames struct {
	io.WriteCloser
	ahead *bufio.Reader
	left  int // of the present frame
}

func newWholeFrames(conn io.ReadWriteCloser) *wholeFrames {
	return &wholeFrames{WriteCloser: conn, ahead: bufio.NewReaderSize(conn, frameHeader+largeChunk)}
}

func (w *wholeFrames) Read(p []byte) (int, error) {
	if w.left == 0 {
		header, err := w.ahead.Peek(frameHeader)
		if err != nil {
			return 0, err
		}
		w.left = frameHeader + announced(header)
		if _, err := w.ahead.Peek(min(w.left, w.ahead.Size())); err != nil {
			return 0, err
		}
	}
	n, err := w.ahead.Read(p[:min(len(p), w.left)])
	w.left -= n
	return n, err
}

package link

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

const (
	// deafTimeout frees a connection whose server has stopped reading, since the
	// main's hanging up is queued behind what it sent.
	deafTimeout = 5 * time.Minute
	// A connection holds a large buffer only while its data comes faster than a
	// small one takes it.
	smallChunk, largeChunk = 8 << 10, 128 << 10
)

var largeChunks = sync.Pool{New: func() any { return new([largeChunk]byte) }}

// Serve is the broker's end of Reach. It returns, having closed conn, once the main
// has hung up, either side has failed or ctx has ended.
func (v Visit) Serve(ctx context.Context, main *Stream, conn net.Conn) {
	ctx, cut := context.WithCancel(ctx)
	defer conn.Close()
	context.AfterFunc(ctx, func() { conn.Close(); main.abort() })
	var sending sync.WaitGroup
	defer sending.Wait()
	defer cut()
	if main.Send(Refusal("")) != nil {
		return
	}
	// After a clean end the stream stays open: one that is closed is soon reset,
	// with whatever a slow client has yet to read.
	sending.Go(func() {
		if v.answer(ctx, main, conn) != nil {
			cut()
		}
	})
	// A server may answer and close before it has read all. Its answer still counts.
	_ = relayChunks(main, func(chunk []byte, _ int) error {
		_ = conn.SetWriteDeadline(time.Now().Add(deafTimeout))
		if _, err := conn.Write(chunk[chunkHeader:]); errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		return nil
	})
}

// answer sends the main all that server says. An express lasts as long as ctx.
func (v Visit) answer(ctx context.Context, main *Stream, server io.Reader) error {
	to, mayMove := io.Writer(main), main.conn.dial != nil // only a lane can dial
	err := relayChunks(server, func(chunk []byte, run int) error {
		binary.BigEndian.PutUint32(chunk, uint32(len(chunk)-chunkHeader))
		if _, err := to.Write(chunk); err != nil || !mayMove || run < expressAfter {
			return err
		}
		mayMove = false
		express, refused := main.conn.dial.express(ctx, v.Ticket)
		if refused != nil {
			return nil //nolint:nilerr // the lane will do
		}
		context.AfterFunc(ctx, func() { express.Close() })
		to = express
		return binary.Write(main, binary.BigEndian, uint32(chunkMoved))
	})
	if errors.Is(err, io.EOF) {
		_, err = to.Write(make([]byte, chunkHeader))
	}
	return err
}

// relayChunks hands send each read, after room for a header, until either fails.
// run is how much has come without a pause.
func relayChunks(from io.Reader, send func(chunk []byte, run int) error) error {
	run := 0
	relay := func(buffer []byte) (busy bool, _ error) {
		n, err := from.Read(buffer[chunkHeader:])
		if run += n; n > 0 {
			err = errors.Join(err, send(buffer[:chunkHeader+n], run))
		}
		return n >= smallChunk-chunkHeader, err
	}
	for small := make([]byte, smallChunk); ; run = 0 {
		busy, err := relay(small)
		if busy {
			large := largeChunks.Get().(*[largeChunk]byte)
			for busy && err == nil {
				busy, err = relay(large[:])
			}
			largeChunks.Put(large)
		}
		if err != nil {
			return err
		}
	}
}

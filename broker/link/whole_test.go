package link

import (
	"bytes"
	"encoding/binary"
	"io"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func TestFramesPassUnchangedAndNoneBeforeItIsWhole(t *testing.T) {
	over := func(wire []byte) io.Reader {
		return newWholeFrames(struct {
			io.Reader
			io.WriteCloser
		}{Reader: iotest.HalfReader(bytes.NewReader(wire))})
	}
	var wire []byte
	for _, size := range []int{0, 1, 3 * largeChunk, largeChunk, 100} {
		wire = binary.BigEndian.AppendUint32(append(wire, 0, 1, 0, 0, 0, 0, 0, 1), laneWindow) // a window update, which has no data
		wire = binary.BigEndian.AppendUint32(append(wire, 0, 0, 0, 0, 0, 0, 0, 1), uint32(size))
		wire = append(wire, bytes.Repeat([]byte{byte(size)}, size)...)
	}
	got, err := io.ReadAll(over(wire))
	require.NoError(t, err)
	require.True(t, bytes.Equal(wire, got))

	got, _ = io.ReadAll(over(wire[:len(wire)-1]))
	require.Len(t, got, len(wire)-frameHeader-100)
}

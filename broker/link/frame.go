package link

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxFrame holds the largest session that the API's 1 MiB can describe, with its
// project's secrets.
const maxFrame = 4 << 20

// ErrMalformed is a frame that breaks the protocol. It costs the link.
var ErrMalformed = errors.New("malformed frame")

// frame is every message. The first on a stream names the operation.
type frame struct {
	Op        string         `json:"op,omitempty"`
	Authority *Authority     `json:"authority,omitempty"`
	Value     jsontext.Value `json:"value,omitzero"`
	Error     *RemoteError   `json:"error,omitempty"`
}

// RemoteError is the other end's refusal or failure.
type RemoteError struct {
	Message string `json:"message"`
	// Stale means that the broker has obeyed a higher authority.
	Stale bool `json:"stale,omitzero"`
}

func (e *RemoteError) Error() string { return e.Message }

func writeFrame(w io.Writer, f frame, value any) (err error) {
	if value != nil {
		if f.Value, err = json.Marshal(value, jsontext.AllowInvalidUTF8(true)); err != nil {
			return err
		}
	}
	body, err := json.Marshal(f, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if len(body) > maxFrame {
		return fmt.Errorf("a frame of %d bytes is over the limit of %d", len(body), maxFrame)
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}

func readFrame(r io.Reader) (f frame, err error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return f, err
	}
	if size > maxFrame {
		return f, fmt.Errorf("%w: %d bytes is over the limit of %d", ErrMalformed, size, maxFrame)
	}
	// Memory follows what arrives, not what was announced.
	body, err := io.ReadAll(io.LimitReader(r, int64(size)))
	if err != nil {
		return f, err
	} else if len(body) < int(size) {
		return f, io.ErrUnexpectedEOF
	}
	err = decode(body, &f)
	return f, err
}

func decode(data []byte, value any) error {
	if err := json.Unmarshal(data, value); err != nil {
		return ErrMalformed // without the cause, which may quote a secret
	}
	return nil
}

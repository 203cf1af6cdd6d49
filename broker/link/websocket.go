package link

import (
	"errors"
	"io"
	"sync"

	"github.com/gorilla/websocket"
)

// OverWebSocket makes a channel of a WebSocket, as a client and a main use one:
// binary messages are data, and text messages signals.
func OverWebSocket(ws *websocket.Conn) Channel { return &webChannel{ws: ws, in: make([]byte, MaxData)} }

type webChannel struct {
	ws      *websocket.Conn
	in      []byte
	message io.Reader // the rest of a long one, which is never held whole
	writing sync.Mutex
}

func (w *webChannel) Write(data []byte) (int, error) {
	if err := w.write(websocket.BinaryMessage, data); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (w *webChannel) Signal(signal Signal) error {
	return w.write(websocket.TextMessage, signal.encode())
}

func (w *webChannel) write(kind int, body []byte) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	return w.ws.WriteMessage(kind, body)
}

func (w *webChannel) Next() (_ []byte, _ *Signal, err error) {
	for {
		kind := websocket.BinaryMessage
		if w.message == nil {
			if kind, w.message, err = w.ws.NextReader(); err != nil {
				return nil, nil, err
			}
		}
		n, err := io.ReadFull(w.message, w.in)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			w.message = nil
		} else if err != nil {
			return nil, nil, err
		}
		if kind == websocket.TextMessage {
			signal, err := decodeSignal(w.in[:n])
			return nil, signal, err
		} else if n > 0 {
			return w.in[:n], nil, nil
		}
	}
}

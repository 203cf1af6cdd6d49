package agent

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"

	"github.com/regent/regent/broker/agent/hook"
	"github.com/regent/regent/broker/link"
)

const (
	// maxCalls bounds the hooks in progress, and with hook.MaxInput their memory.
	maxCalls    = 2 * maxRequests
	callTimeout = 5 * time.Second

	publishEvery, publishBurst = time.Minute, 10
	maxHostname                = 253
)

func (r *Run) serve(listener net.Listener) {
	calls := make(chan struct{}, maxCalls)
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors
			continue
		}
		calls <- struct{}{}
		go func() {
			defer func() { <-calls }()
			defer conn.Close()
			r.take(conn)
		}()
	}
}

// take serves one call of package hook.
func (r *Run) take(conn net.Conn) {
	_ = conn.SetReadDeadline(time.Now().Add(callTimeout))
	var head struct {
		Kind hook.Kind
		Size uint32
	}
	if binary.Read(conn, binary.BigEndian, &head) != nil || head.Size > hook.MaxInput {
		return
	}
	input := make([]byte, head.Size)
	if _, err := io.ReadFull(conn, input); err != nil {
		return
	}
	if head.Kind == hook.Publish {
		_, _ = io.WriteString(conn, "."+r.publish(input))
		return
	}
	event, err := r.agent.Read(input)
	if err != nil {
		return
	}
	q := r.hear(event)
	if _, _ = io.WriteString(conn, "."); q == nil {
		return
	}
	hungUp := make(chan struct{})
	_ = conn.SetReadDeadline(time.Time{})
	go func() {
		_, _ = conn.Read(make([]byte, 1))
		close(hungUp)
	}()
	_, _ = conn.Write(r.await(q, hungUp))
}

// publish returns why it refuses, if it does.
func (r *Run) publish(input []byte) (refusal string) {
	var p link.Publication
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case json.Unmarshal(input, &p) != nil || p.Port == 0 || len(p.Hostname) > maxHostname || r.words.secrets.Text(p.Hostname) != p.Hostname:
		return "that is not a hostname and a port"
	case !r.publications.Allow():
		return "this session has asked for many sites; wait a minute"
	case !r.note(link.News{Publish: &p}):
		return "the session's spool is full"
	}
	return ""
}

// AskToPublish has a person asked for a site, from within an agent's session.
func AskToPublish(p link.Publication) error {
	input, _ := json.Marshal(p) // plain values
	refusal, err := hook.Call(hook.Publish, input)
	if len(refusal) > 0 {
		return errors.New(string(refusal))
	}
	return err
}

package broker

import (
	"context"
	"io"
	"sync"

	"github.com/regent/regent/broker/link"
)

// terminalHandlers serve the terminals and ports of sessions.
func (s *sessions) terminalHandlers(ports *published) []link.Handler {
	return []link.Handler{
		link.View.Stream(s.view),
		link.Attach.Stream(s.attach),
		link.Send.Reply(s.send),
		link.Forward.Stream(ports.limited(s.forward)),
	}
}

// view is a query, so whichever main asks cannot write.
func (s *sessions) view(ctx context.Context, in link.Attachment, main *link.Stream) error {
	in.Writer = nil
	return s.attach(ctx, in, main)
}

// attach only carries bytes. The runner holds the terminal, so that a viewer
// also finds its place again after the broker's restart.
func (s *sessions) attach(ctx context.Context, in link.Attachment, main *link.Stream) error {
	folder, err := s.folder(in.Session)
	if err != nil {
		return err
	}
	runner, outcome, err := folder.Attach(ctx, in)
	if err != nil {
		return err
	} else if outcome != link.Granted {
		return main.Send(outcome)
	}
	defer runner.Close()
	defer context.AfterFunc(ctx, func() { runner.Close() })()
	if err := main.Send(outcome); err != nil {
		return err
	}
	var copying sync.WaitGroup
	defer copying.Wait()
	copying.Go(func() {
		_, _ = io.Copy(runner, main)
		_ = runner.CloseWrite() // its last output may be yet to read
	})
	_, _ = io.Copy(main, runner)
	runner.Close()
	main.Close()
	return nil // an error frame would land among the channel's bytes
}

func (s *sessions) send(ctx context.Context, in link.Input) (link.Outcome, error) {
	folder, err := s.folder(in.Session)
	if err != nil {
		return "", err
	}
	return folder.Send(ctx, in)
}

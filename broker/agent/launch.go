package agent

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/time/rate"

	"github.com/regent/regent/broker/agent/hook"
	"github.com/regent/regent/broker/link"
)

// carryOn is the prompt of a resumed agent that nobody attends.
const carryOn = "You were interrupted. Carry on with the task."

// Config is what a runner gives a Run.
type Config struct {
	Session  link.Session
	Folder   string // the session's
	Regent   string // the path of this program
	Spool    *Spool
	Terminal Terminal
	Listen   func(socket string) (*net.UnixListener, error)
	// Finish ends the agent, and has the attempt exit with the code.
	Finish func(code int32)
}

// New prepares to follow one attempt.
func New(config Config) (*Run, error) {
	agent, known := agents[config.Session.Command[0]]
	if !known {
		return nil, fmt.Errorf("this machine's regent knows no agent named %s; upgrade it", config.Session.Command[0])
	}
	m, err := recall(config.Folder)
	m.Conversation = cmp.Or(m.Conversation, config.Session.Agent.Conversation)
	switch {
	case err != nil:
		return nil, err
	case m.Begun && m.Conversation == "":
		return nil, errors.New("no hook ever named its conversation, so that cannot be resumed; start a new session")
	}
	r := &Run{
		Config: config, agent: agent, words: wordsOf(config.Session), memory: m, resuming: m.Conversation != "",
		urgency: rate.NewLimiter(urgentPerSecond, urgentBurst), publications: rate.NewLimiter(rate.Every(publishEvery), publishBurst),
	}
	return r, r.Spool.open(r.Folder)
}

// Start gives cmd its hooks and its conversation, and calls start.
func (r *Run) Start(cmd *exec.Cmd, start func() error) error {
	r.mu.Lock() // which a hook that fires at once waits for
	defer r.mu.Unlock()
	before, spec := r.memory, r.Session.Agent
	l := Launch{Resume: r.resuming, Extra: cmd.Args[1:], Hook: shellescape.Quote(r.Regent) + " hook", AskSeconds: spec.AnswerSeconds + hookSeconds}
	if !r.resuming {
		l.Prompt, r.memory.Conversation = spec.Prompt, r.agent.NewConversation()
	} else if spec.UntilIdle {
		l.Prompt = carryOn
	}
	own, err := r.makeDoor(cmd)
	if err != nil {
		return fmt.Errorf("cannot set up the agent's hooks: %w", err)
	}
	l.Conversation, l.Write = r.memory.Conversation, func(name string, data []byte) (string, error) {
		path := filepath.Join(r.door, name)
		return path, errors.Join(os.WriteFile(path, data, 0o600), own(path))
	}
	args, err := r.agent.Arguments(l)
	if err != nil {
		return err
	}
	cmd.Args = slices.Concat(cmd.Args[:1], args)
	cmd.Env = append(cmd.Env, hook.Variable+"="+r.door, "PATH="+r.Session.Env["PATH"]+":"+r.door)
	r.memory.Begun = true
	if err := r.memory.save(r.Folder); err != nil {
		return err
	}
	if err := start(); err != nil {
		return errors.Join(err, before.save(r.Folder))
	}
	r.begin(l.Prompt != "")
	go r.serve(r.listener)
	return nil
}

// makeDoor makes the attempt's own folder, with the hooks' socket and a link to
// regent. It returns what gives a file there to the agent's account.
func (r *Run) makeDoor(cmd *exec.Cmd) (own func(path string) error, err error) {
	parent, own := r.Folder, func(string) error { return nil }
	if account := cmd.SysProcAttr.Credential; account != nil { // which cannot enter the broker's folder
		parent, own = "", func(path string) error { return os.Chown(path, int(account.Uid), -1) }
	}
	if r.door, err = os.MkdirTemp(parent, "regent-agent-"); err != nil {
		return nil, err
	}
	socket := filepath.Join(r.door, hook.Socket)
	if r.listener, err = r.Listen(socket); err != nil {
		return nil, err
	}
	return own, errors.Join(os.Chmod(socket, 0o600), own(socket), os.Symlink(r.Regent, filepath.Join(r.door, "regent")), os.Chmod(r.door, 0o711))
}

// Close ends the attempt's notes. Hooks that still wait get no answer.
func (r *Run) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.withdraw(func(*request) bool { return true })
	r.closed = true
	if r.listener != nil {
		r.listener.Close()
	}
	_ = os.RemoveAll(r.door) // else it goes with the session's folder
}

package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// atTerminal reports whether there is a person to ask.
func atTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// askUnlessGiven reads a line, if one is needed and there is a person to ask.
func (a *app) askUnlessGiven(ctx context.Context, given string, needed bool, prompt string) (string, error) {
	if given != "" || !needed || !atTerminal() {
		return given, nil
	}
	return a.readLine(ctx, prompt)
}

func (a *app) readLine(ctx context.Context, prompt string) (string, error) {
	fmt.Fprint(a.stderr, prompt+": ")
	line := make(chan string, 1)
	go func() { // ends with the process, since a read of the terminal cannot be cancelled
		text, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		line <- strings.TrimSpace(text)
	}()
	select {
	case text := <-line:
		return text, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// consent shows a plan and, unless --yes was given, asks whether to carry it out.
func (a *app) consent(ctx context.Context, plan fmt.Stringer, yes bool, question, otherwise string) error {
	if a.progress("%s", plan); yes {
		return nil
	}
	if answer, _ := a.readLine(ctx, question+" Type yes"); isYes(answer) { // an interruption is a no
		return nil
	}
	return errors.New(otherwise + "; answer yes, or pass --yes")
}

func isYes(answer string) bool {
	return strings.EqualFold(answer, "yes") || strings.EqualFold(answer, "y")
}

// openInput opens a file, or standard input for "-".
func openInput(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(path)
}

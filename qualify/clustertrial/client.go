package clustertrial

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/qualify/clustertrial/history"
)

const (
	// patience is how long anything may take once it could happen. It outlasts the
	// half minute for which a DNS name is held after a write of unknown outcome.
	patience = 90 * time.Second
	// A try is given up sooner than most faults end, so that its repeat races it.
	// Each next one waits longer, for the sake of a machine that is merely slow.
	firstTry   = time.Second
	longestTry = 10 * time.Second
	retryAfter = 100 * time.Millisecond
	siteText   = "up"
)

// client is one caller. Unlike the CLI's, it records each try, and stays with a
// main for as long as that acknowledges, which is what would expose a deposed one.
type client struct {
	*trial
	token string
	at    int // the main to try next
}

func (t *trial) newClient() *client { return &client{trial: t, token: t.rig.Token} }

type request struct {
	method, path string
	body         any
	key          string
}

// reply has the fields that the trial reads, of whichever document.
type reply struct {
	ID                           any
	Version                      int
	State, Token, Leader, Detail string
	KeyID                        string `json:"key_id"`
}

// change repeats a request under one idempotency key until it is answered.
func (c *client) change(ctx context.Context, op history.Op, key, method, path string, body any) (answer reply, _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	call, r := history.Call{Op: op, Key: key}, request{method, path, body, rand.Text()}
	for wait := firstTry; ; {
		var try history.Try
		try, answer = c.try(ctx, r, wait)
		if call.Tries = append(call.Tries, try); try.Final() || ctx.Err() != nil {
			return answer, c.end(call, answer)
		}
		if try.Length() >= wait {
			wait = min(wait*3/2, longestTry)
		}
		hinted := slices.IndexFunc(c.mains, func(m *main) bool { return answer.Leader == "https://"+m.address })
		if c.at = (c.at + 1) % len(c.mains); hinted >= 0 {
			c.at = hinted
		}
		if hinted < 0 || len(call.Tries)%len(c.mains) == 0 {
			cluster.Sleep(ctx, retryAfter)
		}
	}
}

// read asks the next main in turn, once.
func (c *client) read(ctx context.Context, op history.Op, key, path string) (reply, error) {
	c.at = (c.at + 1) % len(c.mains)
	try, answer := c.try(ctx, request{method: http.MethodGet, path: path}, 2*firstTry)
	return answer, c.end(history.Call{Op: op, Key: key, Tries: []history.Try{try}}, answer)
}

func (c *client) end(call history.Call, answer reply) error {
	call.Version, call.State = answer.Version, answer.State
	c.note(func(h *history.History) { h.Calls = append(h.Calls, call) })
	if !call.Succeeded() {
		return fmt.Errorf("%s %s: %s", call.Op, call.Key, call.Last().Problem)
	}
	return nil
}

func (c *client) try(ctx context.Context, r request, wait time.Duration) (try history.Try, answer reply) {
	m := c.mains[c.at]
	try.Main, try.From = m.Name, c.now()
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	status, err := c.send(ctx, m, r, &answer)
	try.To, try.Status, try.Problem = c.now(), status, answer.Detail
	if err != nil {
		try.Problem, answer = err.Error(), reply{}
	}
	return try, answer
}

// get reads outside the history.
func (c *client) get(ctx context.Context, m *main, path string, into any) error {
	status, err := c.send(ctx, m, request{method: http.MethodGet, path: path}, into)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("main %s answers %d for %s", m.Name, status, path)
	}
	return err
}

// send returns a status only with a whole reply.
func (c *client) send(ctx context.Context, m *main, r request, into any) (status int, err error) {
	var body []byte
	if r.body != nil {
		if body, err = json.Marshal(r.body); err != nil {
			return 0, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, m.url+"/api/v1/"+r.path, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	if r.key != "" {
		req.Header.Set("Idempotency-Key", r.key)
	}
	answer, err := c.api.Do(req)
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	if body, err = io.ReadAll(answer.Body); err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return 0, err
	}
	return answer.StatusCode, nil
}

func apiClient(caFile string) (*http.Client, error) {
	ca, err := os.ReadFile(caFile)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 32}}, err
}

// visitorOf returns a client that finds every hostname at one edge.
func visitorOf(edge string, roots *x509.CertPool) *http.Client {
	return &http.Client{Timeout: longestTry, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, network, edge)
		},
	}}
}

var errUnpublished = errors.New("the edge knows no such site")

// visit returns nil if the site's own server answered.
func (m *main) visit(ctx context.Context, hostname string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+hostname, nil)
	if err != nil {
		return err
	}
	answer, err := m.visitor.Do(req)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	switch body, err := io.ReadAll(answer.Body); {
	case err != nil || string(body) == siteText:
		return err
	case answer.StatusCode == http.StatusNotFound:
		return errUnpublished
	}
	return fmt.Errorf("%s: %s", answer.Status, answer.Header.Get("Regent-Problem"))
}

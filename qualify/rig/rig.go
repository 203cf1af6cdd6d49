// Package rig runs a cluster of real processes on loopback, and does harm to it
// on request. It sets the cluster up through the CLI, as a person would. The
// demo, the tests and the benchmarks all stand on it.
package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/regent/regent/broker"
	"github.com/regent/regent/cluster"
)

// settleTimeout is generous, for a busy machine and the race detector.
const settleTimeout = time.Minute

// Rig is a cluster in a folder. Its state stays there between runs.
type Rig struct {
	Binary      string
	Dir         string
	DatabaseURL string
	Token       string // an owner's; made when the first main starts, if empty

	Mains   []*Main
	Brokers []*Broker
}

// Main is one of a rig's mains.
type Main struct {
	Process
	Dir     string
	Listen  string
	Address string // where others reach it
}

// URL reaches the main directly.
func (m *Main) URL() string { return "https://" + m.Listen }

// Broker is one of a rig's brokers.
type Broker struct {
	Process
	Dir string
}

// NewMain adds a main that has yet to start.
func (r *Rig) NewMain(name, listen, address string) *Main {
	m := &Main{Dir: filepath.Join(r.Dir, name), Listen: listen, Address: address}
	m.Name, m.Log, m.Env = name, m.Dir+".log", []string{"REGENT_DATABASE_URL=" + r.DatabaseURL}
	m.Argv = []string{r.Binary, "main", "--data-dir", m.Dir, "--name", name, "--listen", listen, "--advertise", address}
	r.Mains = append(r.Mains, m)
	return m
}

// NewBroker adds a broker that has yet to start.
func (r *Rig) NewBroker(name string) *Broker {
	b := &Broker{Dir: filepath.Join(r.Dir, name)}
	b.Name, b.Log, b.Argv = name, b.Dir+".log", []string{r.Binary, "broker", "--data-dir", b.Dir}
	r.Brokers = append(r.Brokers, b)
	return b
}

// StartMains starts every main that is not running. The first founds the
// cluster and the others join it, unless they have before. It returns once all
// are healthy voters.
func (r *Rig) StartMains(ctx context.Context) error {
	var joining []*Main
	for i, m := range r.Mains {
		if i > 0 && !cluster.Joined(m.Dir) {
			joining = append(joining, m)
		} else if !m.Running() {
			if err := m.Start(); err != nil {
				return err
			}
		}
	}
	if r.Token == "" || r.tokenEnded(ctx) {
		if err := r.makeToken(ctx); err != nil {
			return err
		}
	}
	for _, m := range joining {
		token, err := r.CLI(ctx, "cluster", "invite")
		if err != nil {
			return errors.Join(err, r.Mains[0].Failure())
		}
		if err := m.Start("REGENT_JOIN=" + token); err != nil {
			return err
		}
		if err := m.awaitJoined(ctx); err != nil { // so that the roster has them in this order
			return err
		}
	}
	return r.AwaitHealthy(ctx)
}

func (m *Main) awaitJoined(ctx context.Context) error {
	return await(ctx, func() error {
		if !cluster.Joined(m.Dir) {
			return fmt.Errorf("main %s has not joined", m.Name)
		}
		return nil
	}, &m.Process)
}

// tokenEnded reports whether a token from an earlier run has expired or been revoked.
func (r *Rig) tokenEnded(ctx context.Context) bool {
	_, err := r.CLI(ctx, "whoami")
	return err != nil && strings.Contains(err.Error(), "revoked")
}

func (r *Rig) makeToken(ctx context.Context) error {
	first := r.Mains[0]
	if err := first.awaitJoined(ctx); err != nil {
		return err
	}
	return await(ctx, func() (err error) {
		r.Token, err = r.CLI(ctx, "token", "reset", "--data-dir", first.Dir)
		return err
	}, &first.Process)
}

// AwaitHealthy returns once there is a leader and every main is a healthy voter.
func (r *Rig) AwaitHealthy(ctx context.Context) error {
	var needed []*Process
	for _, m := range r.Mains {
		needed = append(needed, &m.Process)
	}
	return await(ctx, func() error {
		var status cluster.Status
		if err := r.query(ctx, &status, "cluster", "status"); err != nil {
			return err
		}
		joining := slices.ContainsFunc(status.Mains, func(m cluster.MainStatus) bool { return m.Role == "joining" })
		if joining || len(status.Mains) < len(r.Mains) || len(status.Problems) > 0 {
			return fmt.Errorf("not all mains are healthy voters: %s", strings.Join(status.Problems, "; "))
		}
		return nil
	}, needed...)
}

// StartBroker starts b, enrolling it if it is new, and returns once it is online.
func (r *Rig) StartBroker(ctx context.Context, b *Broker) error {
	enrolled, _, err := r.presence(ctx, b)
	if err != nil {
		return err
	}
	var token string
	if !enrolled {
		if token, err = r.CLI(ctx, "machine", "invite", b.Name); err != nil {
			return err
		}
	}
	if err := b.Start("REGENT_ENROLL=" + token); err != nil {
		return err
	}
	return await(ctx, func() error {
		_, online, err := r.presence(ctx, b)
		if err == nil && !online {
			err = fmt.Errorf("machine %s is offline", b.Name)
		}
		return err
	}, &b.Process)
}

func (r *Rig) presence(ctx context.Context, b *Broker) (enrolled, online bool, err error) {
	var list struct {
		Items []struct {
			Name   string `json:"name"`
			Online bool   `json:"online"`
		} `json:"items"`
	}
	err = r.query(ctx, &list, "machine", "list")
	for _, m := range list.Items {
		if m.Name == b.Name {
			return true, m.Online, err
		}
	}
	return false, false, err
}

// Stop ends every process of the rig, sessions included. The database is the
// caller's.
func (r *Rig) Stop(ctx context.Context) (err error) {
	for _, b := range r.Brokers {
		b.Stop()
		err = errors.Join(err, broker.EndSessions(ctx, b.Dir))
	}
	for _, m := range r.Mains {
		m.Stop()
	}
	return err
}

// CAFile verifies the mains.
func (r *Rig) CAFile() string { return filepath.Join(r.Mains[0].Dir, cluster.CAFile) }

// URLs reach the mains directly.
func (r *Rig) URLs() (urls []string) {
	for _, m := range r.Mains {
		urls = append(urls, m.URL())
	}
	return urls
}

// Env points a CLI at the cluster.
func (r *Rig) Env() []string {
	return []string{"REGENT_URL=" + strings.Join(r.URLs(), ","), "REGENT_TOKEN=" + r.Token, "REGENT_CA_FILE=" + r.CAFile()}
}

// Command prepares a run of the CLI as the owner.
func (r *Rig) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.Binary, args...)
	cmd.Env = append(environ(), r.Env()...)
	return cmd
}

// CLI runs the CLI as the owner, and returns its output without the last newline.
func (r *Rig) CLI(ctx context.Context, args ...string) (string, error) {
	out, err := r.Command(ctx, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("regent %s: %w: %s", args[0], err, bytes.TrimSpace(exit.Stderr))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

func (r *Rig) query(ctx context.Context, into any, args ...string) error {
	out, err := r.CLI(ctx, append(args, "--json")...)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(out), into)
}

// await repeats check until it passes, or a process that it needs has ended.
func await(ctx context.Context, check func() error, needed ...*Process) error {
	_, err := backoff.Retry(ctx, func() (none struct{}, _ error) {
		for _, p := range needed {
			if err := p.Failure(); err != nil {
				return none, backoff.Permanent(err)
			}
		}
		return none, check()
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(settleTimeout))
	return err
}

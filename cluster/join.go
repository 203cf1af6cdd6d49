package cluster

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/renameio/v2"
	"github.com/hashicorp/raft"
)

// Admission is the leader's answer to a main that asks to join. It holds no
// secret: the newcomer fetches the keyring over peer TLS afterwards.
type Admission struct {
	Certificate []byte `json:"certificate"`
	CA          []byte `json:"ca"`
	Roster      Roster `json:"roster"`
}

// Found makes this main the only one of a new cluster, with a new CA. If it is
// interrupted, it can be called again.
func (f *Folder) Found(name, address string) error {
	s, err := newSecrets()
	if err != nil {
		return err
	}
	return f.found(s, Roster{Cluster: rand.Text(), Generation: Generation{Counter: 1, ID: rand.Text()}}, name, address)
}

func (f *Folder) found(s secrets, roster Roster, name, address string) error {
	first := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(f.id), Address: raft.ServerAddress(f.id)}}}
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(f.id)
	if last, err := f.store.LastIndex(); err != nil {
		return err
	} else if last == 0 {
		// Bootstrapping writes the term before the entry, and refuses a store
		// that has either.
		if err := f.store.SetUint64([]byte("CurrentTerm"), 0); err != nil {
			return err
		}
		if err := raft.BootstrapCluster(config, f.store, f.store, raft.NewDiscardSnapshotStore(), nil, first); err != nil {
			return fmt.Errorf("start the Raft log: %w", err)
		}
	}
	return f.settle(s, roster.with(Main{ID: f.id, Name: name, Address: address}))
}

// Join makes this main part of an existing cluster. apply carries a certificate
// request to the leader. If Join is interrupted, it can be called again with
// the same token, because the request comes from the same key.
func (f *Folder) Join(ctx context.Context, apply func(request []byte) (Admission, error)) error {
	if last, err := f.store.LastIndex(); err != nil {
		return err
	} else if last > 0 {
		return fmt.Errorf("%s has begun to found a cluster; join with an empty folder", f.dir)
	}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, f.key)
	if err != nil {
		return err
	}
	admission, err := apply(request)
	if err != nil {
		return err
	}
	ca, err := x509.ParseCertificate(admission.CA)
	if err != nil {
		return err
	}
	config := clientTLS(ca, func() (*tls.Certificate, error) {
		return &tls.Certificate{Certificate: [][]byte{admission.Certificate}, PrivateKey: f.key}, nil
	})
	h, err := backoff.Retry(ctx, func() (h handout, err error) {
		for _, m := range admission.Roster.Mains {
			if m.ID == f.id {
				continue
			}
			if err = ask(ctx, config, m, topicKeys, &h); err == nil {
				break
			}
		}
		return h, err
	}, backoff.WithMaxElapsedTime(30*time.Second))
	if err != nil {
		return fmt.Errorf("fetch the cluster's keys: %w", err)
	}
	return f.settle(h.Secrets, h.Roster)
}

func (f *Folder) settle(s secrets, roster Roster) error {
	if _, err := newKeyring(s); err != nil {
		return err
	}
	if err := f.write(keyringFile, s); err != nil {
		return err
	}
	if err := renameio.WriteFile(f.path(CAFile), PEM(s.CACertificate), 0o644); err != nil {
		return err
	}
	return f.write(rosterFile, roster)
}

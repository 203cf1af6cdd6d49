package cluster

import (
	"crypto/ecdsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// folderFormat is the version of the files below, Raft's entries and snapshots
// included.
const folderFormat = 1

const (
	identityFile = "identity.json" // this main's own key
	keyringFile  = "keyring.json"
	rosterFile   = "roster.json" // written last: with it, the main belongs to a cluster
	raftFile     = "raft.db"
	// CAFile is the file in a data folder that clients verify the mains with.
	CAFile = "ca.pem"
)

// ErrInUse begins the refusal of a folder that another process holds.
var ErrInUse = errors.New("another main is using")

// Folder is a main's private data folder. One process holds it at a time.
type Folder struct {
	dir   string
	key   *ecdsa.PrivateKey
	id    string
	store *raftboltdb.BoltStore
}

// OpenFolder locks dir, creating it and the main's key if they are new.
func OpenFolder(dir string) (*Folder, error) {
	f := &Folder{dir: dir}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if Joined(dir) {
		// A main that forgot its votes could vote twice in one election.
		for _, name := range []string{identityFile, keyringFile, raftFile} {
			if _, err := os.Stat(f.path(name)); err != nil {
				return nil, damaged(err)
			}
		}
	}
	if err := f.checkOwn(); err != nil {
		return nil, err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return nil, err
	}
	var err error
	f.store, err = raftboltdb.New(raftboltdb.Options{Path: f.path(raftFile), BoltOptions: &bbolt.Options{Timeout: time.Second}})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%w %s; stop it, or choose another --data-dir", ErrInUse, dir)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", f.path(raftFile), err)
	}
	if err := f.loadIdentity(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// checkOwn refuses a folder that is in other use, before it is made private.
func (f *Folder) checkOwn() error {
	entries, err := os.ReadDir(f.dir)
	names := map[string]bool{}
	for _, entry := range entries {
		names[entry.Name()] = true
	}
	if delete(names, "lost+found"); len(names) > 0 && !names[raftFile] {
		return fmt.Errorf("%s holds other files; give the main a folder of its own", f.dir)
	}
	return err
}

func damaged(cause error) error {
	return fmt.Errorf("the data folder is incomplete (%w); run `regent cluster remove` for this main, then join again with an empty folder", cause)
}

func (f *Folder) loadIdentity() error {
	// An interrupted founding leaves one entry, the first configuration.
	if last, err := f.store.LastIndex(); err != nil {
		return err
	} else if last > 1 && !Joined(f.dir) {
		return damaged(fmt.Errorf("%s is missing", f.path(rosterFile)))
	}
	key, err := readKey(f.dir)
	if errors.Is(err, fs.ErrNotExist) {
		key, err = f.createKey()
	}
	if err != nil {
		return err
	}
	f.key = key
	f.id, err = idOf(key)
	return err
}

func idOf(key *ecdsa.PrivateKey) (string, error) {
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	return KeyID(public), err
}

func (f *Folder) createKey() (*ecdsa.PrivateKey, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, err
	}
	return key, f.write(identityFile, der)
}

// Joined reports whether the main in dir has founded or joined a cluster.
func Joined(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, rosterFile))
	return err == nil
}

// Removed reports whether the main in dir has heard that it was removed.
func Removed(dir string) bool {
	roster, _ := read[Roster](dir, rosterFile)
	key, err := readKey(dir)
	if err != nil {
		return false
	}
	id, _ := idOf(key)
	_, removed := roster.FindRemoved(id)
	return removed
}

// Roster returns the last roster that the main knew.
func (f *Folder) Roster() (Roster, error) { return read[Roster](f.dir, rosterFile) }

// CA returns the CA of the cluster that the main belongs to.
func (f *Folder) CA() (*x509.Certificate, error) {
	keys, err := readKeyring(f.dir)
	if err != nil {
		return nil, err
	}
	return keys.ca, nil
}

// Store returns the folder's Raft store.
func (f *Folder) Store() Store { return f.store }

func (f *Folder) snapshots(log hclog.Logger) (raft.SnapshotStore, error) {
	return raft.NewFileSnapshotStoreWithLogger(f.dir, 2, log)
}

// Close releases the folder.
func (f *Folder) Close() error { return f.store.Close() }

// HostAccess lets a program on a main's own host call the API as that main,
// also while the main runs. It returns the TLS settings and the mains' URLs.
func HostAccess(dir string) (*tls.Config, []string, error) {
	roster, err := read[Roster](dir, rosterFile)
	if err != nil {
		return nil, nil, fmt.Errorf("%s is not the data folder of a main that you can read: %w", dir, err)
	}
	key, err := readKey(dir)
	if err != nil {
		return nil, nil, err
	}
	keys, err := readKeyring(dir)
	if err != nil {
		return nil, nil, err
	}
	own := &ownCertificate{keys: keys, key: key}
	return clientTLS(keys.ca, own.get), roster.URLs(), nil
}

func readKey(dir string) (*ecdsa.PrivateKey, error) {
	der, err := read[[]byte](dir, identityFile)
	if err != nil {
		return nil, err
	}
	return x509.ParseECPrivateKey(der)
}

func readKeyring(dir string) (*Keyring, error) {
	s, err := read[secrets](dir, keyringFile)
	if err != nil {
		return nil, err
	}
	return newKeyring(s)
}

func (f *Folder) path(name string) string { return filepath.Join(f.dir, name) }

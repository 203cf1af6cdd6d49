package cluster

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/raft"
)

// exported is a keyring as a backup holds it.
type exported struct {
	Secrets secrets `json:"secrets"`
	Current string  `json:"current"`
}

// Export returns every key, for a backup to encrypt.
func (k *Keyring) Export() ([]byte, error) {
	current := k.Current() // first, since a key is held before it is used
	s, _ := k.contents()
	return json.Marshal(exported{s, current})
}

// ImportKeyring reverses Export. All keys but the current one count as outdated.
func ImportKeyring(data []byte) (*Keyring, error) {
	var e exported
	if err := json.Unmarshal(data, &e); err != nil {
		return nil, fmt.Errorf("read the backup's keys: %w", err)
	}
	return e.keyring()
}

func (e exported) keyring() (*Keyring, error) {
	k, err := newKeyring(e.Secrets)
	if err != nil {
		return nil, err
	} else if k.find(e.Current) == nil {
		return nil, errors.New("the backup lacks its master key")
	}
	others := slices.DeleteFunc(slices.Collect(maps.Keys(k.held)), func(id string) bool { return id == e.Current })
	k.use(append(others, e.Current))
	return k, nil
}

// Replacement returns a keyring in which every key is new. It also holds the
// old master keys, to re-seal what they sealed.
func (k *Keyring) Replacement() (*Keyring, error) {
	s, err := newSecrets()
	if err != nil {
		return nil, err
	}
	old, _ := k.contents()
	current := s.MasterKeys[0].id()
	s.MasterKeys = append(s.MasterKeys, old.MasterKeys...)
	return exported{s, current}.keyring()
}

// BackupSigner returns the key that signs backups. It is derived from the CA's,
// so every main has it, and the two are replaced together.
func (k *Keyring) BackupSigner() ed25519.PrivateKey {
	s, _ := k.contents()
	seed := sha256.Sum256(slices.Concat([]byte("regent backup signer "), s.CAKey))
	return ed25519.NewKeyFromSeed(seed[:])
}

// Restore makes this main the only one of a restored cluster, which has no
// generation until it is activated. It keeps only the current master key.
//
// Its Raft log begins with the restored database's UUID. Otherwise its first
// leader would take any that it was pointed at: an empty one, or the old cluster's.
func (f *Folder) Restore(keys *Keyring, clusterID, database string) error {
	s, _ := keys.contents()
	s.MasterKeys = []masterKey{keys.find(keys.Current())}
	if err := f.found(s, Roster{Cluster: clusterID}, "", ""); err != nil {
		return err
	}
	bind, err := json.Marshal(command{Mark: &Mark{Database: database}})
	if err != nil {
		return err
	}
	// Bootstrapping has written entry 1, of term 1.
	return f.store.StoreLog(&raft.Log{Index: 2, Term: 1, Type: raft.LogCommand, Data: bind})
}

// Quarantined reports whether the main in dir was restored, and not yet activated.
func Quarantined(dir string) bool {
	roster, err := read[Roster](dir, rosterFile)
	return err == nil && roster.Generation.Counter == 0
}

// Activate gives a restored cluster its generation.
func (f *Folder) Activate(g Generation) error {
	roster, err := f.Roster()
	if err != nil {
		return err
	}
	roster.Generation = g
	return f.write(rosterFile, roster)
}

// Place gives a restored main its name and address, at its first start.
func (f *Folder) Place(name, address string) error {
	roster, err := f.Roster()
	if err != nil || len(roster.Mains) != 1 || roster.Mains[0].Address != "" {
		return err
	}
	return f.write(rosterFile, roster.with(Main{ID: f.id, Name: cmp.Or(name, roster.Mains[0].Name), Address: address}))
}

// QuarantineTLS lets the main in dir answer at host without taking its folder.
func QuarantineTLS(dir, host string) (*tls.Config, error) {
	key, keyErr := readKey(dir)
	keys, keysErr := readKeyring(dir)
	own := servingCertificate(keys, key, host)
	return &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return own.get() }}, errors.Join(keyErr, keysErr)
}

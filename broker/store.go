package broker

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// storeFormat is the version of broker.db.
const storeFormat = 1

var (
	metaBucket    = []byte("meta")    // the keys below, to JSON
	journalBucket = []byte("journal") // session ID to the last reported status of its latest attempt
	runningBucket = []byte("running") // the IDs there that have not ended, so that a start reads no others
	spoolBucket   = []byte("spool")   // offset to event
)

const (
	formatKey    = "format"
	identityKey  = "identity"
	rosterKey    = "roster"
	authorityKey = "authority"
)

// store is all that a broker remembers. Each change is one durable transaction.
type store struct {
	db *bbolt.DB

	mu      sync.Mutex
	spooled chan struct{} // closed and replaced when there is news of a session
}

func openStore(dir string) (*store, error) {
	path := filepath.Join(dir, "broker.db")
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another broker is using %s; stop it, or choose another --data-dir", dir)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, name := range [][]byte{metaBucket, journalBucket, runningBucket, spoolBucket, spentBucket} {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		if found, err := get[int](tx, formatKey); err != nil {
			return err
		} else if found > storeFormat {
			return fmt.Errorf("%s has format %d, and this regent reads up to %d; upgrade it", path, found, storeFormat)
		}
		return put(tx, formatKey, storeFormat)
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &store{db: db, spooled: make(chan struct{})}, nil
}

// load returns what is saved under key, or the zero value.
func load[T any](s *store, key string) (value T, err error) {
	err = s.db.View(func(tx *bbolt.Tx) error {
		value, err = get[T](tx, key)
		return err
	})
	return value, err
}

func (s *store) save(key string, value any) error {
	return s.db.Update(func(tx *bbolt.Tx) error { return put(tx, key, value) })
}

func get[T any](tx *bbolt.Tx, key string) (value T, err error) {
	if data := tx.Bucket(metaBucket).Get([]byte(key)); data != nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

func put(tx *bbolt.Tx, key string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return tx.Bucket(metaBucket).Put([]byte(key), data)
}

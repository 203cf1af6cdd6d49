package broker

import (
	"errors"

	"go.etcd.io/bbolt"

	"github.com/regent/regent/broker/link"
)

// Fingerprints returns the IDs of the machine's keys, newest first. A backup
// from before the last renewal knows the older one.
func (b *Broker) Fingerprints() (ids []string, _ error) {
	pairs, err := b.store.certified()
	for _, pair := range pairs {
		ids = append(ids, keyID(pair))
	}
	if err == nil && len(ids) == 0 {
		err = ErrNotEnrolled
	}
	return ids, err
}

// Repoint moves the machine to other mains, and perhaps another CA. ask carries
// a certificate request to them, for one key after another until it succeeds.
// The journal stays, and so does the highest authority seen. Published ports go,
// since a restored database may know nothing of them.
func (b *Broker) Repoint(ask func(request []byte) (link.Grant, error)) (link.Grant, error) {
	id, err := load[identity](b.store, identityKey)
	if err != nil {
		return link.Grant{}, err
	}
	refusal := ErrNotEnrolled
	for _, c := range []credential{id.Next, id.Current} {
		if c.Certificate == nil {
			continue
		}
		request, err := c.request()
		if err != nil {
			return link.Grant{}, err
		}
		var grant link.Grant
		if grant, refusal = ask(request); refusal != nil {
			continue
		}
		if grant.Certificate != nil { // else it has expired, and asks to return
			c.Certificate = grant.Certificate
		}
		return grant, b.store.db.Update(func(tx *bbolt.Tx) error {
			return errors.Join(put(tx, identityKey, identity{Current: c, CA: grant.CA}), put(tx, rosterKey, grant.Roster), put(tx, publishedKey, []int{}))
		})
	}
	return link.Grant{}, refusal
}

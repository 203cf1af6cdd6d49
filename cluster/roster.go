package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
)

// maxMains is above the five that work well, leaving room to replace some.
const maxMains = 9

// Main is one control-plane replica.
type Main struct {
	ID      string `json:"id"` // the fingerprint of its key
	Name    string `json:"name"`
	Address string `json:"address"`
}

// URL is where the main serves its API.
func (m Main) URL() string { return "https://" + m.Address }

// CheckAddress says why others could not reach a main at address.
func CheckAddress(address string) error {
	u, err := url.Parse("https://" + address)
	if err != nil || u.Host != address || u.Hostname() == "" || net.ParseIP(u.Hostname()).IsUnspecified() {
		return errors.New("must be HOST:PORT, with a host that other computers can reach")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); err != nil || port == 0 {
		return errors.New("must be HOST:PORT, with a port from 1 to 65535")
	}
	return nil
}

// Roster says who belongs to a cluster. It changes only through Raft, and a
// value is never modified in place, so copies can be shared and passed on.
type Roster struct {
	Cluster    string     `json:"cluster"`
	Generation Generation `json:"generation"`
	Version    uint64     `json:"version"`
	Mains      []Main     `json:"mains"`
	Removed    []Main     `json:"removed,omitempty"`
}

// after reports whether r is the newer. A majority that a recovery left behind
// may have gone on changing its own.
func (r Roster) after(other Roster) bool {
	return cmp.Or(cmp.Compare(r.Generation.Counter, other.Generation.Counter), cmp.Compare(r.Version, other.Version)) > 0
}

// Find returns the current main with the given ID or name.
func (r Roster) Find(ref string) (Main, bool) { return find(r.Mains, ref) }

// FindRemoved returns the removed main with the given ID or name.
func (r Roster) FindRemoved(ref string) (Main, bool) { return find(r.Removed, ref) }

// URLs lists where the mains serve their API.
func (r Roster) URLs() []string {
	urls := make([]string, len(r.Mains))
	for i, m := range r.Mains {
		urls[i] = m.URL()
	}
	return urls
}

func find(mains []Main, ref string) (Main, bool) {
	i := slices.IndexFunc(mains, func(m Main) bool { return m.ID == ref || m.Name == ref })
	if i < 0 {
		return Main{}, false
	}
	return mains[i], true
}

// CanAdmit says why m may not join, if it may not.
func (r Roster) CanAdmit(m Main) error {
	if _, ok := r.Find(m.ID); ok {
		return nil
	}
	if _, ok := r.FindRemoved(m.ID); ok {
		return Refusal("this main was removed from the cluster; join with an empty data folder")
	}
	if _, ok := r.Find(m.Name); ok {
		return Refusal(fmt.Sprintf("a main named %[1]s exists; if this one replaces it, run `regent cluster remove %[1]s` first", m.Name))
	}
	if len(r.Mains) >= maxMains {
		return Refusal(fmt.Sprintf("a cluster has at most %d mains; remove one first", maxMains))
	}
	return nil
}

// with returns the next roster, in which m is added or updated.
func (r Roster) with(m Main) Roster {
	r.Version++
	r.Mains = slices.Clone(r.Mains)
	if i := slices.IndexFunc(r.Mains, func(old Main) bool { return old.ID == m.ID }); i >= 0 {
		r.Mains[i] = m
		return r
	}
	if m.Name == "" {
		m.Name = r.unusedName()
	}
	r.Mains = append(r.Mains, m)
	return r
}

// without returns the next roster, in which m is removed for good.
func (r Roster) without(m Main) Roster {
	r.Version++
	r.Mains = slices.DeleteFunc(slices.Clone(r.Mains), func(old Main) bool { return old.ID == m.ID })
	r.Removed = append([]Main{m}, r.Removed...)
	return r
}

// unusedName counts a, b, ... z, a2, b2, and skips names that removed mains had.
func (r Roster) unusedName() string {
	for i := 0; ; i++ {
		name := string(rune('a' + i%26))
		if i >= 26 {
			name += fmt.Sprint(i/26 + 1)
		}
		if _, taken := find(slices.Concat(r.Mains, r.Removed), name); !taken {
			return name
		}
	}
}

// Refusal is a request that the cluster understood and declined. Nothing
// changed, and its text is meant for the person who asked.
type Refusal string

func (r Refusal) Error() string { return string(r) }

package cluster

import (
	"encoding/json"
	"fmt"
	"net"
	"runtime/debug"
	"sync"
	"time"
)

// The versions of the peer protocol that this main speaks. TLS picks the newest
// that both ends of a connection have, so releases whose ranges overlap can be
// mixed in a rolling upgrade. A new Raft command needs a new version too.
const (
	oldestProtocol = 1
	newestProtocol = 1
)

// protoVersions is what TLS falls back on when two mains share no version. The
// called one sends its Versions and hangs up. This exchange can never change.
const protoVersions = "regent-versions"

// Versions is what a main says of its software.
type Versions struct {
	Release string `json:"release" validate:"printascii,max=128"`
	Oldest  int    `json:"oldest_protocol"`
	Newest  int    `json:"newest_protocol"`
}

// OwnVersions returns those of this program.
var OwnVersions = sync.OnceValue(func() Versions {
	v := Versions{Oldest: oldestProtocol, Newest: newestProtocol}
	if build, ok := debug.ReadBuildInfo(); ok {
		v.Release = build.Main.Version
	}
	return v
})

// Check says why this program cannot work with a main that has v, if it cannot.
func (v Versions) Check() error {
	if v.Oldest > newestProtocol || v.Newest < oldestProtocol {
		return mismatch(v)
	}
	return nil
}

func (v Versions) String() string {
	if v.Oldest == v.Newest {
		return fmt.Sprintf("peer protocol %d (regent %s)", v.Newest, v.Release)
	}
	return fmt.Sprintf("peer protocols %d to %d (regent %s)", v.Oldest, v.Newest, v.Release)
}

// mismatch is the versions of a main that shares none with this one.
type mismatch Versions

func (m mismatch) Error() string {
	older := "that"
	if m.Oldest > newestProtocol {
		older = "this"
	}
	return fmt.Sprintf("it speaks %s, and this main %s; upgrade %s one", Versions(m), OwnVersions(), older)
}

// offer names each version of each kind of connection for TLS, newest first.
func offer(kinds ...string) (protos []string) {
	for version := newestProtocol; version >= oldestProtocol; version-- {
		for _, kind := range kinds {
			protos = append(protos, fmt.Sprint(kind, "/", version))
		}
	}
	return append(protos, protoVersions)
}

func tellVersions(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(peerTimeout))
	_ = json.NewEncoder(conn).Encode(OwnVersions()) // the peer asks again
}

func readMismatch(conn net.Conn) error {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(peerTimeout))
	var theirs mismatch
	if err := json.NewDecoder(conn).Decode(&theirs); err != nil {
		return err
	}
	return theirs
}

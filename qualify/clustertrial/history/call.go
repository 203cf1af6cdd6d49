package history

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// Op is what a call asks for.
type Op string

// The changes, and then the reads.
const (
	Increment    Op = "increment" // replaces a secret, whose version counts
	Create       Op = "create"    // a project
	Launch       Op = "launch"
	Schedule     Op = "schedule"
	IssueToken   Op = "issue-token"
	RevokeToken  Op = "revoke-token"
	RenewMachine Op = "renew-machine"
	RotateKey    Op = "rotate-key"
	AddZone      Op = "add-zone"
	Publish      Op = "publish"
	Unpublish    Op = "unpublish"
	SetRecord    Op = "set-record"
	DeleteRecord Op = "delete-record"
	BackUp       Op = "back-up"

	Count      Op = "count" // reads a secret's version
	Find       Op = "find"  // a project
	UseToken   Op = "use-token"
	FindBackup Op = "find-backup"
)

// Changes reports whether only a leader may do it.
func (o Op) Changes() bool { return !slices.Contains([]Op{Count, Find, UseToken, FindBackup}, o) }

// Call is one request. A change is repeated under one idempotency key until a
// main answers it.
type Call struct {
	Op      Op     `json:"op"`
	Key     string `json:"key"`
	Tries   []Try  `json:"tries"`
	Version int    `json:"version,omitempty"` // these two are from the reply
	State   string `json:"state,omitempty"`
}

// Try is a request as it was sent to one main.
type Try struct {
	Span
	Main    string `json:"main"`
	Status  int    `json:"status,omitempty"` // none if there was no reply
	Problem string `json:"problem,omitempty"`
}

// Final reports whether the try got an answer that ends its call.
func (t Try) Final() bool {
	return t.Status != 0 && t.Status != http.StatusMisdirectedRequest && t.Status < http.StatusInternalServerError
}

// Last returns the call's last try.
func (c Call) Last() Try { return c.Tries[len(c.Tries)-1] }

// Span covers all its tries.
func (c Call) Span() Span { return Span{c.Tries[0].From, c.Last().To} }

// Succeeded reports whether it was acknowledged.
func (c Call) Succeeded() bool { return c.Last().Status/100 == 2 }

// Acknowledged returns the calls of one kind that succeeded.
func (h *History) Acknowledged(op Op) (calls []Call) {
	for _, c := range h.Calls {
		if c.Op == op && c.Succeeded() {
			calls = append(calls, c)
		}
	}
	return calls
}

// Noticeable is well above the pause between two of the clients' changes.
const Noticeable = 500 * time.Millisecond

// Outages returns the noticeable stretches of the storm in which no change was
// acknowledged.
func (h *History) Outages() (outages []Span) {
	acknowledged := []time.Duration{h.Storm.From, h.Storm.To}
	for _, c := range h.Calls {
		if at := c.Last().To; c.Op.Changes() && c.Succeeded() && h.Storm.Overlaps(Span{at, at}) {
			acknowledged = append(acknowledged, at)
		}
	}
	slices.Sort(acknowledged)
	for i, at := range acknowledged[1:] {
		if gap := (Span{acknowledged[i], at}); gap.Length() > Noticeable {
			outages = append(outages, gap)
		}
	}
	return outages
}

// Takeovers returns the commits that began an epoch, in the order of epochs.
func (h *History) Takeovers() []Commit {
	found := slices.DeleteFunc(slices.Clone(h.Commits), func(c Commit) bool { return c.Action != Takeover })
	slices.SortFunc(found, func(a, b Commit) int { return cmp.Compare(a.Epoch, b.Epoch) })
	return found
}

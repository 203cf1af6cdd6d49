package provider

import (
	"errors"
	"net"
	"time"
)

// Category is a kind of failure.
type Category string

// All failures are one of these.
const (
	Denied      Category = "denied"
	NoZone      Category = "no-zone"
	Throttled   Category = "throttled"
	Conflict    Category = "conflict"
	Rejected    Category = "rejected"
	Unavailable Category = "unavailable"
	BadReply    Category = "bad-reply"
)

var advice = map[Category]string{
	Denied:      "the provider refused the credentials; check that they are current and may read and edit this zone",
	NoZone:      "the provider has no such zone for these credentials; check the zone's name and the provider's settings",
	Throttled:   "the provider's rate limit is used up; wait, and see what else uses the account",
	Conflict:    "the zone does not hold what the change expected, so nothing was changed; see who else edits this name",
	Rejected:    "the provider refused the record; check its name and value, and the zone's quota",
	Unavailable: "the provider did not answer; check the network and the provider's status",
	BadReply:    "the provider's reply was incomplete, malformed or too large, so none of it was used; try again later",
}

// Error is a failure in fixed words. It quotes no reply, which could echo a secret.
type Error struct {
	Category Category
	// Uncertain says that some or all of a write may have landed, or may yet.
	Uncertain  bool
	RetryAfter time.Duration // if the provider said
}

func (e *Error) Error() string { return string(e.Category) + ": " + advice[e.Category] }

// AsError returns the failure in err, taking any other error as a bad reply.
func AsError(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	return &Error{Category: BadReply}
}

// unanswered explains a request that got no reply.
func unanswered(err error, write bool) *Error {
	op, ok := errors.AsType[*net.OpError](err)
	return &Error{Category: Unavailable, Uncertain: write && (!ok || op.Op != "dial")}
}

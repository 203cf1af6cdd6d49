// Package history is all that was seen of a cluster under trial, from outside it:
// by its clients, its machine, its database and the DNS simulator.
//
// It is plain data. Times are nanoseconds since StartedAt, on one monotonic clock.
package history

import (
	"fmt"
	"time"
)

// Version is that of the history's file.
const Version = 1

// History is the record of one trial.
type History struct {
	Version   int       `json:"version"`
	Seed      uint64    `json:"seed"`
	StartedAt time.Time `json:"started_at"`
	Mains     []string  `json:"mains"`
	Storm     Span      `json:"storm"` // from before the first fault until after the last
	Faults    []Fault   `json:"faults"`

	Calls   []Call   `json:"calls"`
	Visits  []Visit  `json:"visits"`
	Demands []Demand `json:"demands"`
	Crashes []Crash  `json:"crashes"`

	// These were read from PostgreSQL itself, the last two at the end.
	Sightings []Sighting `json:"sightings"`
	Commits   []Commit   `json:"commits"`
	Projects  []string   `json:"projects"`

	// Runs are what commands wrote on the machine. Each was to be given Secret.
	Runs      []Run         `json:"runs"`
	Secret    string        `json:"secret"`
	SlotEvery time.Duration `json:"slot_every"`

	// Foreign records were in the zone before the cluster. Zones are its states since.
	Foreign []Record `json:"foreign"`
	Zones   []Zone   `json:"zones"`
}

// Span is a stretch of time.
type Span struct {
	From time.Duration `json:"from"`
	To   time.Duration `json:"to"`
}

// Length is how long it lasted.
func (s Span) Length() time.Duration { return s.To - s.From }

// Overlaps reports whether the two share a moment.
func (s Span) Overlaps(o Span) bool { return s.From <= o.To && o.From <= s.To }

func (s Span) String() string { return fmt.Sprintf("%.3f to %.3f s", s.From.Seconds(), s.To.Seconds()) }

// Fault is one harm, from before it was done until after it was undone.
type Fault struct {
	Span
	Kind   string `json:"kind"`
	Target string `json:"target"`
	// Unlinks names the mains that it stops, or parts from the broker.
	Unlinks []string `json:"unlinks,omitempty"`
}

// Visit is one request for the published site, through one main's edge.
type Visit struct {
	Span
	Main    string `json:"main"`
	Problem string `json:"problem,omitempty"`
}

// Demand is a condition that was waited for.
type Demand struct {
	Span
	What    string `json:"what"`
	Despite string `json:"despite,omitempty"` // the one fault that stood meanwhile, if any
	Unmet   string `json:"unmet,omitempty"`   // why, if the wait was given up
}

// Crash is a process that ended unasked, or logged a panic or a data race.
type Crash struct {
	Process string `json:"process"`
	Detail  string `json:"detail"`
}

// Sighting is an epoch that the database was seen to have. It had it by First,
// and still had it at some moment after Last.
type Sighting struct {
	Epoch uint64        `json:"epoch"`
	First time.Duration `json:"first"`
	Last  time.Duration `json:"last"`
}

// Commit is a row of the audit log. They are in the order of their IDs.
type Commit struct {
	At      time.Duration `json:"at"`
	Epoch   uint64        `json:"epoch"`
	Action  string        `json:"action"`
	Subject string        `json:"subject"`
}

// Takeover is the Action with which the main in Subject begins an epoch.
const Takeover = "cluster.lead"

// Run is a command that ran.
type Run struct {
	Name   string `json:"name"` // a launch's key, or a slot in RFC 3339
	Secret string `json:"secret"`
}

// Record is one value in the zone.
type Record struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	TTL   int    `json:"ttl"`
	Value string `json:"value"`
}

// Zone is what the zone came to hold at the names of foreign records.
type Zone struct {
	At      time.Duration `json:"at"`
	Records []Record      `json:"records"`
}

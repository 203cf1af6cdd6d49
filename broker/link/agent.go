package link

// What a leader asks of an agent's session.
var (
	// Tell types a message once, if the agent is ready for it. Notes say what came of it.
	Tell = Command[Message, struct{}]{"tell"}
	// Answer passes decisions to waiting hooks, and returns the IDs of the requests that are over.
	Answer = Command[[]Verdict, []string]{"answer"}
)

// AgentLaunch makes a session a coding agent, which its command names.
type AgentLaunch struct {
	Prompt string `json:"prompt,omitempty"`
	// Conversation is the one to resume, should the machine have no record of its own.
	Conversation  string `json:"conversation,omitempty"`
	UntilIdle     bool   `json:"until_idle,omitzero"`
	AnswerSeconds int    `json:"answer_seconds"`
}

// AgentState says whether an agent needs a person.
type AgentState string

// The states of an agent.
const (
	Working        AgentState = "working"
	NeedsYou       AgentState = "needs_you"
	Idle           AgentState = "idle"
	Silent         AgentState = "unknown"
	Recovering     AgentState = "recovering"
	RecoveryNeeded AgentState = "recovery_needed"
)

// Note is how an agent stood at one moment, and at most one thing that happened
// then. A later note replaces all but that thing.
type Note struct {
	Attempt      int        `json:"attempt"`
	Serial       int64      `json:"serial"` // from 1 in each attempt
	Urgent       bool       `json:"urgent,omitzero"`
	State        AgentState `json:"state"`
	Doing        string     `json:"doing,omitempty"`
	Conversation string     `json:"conversation,omitempty"`
	Asking       int        `json:"asking,omitzero"` // how many of its requests are open
	News
}

// News is what a note adds to the state.
type News struct {
	Asked   *Permission  `json:"asked,omitempty"`
	Settled *Verdict     `json:"settled,omitempty"`
	Told    *Receipt     `json:"told,omitempty"`
	Publish *Publication `json:"publish,omitempty"`
}

// Permission is an agent's request to use a tool, redacted.
type Permission struct {
	ID      string `json:"id"`
	Summary string `json:"summary"`
	Input   string `json:"input"` // whole
}

// MaxPermissionInput is the most that a person is asked to approve from afar.
const MaxPermissionInput = 64 << 10

// Decision is a person's answer to a Permission.
type Decision string

// Only Allow allows.
const (
	Undecided Decision = ""
	Allow     Decision = "allow"
	Deny      Decision = "deny"
)

// Verdict is where a Permission stands. From a leader, Undecided says that it is
// still on show; in a Note, that the hook ended without an answer.
type Verdict struct {
	Session  string   `json:"session,omitempty"`
	ID       string   `json:"id"`
	Decision Decision `json:"decision,omitempty"`
}

// Message is a prompt for an agent that is running.
type Message struct {
	Session string `json:"session"`
	ID      string `json:"id"`
	Writer  Writer `json:"writer"`
	Text    string `json:"text"`
}

// Delivery is how far a Message has got.
type Delivery string

// A message is queued, then typed, then confirmed or not.
const (
	Queued      Delivery = "queued"
	Typed       Delivery = "typed"
	Confirmed   Delivery = "confirmed"
	Unconfirmed Delivery = "unconfirmed"
)

// Receipt reports on a Message.
type Receipt struct {
	ID       string   `json:"id"`
	Delivery Delivery `json:"delivery"`
}

// Publication is an agent's request for a site.
type Publication struct {
	Hostname string `json:"hostname"`
	Port     uint16 `json:"port"`
	Public   bool   `json:"public,omitzero"`
}

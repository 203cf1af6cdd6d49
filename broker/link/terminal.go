package link

// What a main asks of a session's terminal and ports. Each is answered with an
// Outcome. All but Send then carry a Channel, which the main closes.
var (
	// View shows a terminal, and ignores input.
	View = Query[Attachment, Outcome]{"view"}
	// Attach is View for one who also asks to write.
	Attach = Command[Attachment, Outcome]{"attach"}
	// Send types some input, unless its ID has been typed before.
	Send = Command[Input, Outcome]{"send"}
	// Forward connects to a port on the machine's loopback.
	Forward = Command[Port, Outcome]{"forward"}
)

// Outcome says whether a request was granted, or why not.
type Outcome string

// The outcomes.
const (
	Granted    Outcome = "granted"
	NotRunning Outcome = "not running"
	Occupied   Outcome = "occupied"    // somebody else is the writer
	NotReading Outcome = "not reading" // earlier input is still waiting
	NoListener Outcome = "no listener"
)

// MaxSide is the most columns, and the most rows, that a terminal can have.
const MaxSide = 1000

// Size is a terminal's, in characters.
type Size struct {
	Columns int `json:"columns,omitzero"`
	Rows    int `json:"rows,omitzero"`
}

// Valid reports whether a terminal can have this size.
func (s Size) Valid() bool { return min(s.Columns, s.Rows) > 0 && max(s.Columns, s.Rows) <= MaxSide }

// Writer is who wants to type.
type Writer struct {
	Person string `json:"person"` // an ID
	Name   string `json:"name"`
	// Client tells one of a person's windows from another. It lets a window that
	// reconnects replace its own dead connection.
	Client   string `json:"client,omitempty"`
	Takeover bool   `json:"takeover,omitzero"`
}

// Attachment asks for a session's terminal.
type Attachment struct {
	Session string  `json:"session"`
	Offset  int64   `json:"offset,omitzero"` // at which an earlier attachment broke off
	Writer  *Writer `json:"writer,omitempty"`
	Size    Size    `json:"size,omitzero"` // to give the terminal on becoming its writer
}

// Input is bytes to type once.
type Input struct {
	Session string `json:"session"`
	ID      string `json:"id"`
	Writer  Writer `json:"writer"`
	Data    []byte `json:"data"`
}

// Port is one that a session listens on.
type Port struct {
	Session string `json:"session"`
	Number  int    `json:"number"`
}

package link

var (
	// Publish tells a broker all the ports that any main may reach on it.
	Publish = Command[PortList, struct{}]{"publish"}
	// Reach connects to a published port. After a Refusal that is empty, the main
	// sends plain bytes, and the broker chunks: a length and then that many bytes.
	// Only a chunk of none is a clean end. After the length chunkMoved, the
	// chunks go on in an express.
	Reach = Query[Visit, Refusal]{"reach"}
)

const (
	chunkHeader = 4
	chunkMoved  = 1<<32 - 1
)

// Visit is one connection to a published port.
type Visit struct {
	Port   int    `json:"port"`
	Ticket string `json:"ticket"` // that its express would show
}

// PortList is a machine's published ports. A broker that wakes from a pause finds
// several lists waiting and takes them in any order, so each says which it is.
type PortList struct {
	By     Authority `json:"by"`
	Serial uint64    `json:"serial"` // rises with each list of one authority
	Ports  []int     `json:"ports"`
}

// Refusal is why a port could not be reached.
type Refusal string

// The refusals.
const (
	ErrUnpublished Refusal = "the leader has not published that port"
	ErrOffLimits   Refusal = "the broker's --ports does not allow that port"
	ErrNotListened Refusal = "nothing listens on that port, on 127.0.0.1 or ::1"
	ErrCrowded     Refusal = "the machine has too many connections open"
)

func (r Refusal) Error() string { return string(r) }

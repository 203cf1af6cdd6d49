package link

// What a restored cluster asks, to learn of sessions that its backup lacks.
var (
	// Survivors returns the IDs of the sessions that are running.
	Survivors = Command[struct{}, []string]{"survivors"}
	// Retell spools the journal's status of a session again.
	Retell = Command[string, struct{}]{"retell"}
	// Recall returns the journal's status of those of the sessions that it has.
	Recall = Command[[]string, map[string]Status]{"recall"}
)

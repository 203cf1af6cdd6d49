package cli

import (
	"fmt"

	"github.com/regent/regent/cluster"
)

func (a *app) sayDatabase(d cluster.Database) {
	line := "\nDatabase: " + d.State
	if d.Host != "" {
		line += " at " + d.Host
	}
	if d.Standbys > 0 {
		line += fmt.Sprintf(", replicated %s to %d", choose(d.Synchronous, "synchronously", "asynchronously"), d.Standbys) + choose(d.Standbys == 1, " standby", " standbys")
	}
	a.say("%s", line)
	for _, warning := range d.Warnings {
		a.say("  - %s", warning)
	}
}

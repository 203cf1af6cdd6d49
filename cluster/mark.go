package cluster

import (
	"encoding/json"
	"errors"

	"github.com/hashicorp/raft"
)

// Mark is how far a database is known to have come.
type Mark struct {
	Database string `json:"database"` // a UUID stored in it; empty until a leader has claimed one
	Count    uint64 `json:"count"`
}

// Mark returns how far this main knows the database to have come.
//
// After a restart Raft replays nothing until there is a leader, and meanwhile a
// database that has gone back would pass. So a mark that is only in the log counts
// too: committed or not, the database had acknowledged it.
func (n *Node) Mark() Mark {
	if applied := n.fsm.get().Mark; applied.Database != "" && applied.Count >= n.logged.Count {
		return applied
	}
	return n.logged
}

func newestMark(log raft.LogStore) (Mark, error) {
	index, err := log.LastIndex()
	for ; err == nil && index > 0; index-- {
		var entry raft.Log
		var c command
		if err = log.GetLog(index, &entry); err == nil && entry.Type == raft.LogCommand {
			err = json.Unmarshal(entry.Data, &c)
		}
		if err == nil && c.Mark != nil {
			return *c.Mark, nil
		}
	}
	if errors.Is(err, raft.ErrLogNotFound) { // the rest is in a snapshot
		err = nil
	}
	return Mark{}, err
}

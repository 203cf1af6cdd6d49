package cluster

import (
	"errors"
	"fmt"
	"time"
)

// Status is the cluster as one main sees it. It needs no leader and no database.
type Status struct {
	Cluster    string       `json:"cluster"`
	Generation uint64       `json:"generation"`
	Epoch      Epoch        `json:"epoch"`
	Leader     string       `json:"leader"` // a name, or empty while no main takes writes
	SeenBy     string       `json:"seen_by"`
	Mains      []MainStatus `json:"mains"`
	Problems   []string     `json:"problems"`
	Database   Database     `json:"database"`
}

// URLs lists where the mains serve their API.
func (s Status) URLs() (urls []string) {
	for _, m := range s.Mains {
		urls = append(urls, m.URL)
	}
	return urls
}

// MainStatus is one main's part of a Status.
type MainStatus struct {
	ID         string `json:"id"`
	Name       string `json:"name"`
	URL        string `json:"url"`
	Role       string `json:"role"` // leader, member, or joining while it has no vote
	Healthy    bool   `json:"healthy"`
	SafeToStop bool   `json:"safe_to_stop"` // a quorum would remain, with a main fit to lead
	Problem    string `json:"problem,omitempty"`
	Version    string `json:"version,omitempty"` // its release, as it last said
	Delays
}

// Status reports on every main, and says what is wrong.
func (n *Node) Status() Status {
	roster, views, votes, voters := n.Roster(), n.views(), n.votes(), n.voters()
	status := Status{Cluster: roster.Cluster, Generation: roster.Generation.Counter, SeenBy: n.Self().Name, Problems: []string{}}
	if leader, ok := n.Leader(); ok {
		status.Leader = leader.Name
	} else {
		status.Problems = append(status.Problems, n.whyNoLeader(voters))
	}
	for _, m := range roster.Mains {
		v := views[m.ID]
		others := count(voters, func(o view) bool { return o.ID != m.ID && n.current(o) })
		heirs := count(voters, func(o view) bool { return o.ID != m.ID && n.problem(o) == "" })
		main := MainStatus{ID: m.ID, Name: m.Name, URL: v.URL(), Role: "member", Problem: n.problem(v), Delays: n.delaysOf(m.ID)}
		main.Version = v.release
		main.Healthy = main.Problem == ""
		main.SafeToStop = others >= majority(len(voters)) && heirs > 0
		if m.Name == status.Leader {
			main.Role = "leader"
		} else if !votes[m.ID] {
			main.Role = "joining"
		}
		if !main.Healthy {
			status.Problems = append(status.Problems, fmt.Sprintf("main %s: %s", m.Name, main.Problem))
		}
		status.Epoch = max(status.Epoch, v.beat.Epoch)
		status.Mains = append(status.Mains, main)
	}
	return status
}

func (n *Node) problem(v view) string {
	_, otherVersion := errors.AsType[mismatch](v.failure)
	switch {
	case otherVersion:
		return v.failure.Error()
	case !v.connected && v.failure != nil:
		return fmt.Sprintf("it cannot be reached (%v)", v.failure)
	case !v.alive(time.Now()):
		return "it is silent"
	case v.beat.Stalled:
		return "its disk is not completing Raft's writes"
	case v.beat.Trouble != "":
		return v.beat.Trouble
	case !n.current(v):
		return "it has not caught up with the Raft log"
	}
	return ""
}

func (n *Node) whyNoLeader(voters []view) string {
	now := time.Now()
	alive := count(voters, func(v view) bool { return v.alive(now) })
	_, elected := n.raft.LeaderWithID()
	m, ok := n.Roster().Find(string(elected))
	switch {
	case len(voters) == 0:
		return "no leader: this main is joining and has not heard from one yet"
	case alive < majority(len(voters)):
		return fmt.Sprintf("no quorum: %d of %d voters can be reached from main %s, and %d are needed; start the others or mend the network; if all have moved, restart each with --peers; if the others are lost for good, see `regent cluster recover`",
			alive, len(voters), n.Self().Name, majority(len(voters)))
	case ok:
		return fmt.Sprintf("no leader: main %s was elected but does not take writes", m.Name)
	}
	return "no leader: an election is under way"
}

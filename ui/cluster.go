package ui

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/a-h/templ"
	"github.com/dustin/go-humanize/english"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/identity"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/mains"
	"github.com/regent/regent/services/timeline"
)

// shownBrokers is how many machines the picture has room for.
const shownBrokers = 12

// showCluster does without the database, since it is the page to look at when that is gone.
func showCluster(v *visit) error {
	history := listed[timeline.Change](v, "/cluster/history")
	fleet := load[machines.Counts](v, "/machine-counts")
	brokers := load[api.List[machines.Machine]](v, fmt.Sprint("/machines?limit=", shownBrokers))
	changes := join(table("When,Epoch,Leader,Cause,Outage", history.Items, "No change of leader is on record.", changeRow), v.pager(history.Next))
	if v.noDatabase {
		v.err, changes = nil, callout(warn, "Unknown: the timeline is kept in the database.")
	}
	return v.page(head{
		Title:   "Cluster",
		Lead:    fmt.Sprintf("Generation %d, epoch %d, as main %s sees it. Delays are round trips.", v.status.Generation, v.status.Epoch, v.status.SeenBy),
		Actions: []action{open(api.Owner, "Invite a main", "/new/main")},
	}, v.problems(), picture(v.standing, fleet, brokers.Items), panel("Leader changes", changes))
}

func changeRow(c timeline.Change) row {
	leader := c.Leader
	if c.Previous != "" && c.Previous != c.Leader {
		leader = c.Previous + " → " + c.Leader
	}
	outage := choose(c.Cause == "founded", "none", delay(c.OutageMS))
	return cells(fmt.Sprint(c.Generation, ".", c.Epoch), clock(c.At), text(fmt.Sprint(c.Epoch)), styled("whole", leader), text(sentence(c.Explanation)), text(outage))
}

// problems leaves out why no main leads, if the banner says that.
func (s *standing) problems() (all templ.Component) {
	said := s.status.Leader == "" && !s.noDatabase && s.status.Database.State == "ok"
	for _, problem := range s.status.Problems[choose(said, 1, 0):] {
		all = join(all, callout(warn, sentence(problem)))
	}
	return all
}

func replication(d cluster.Database) string {
	if d.State != "ok" {
		return "standbys unknown"
	}
	standbys := choose(d.Standbys == 0, "no standby", english.Plural(d.Standbys, "standby", "standbys"))
	return strings.TrimPrefix(d.Host+", "+standbys, ", ") + choose(d.Synchronous, ", synchronous", "")
}

func inviteMain(v *visit) error {
	return v.ask(form{
		Title: "Invite a main", Lead: "Three mains survive the loss of any one. All must reach the same PostgreSQL.", Verb: "Make the command", Back: "/cluster", Sensitive: true,
		Inputs: []input{{Name: "name", Label: "Name", Hint: "Leave it empty, and one is chosen."}},
	}, func() error {
		return v.invitation("/cluster", "Run this on the new main", `regent main --data-dir DIR --listen HOST:PORT --database-url "$URL" --join `)
	})
}

// invitation invites a main or a machine, and shows the command that takes it up.
func (v *visit) invitation(section, title, command string) error {
	made, err := submit[identity.Invitation](v, http.MethodPost, section+"/invitations", identity.Invitee{Name: v.name("name")})
	if err != nil {
		return err
	}
	return v.outcome(title, "It works once, and is not shown again.", section,
		only(made.Warning != "", callout(warn, sentence(made.Warning))), copyable(command+made.Token), facts(fact{"Expires", ago(&made.ExpiresAt)}))
}

func handOver(v *visit) error {
	name := v.param("name")
	return v.ask(form{
		Title: "Hand over to main " + name + "?", Verb: "Hand over", Back: "/cluster",
		Lead: "Main " + cmp.Or(v.status.Leader, "none") + " becomes a member. Changes pause for a moment; sessions and sites go on.",
	}, func() error {
		return v.change(http.MethodPost, "/cluster/handover", mains.Handover{To: api.Name(name)}, "/cluster")
	})
}

func removeMain(v *visit) error {
	name := v.param("name")
	return v.ask(form{
		Title: "Remove main " + name + "?", Verb: "Remove", Back: "/cluster", Danger: true, Sensitive: true,
		Lead: "It is shut out for good, which leaves " + count(len(v.status.Mains)-1, "main") + ". To come back it needs a new data folder and an invitation.",
	}, func() error {
		removal, err := submit[mains.Removal](v, http.MethodDelete, path("cluster", "mains", name), nil)
		if err != nil {
			return err
		}
		return v.outcome("Main "+removal.Main.Name+" is removed", "Unless you trust what becomes of its disk, rotate what it knew.", "/cluster",
			table("It knew,What to do", removal.Rotate, "It knew no secret.", func(e mains.Exposure) row {
				return cells(e.Secret, text(sentence(e.Secret)), prose(sentence(e.Advice)))
			}))
	})
}

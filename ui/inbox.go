package ui

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
)

func showInbox(v *visit) error {
	list := listed[inbox.Item](v, "/inbox", "state", "kind")
	shown := cmp.Or(v.field("state"), "open")
	tab := func(label, state string) action { return action{Label: label, Href: "/inbox?state=" + state} }
	return v.page(head{Title: "Inbox", Lead: "Approvals, and alerts that clear when their cause does."},
		tabs(tab("", shown).Href, tab("Open", "open"), tab("Snoozed", "snoozed"), tab("Answered", "answered"), tab("Cleared", "cleared")),
		inboxTable(list.Items, choose(shown == "open", "Nothing needs you.", "Nothing here.")), v.pager(list.Next))
}

func inboxTable(items []inbox.Item, none string) templ.Component {
	return table("Item,State,Raised,Actions", items, none, func(item inbox.Item) row {
		return cells(item.ID, itemText(item), itemState(item), ago(&item.RaisedAt), actions(itemActions(item)...))
	})
}

// concerns gives the page on which an item's cause can be looked at, by the
// first word of its kind. One that ends in a slash takes the subject.
var concerns = map[string]string{
	"machine": "/machines/", "run": "/schedules/", "schedule": "/schedules/", "site": "/sites/", "webhook": "/webhooks/",
	"session": "/sessions/", "agent": "/sessions/", "permission": "/sessions/",
	"runs": "/schedules", "dns": "/dns", "certificate": "/certificates", "backup": "/backups", "quorum": "/cluster", "database": "/cluster",
}

func itemSubject(item inbox.Item) templ.Component {
	noun, _, _ := strings.Cut(string(item.Kind), ".")
	page, known := concerns[noun]
	if strings.HasSuffix(page, "/") {
		page += url.PathEscape(item.Subject)
	}
	return choose(known, anchor(page, span("", item.Subject)), span("", item.Subject))
}

func itemState(item inbox.Item) templ.Component {
	switch item.State {
	case "answered":
		return join(state(map[inbox.Decision]string{inbox.Allow: "allowed", inbox.Deny: "denied", inbox.Acknowledge: "acknowledged"}[item.Decision]), aside("by "+item.AnsweredBy))
	case "snoozed":
		return join(state("snoozed, back"), ago(item.SnoozedUntil))
	case "cleared":
		return join(state("cleared"), ago(item.ClearedAt))
	}
	return choose(item.Approval, mark(busy, "approval"), mark(warn, "alert"))
}

func itemActions(item inbox.Item) []action {
	at := path("inbox", item.ID)
	answer := func(label string, decision inbox.Decision) action {
		return press(api.Operator, label, at+"/answer?decision="+string(decision)).about(item.Subject)
	}
	switch {
	case !item.MayAnswer || item.State != "open" && item.State != "snoozed":
		return nil
	case item.Approval:
		return []action{answer("Deny", inbox.Deny), answer("Allow", inbox.Allow).primary()}
	case item.State == "snoozed":
		return []action{press(api.Operator, "Wake", at+"/snooze?for=0").about(item.Subject), answer("Acknowledge", inbox.Acknowledge)}
	}
	return []action{open(api.Operator, "Snooze", at+"/snooze").about(item.Subject), answer("Acknowledge", inbox.Acknowledge)}
}

func answerItem(v *visit) error {
	return v.change(http.MethodPost, path("inbox", v.param("id"), "answer"), inbox.Answer{Decision: inbox.Decision(v.field("decision"))}, v.next())
}

func snoozeItem(v *visit) error {
	at := path("inbox", v.param("id"))
	item := load[inbox.Item](v, at)
	return v.ask(form{Title: "Snooze the alert about " + item.Subject, Lead: sentence(item.Message), Verb: "Snooze", Back: "/inbox",
		Inputs: []input{{Name: "for", Label: "For", Hint: "Such as `30m` or `48h`. It comes back then, if its cause lasts.", Value: "1h", Required: true}}}, func() error {
		return v.change(http.MethodPost, at+"/snooze", inbox.Snooze{Seconds: orZero(v.seconds("for"))}, "/inbox")
	})
}

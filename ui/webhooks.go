package ui

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox/webhook"
)

func showWebhooks(v *visit) error {
	list := listed[webhook.Webhook](v, "/webhooks")
	return v.page(head{Title: "Webhooks", Lead: "Each gets the inbox’s items as signed requests.", Actions: []action{open(api.Owner, "New webhook", "/new/webhook").primary()}},
		table("Webhook,State,Sends to,Kinds,Last delivered", list.Items, "No webhooks yet. Add one to hear of alerts in your chat or pager.", func(w webhook.Webhook) row {
			shown := choose(w.Pending > 0, mark(busy, fmt.Sprint(w.Pending, " pending")), state(choose(w.LastDeliveredAt == nil, "untried", "ok")))
			if w.LastError != "" {
				shown = join(mark(warn, "failing"), aside(w.LastError))
			}
			return cells(w.Name, linkTo("webhooks", w.Name), shown, mono(w.Origin), text(choose(len(w.Kinds) == 0, "all", commas(w.Kinds))), ago(w.LastDeliveredAt))
		}), v.pager(list.Next))
}

func showDeliveries(v *visit) error {
	at := path("webhooks", v.param("name"))
	list := listed[webhook.Delivery](v, at+"/deliveries")
	return v.page(head{Title: v.param("name"), Actions: []action{press(api.Owner, "Send a test", at+"/test"), open(api.Owner, "Delete", at+"/delete").danger()}},
		table("Delivery,State,Attempts,Made,Next attempt", list.Items, "Nothing has been sent.", func(d webhook.Delivery) row {
			return cells(d.ID, mono(d.Type), join(state(d.State), aside(d.LastError)), text(strconv.Itoa(d.Attempts)), ago(&d.CreatedAt), ago(d.NextAttempt))
		}), v.pager(list.Next))
}

func createWebhook(v *visit) error {
	return v.ask(form{Title: "New webhook", Verb: "Create", Back: "/webhooks", Sensitive: true, Inputs: []input{
		nameInput,
		{Name: "url", Label: "URL", Hint: "It is kept sealed, and not shown again.", Mono: true, Required: true},
		{Name: "kinds", Label: "Only these kinds", Hint: "Such as `machine.offline`. Leave it empty for all.", Mono: true},
	}}, func() error {
		made, err := submit[webhook.Created](v, http.MethodPost, "/webhooks", webhook.New{Name: v.name("name"), URL: v.trimmed("url"), Kinds: words[api.Name](v, "kinds")})
		if err != nil {
			return err
		}
		return v.outcome("The secret of "+string(made.Name), "The receiver checks signatures with it. It is not shown again.", path("webhooks", string(made.Name)), copyable(made.Secret))
	})
}

func deleteWebhook(v *visit) error {
	at := path("webhooks", v.param("name"))
	return v.ask(form{Title: "Delete webhook " + v.param("name") + "?", Lead: "What it has yet to deliver is dropped.", Verb: "Delete", Back: at, Danger: true}, func() error {
		return v.change(http.MethodDelete, at, nil, "/webhooks")
	})
}

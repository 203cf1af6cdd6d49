package ui

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/a-h/templ"

	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/services/api"
)

var providerNames = map[provider.Kind]string{provider.Cloudflare: "Cloudflare", provider.Route53: "Route 53", provider.RFC2136: "RFC 2136"}

func (v *visit) zoneTable(zones []dns.Zone) templ.Component {
	return table("Zone,State,Provider,Scanned,Actions", zones, "No zones yet. Sites need one.", func(z dns.Zone) row {
		name := string(z.Name)
		at := path("dns", "zones", name)
		shown := choose(z.LastError == "", state(choose(z.ScannedAt == nil, "pending", "ok")), join(mark(warn, "failing"), aside(z.LastError)))
		return cells(name, text(name), shown, text(providerNames[z.Provider]), ago(z.ScannedAt), actions(
			action{Label: "Plan", Href: at + "/plan"}.about(name).when(v.sees(api.Owner)),
			press(api.Owner, "Check", at+"/check").about(name),
			open(api.Owner, "Remove", at+"/remove").danger().about(name),
		))
	})
}

func addZone(v *visit) error {
	kind, err := provider.ParseKind(cmp.Or(v.field("provider"), string(provider.Cloudflare)))
	if err != nil {
		return api.Invalid("%s", err)
	}
	at := func(k provider.Kind) string { return with("/new/zone", "provider", string(k)) }
	var choices []action
	for _, k := range provider.Kinds {
		choices = append(choices, action{Label: providerNames[k], Href: at(k)})
	}
	f := form{Title: "Add a zone", Lead: "Its credentials are tried first, and kept sealed.", Verb: "Add", Back: "/dns", Sensitive: true, Above: tabs(at(kind), choices...),
		Inputs: []input{{Name: "zone", Label: "Zone", Hint: "Such as `example.com`.", Required: true}}}
	settings := provider.Settings{}
	for _, field := range kind.Fields() {
		label := strings.NewReplacer("_id", " ID", "api_", "API ", "_", " ").Replace(field.Name)
		f.Inputs = append(f.Inputs, input{Name: field.Name, Label: strings.ToUpper(label[:1]) + label[1:], Hint: sentence(field.Form), Value: field.Default, Secret: field.Secret, Required: true})
		settings[field.Name] = v.field(field.Name)
	}
	f.Inputs = append(f.Inputs, input{Name: "replace", Label: "Replace the credentials, if Regent has this zone", Kind: check})
	return v.ask(f, func() error {
		return v.change(http.MethodPost, "/dns/zones", dns.NewZone{Name: v.field("zone"), Provider: string(kind), Settings: settings, Replace: v.checked("replace")}, "/dns")
	})
}

func showPlan(v *visit) error {
	plan := load[dns.Plan](v, path("dns", "zones", v.param("name"), "plan"))
	return v.page(head{Title: "Plan for " + v.param("name"), Lead: "The zone as the provider had it when this page was opened, against the ledger.", Still: true},
		table("Name,Type,Step,Wanted,Seen", plan.Steps, "Nothing to do: the zone has what is wanted.", func(s dns.Step) row {
			r := s.Record
			return cells(r.String(), text(r.Name), text(r.Type), join(text(s.Action()), aside(r.LastError)), values(r.Wanted), values(r.Seen))
		}))
}

func removeZone(v *visit) error {
	return v.ask(form{Title: "Remove zone " + v.param("name") + "?", Lead: "Regent forgets it and its credentials. Its DNS is unchanged.", Verb: "Remove", Back: "/dns", Danger: true, Sensitive: true}, func() error {
		return v.change(http.MethodDelete, path("dns", "zones", v.param("name")), nil, "/dns")
	})
}

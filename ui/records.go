package ui

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/a-h/templ"

	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/services/api"
)

func showDNS(v *visit) error {
	zones := load[api.List[dns.Zone]](v, "/dns/zones")
	records := listed[dns.Record](v, "/dns/records", "zone", "name")
	names := []string{""}
	for _, zone := range zones.Items {
		names = append(names, string(zone.Name))
	}
	some := len(zones.Items) > 0
	return v.page(head{Title: "DNS", Lead: "Regent changes only the records in its ledger.", Actions: []action{open(api.Owner, "Add a zone", "/new/zone").primary()}},
		panel("Zones", v.zoneTable(zones.Items)),
		panel("Records", join(
			only(some, filters("Filter", input{Name: "zone", Label: "Zone", Options: names}, input{Name: "name", Label: "Name"})),
			recordTable(records.Items, v.none("The ledger has no records yet.")), v.pager(records.Next),
		), open(api.Owner, "Adopt a record", "/dns/lookup").when(some), open(api.Owner, "Set a record", "/new/record").when(some)))
}

func values(all []string) templ.Component {
	shown := styled("muted", "nothing")
	for i, value := range all {
		shown = join(only(i > 0, shown), styled("mono value", value))
	}
	return shown
}

// recordAction leads to the confirmation of a verb for one record.
func recordAction(label, verb string, name record.Name, kind record.Type, values ...string) action {
	query := url.Values{"name": {string(name)}, "type": {string(kind)}, "value": values}
	return open(api.Owner, label, "/dns/records/"+verb+"?"+query.Encode()).about(string(name) + " " + string(kind))
}

func recordTable(items []dns.Record, none string) templ.Component {
	return table("Name,Type,State,Wanted,Seen,Actions", items, none, func(r dns.Record) row {
		own := choose(r.Text == "", nil, []string{r.Text}) // each text is a record of its own
		blocked := r.State.Blocked()
		unread := len(r.Seen) == 0 && (r.State == dns.Pending || r.State == dns.Uncertain)
		return cells(r.String(), join(text(r.Name), aside("holder: "+r.Holder)), text(r.Type), join(state(r.State), aside(r.LastError)),
			values(r.Wanted), choose(unread, styled("muted", "unknown"), values(r.Seen)), actions(
				recordAction("Adopt", "adopt", r.Name, r.Type, choose(own == nil, r.Seen, own)...).when(blocked && len(r.Seen) > 0),
				recordAction("Release", "release", r.Name, r.Type, own...),
				recordAction("Delete", "delete", r.Name, r.Type, own...).danger().when(r.Holder == dns.Manual || r.Holder == dns.Adopted),
			))
	})
}

// lookUpName shows what the provider has at a name, so that it can be adopted.
func lookUpName(v *visit) error {
	var found templ.Component
	if name := v.trimmed("name"); name != "" {
		var sets []record.Set
		for _, set := range load[api.List[record.Set]](v, path("dns", "names", name)).Items {
			for part := range slices.Chunk(set.Values, choose(set.Type == record.TXT, 1, max(1, len(set.Values)))) {
				set.Values = part
				sets = append(sets, set)
			}
		}
		found = table("Name,Type,Values,TTL,Actions", sets, "The zone has nothing at that name.", func(s record.Set) row {
			return cells(s.String(), text(s.Name), text(s.Type), values(s.Values), text(strconv.Itoa(s.TTL)), actions(recordAction("Adopt", "adopt", s.Name, s.Type, s.Values...).when(!s.Special)))
		})
	}
	return v.page(head{Title: "Adopt a record", Lead: "See what the provider has at a name, and take it into the ledger.", Still: true},
		filters("Look up", input{Name: "name", Label: "Name", Required: true}), found)
}

func setRecord(v *visit) error {
	return v.ask(form{Title: "Set a record", Lead: "A record that is not Regent’s is never overwritten.", Verb: "Set", Back: "/dns", Inputs: []input{
		{Name: "name", Label: "Name", Required: true, Half: true},
		{Name: "type", Label: "Type", Options: []string{"A", "AAAA", "CNAME", "TXT"}, Half: true},
		{Name: "values", Label: "Values", Hint: "One on each line.", Kind: lines, Mono: true, Required: true},
	}}, func() error {
		return v.change(http.MethodPost, "/dns/records", dns.Request{Name: v.field("name"), Type: v.field("type"), Values: v.eachLine("values")}, "/dns")
	})
}

var recordVerbs = map[string]form{
	"adopt":   {Verb: "Adopt", Lead: "Regent will be free to change and delete it. It is adopted only if the zone has exactly these values.", Sensitive: true},
	"release": {Verb: "Release", Lead: "It stays in the zone, and Regent will neither change nor delete it."},
	"delete":  {Verb: "Delete", Lead: "It is taken out of the zone.", Danger: true},
}

func changeRecord(v *visit) error {
	f, known := recordVerbs[v.param("verb")]
	if !known {
		return api.NotFound("a record can be adopted, released or deleted")
	}
	in := dns.Request{Name: v.field("name"), Type: v.field("type"), Values: v.r.Form["value"]}
	key, _, err := in.Parse()
	if err != nil {
		return err
	}
	f.Title, f.Back, f.Above = f.Verb+" "+string(key.Name)+" "+string(key.Type)+"?", "/dns", only(len(in.Values) > 0, facts(fact{"Values", values(in.Values)}))
	return v.ask(f, func() error { return v.change(http.MethodPost, path("dns", "records", v.param("verb")), in, "/dns") })
}

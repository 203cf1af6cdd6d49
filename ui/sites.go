package ui

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/regent/regent/dns"
	"github.com/regent/regent/publishing/certificates"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/services/api"
)

func showSites(v *visit) error {
	list := listed[sites.Site](v, "/sites")
	return v.page(head{Title: "Sites", Lead: "HTTPS hostnames that lead to ports on your machines.", Actions: []action{open(api.Operator, "Publish a site", "/new/site").primary()}},
		table("Site,State,Leads to,Reachable by", list.Items, "Nothing is published yet.", func(s sites.Site) row {
			return cells(s.Hostname, linkTo("sites", s.Hostname), join(siteState(s), aside(s.Problem)), place(s), text(served(s).Audience()))
		}), v.pager(list.Next))
}

// stages are what a site waits for on its way to being live.
var stages = []sites.State{sites.DNS, sites.Certificate, sites.Route, sites.Probe}

func siteState(s sites.Site) templ.Component {
	word, t := string(s.State), cmp.Or(tones[string(s.State)], busy)
	if slices.Contains(stages, s.State) {
		word = "awaits " + strings.Replace(word, "dns", "DNS", 1)
	}
	return mark(choose(s.Problem != "" && t != bad, warn, t), word)
}

// served is the target that visitors get, or else the one that they will.
func served(s sites.Site) sites.Target {
	if s.Port == 0 && !s.FrontDoor {
		return *cmp.Or(s.Serving, s.Requested, &s.Target)
	}
	return *cmp.Or(s.Serving, &s.Target)
}

func place(s sites.Site) templ.Component {
	t := served(s)
	return only(t.Port != 0 || t.FrontDoor, text(t.Place()))
}

func showSite(v *visit) error {
	name := v.param("name")
	at := path("sites", name)
	s := load[sites.Site](v, at)
	records := load[api.List[dns.Record]](v, with("/dns/records", "name", name))
	stage := slices.Index(stages, s.State)
	published := stage >= 0 || s.State == sites.Live
	past := func(n int) bool { return s.State == sites.Live || stage > n }
	var requested templ.Component
	if s.Requested != nil {
		requested = anchor("/inbox", text(s.Requested.String()))
	}
	return v.page(head{Title: name, State: siteState(s), Actions: []action{
		action{Label: "Visit", Href: s.URL}.when(s.Serving != nil),
		press(api.Owner, "Retry now", at+"/retry").when(published && s.Problem != ""),
		open(api.Operator, "Edit", at+"/edit").when(published),
		open(api.Operator, "Unpublish", at+"/unpublish").danger().when(s.State != sites.Unpublishing),
	}},
		only(s.Problem != "", callout(warn, sentence(s.Problem))),
		only(published, steps(
			step{Name: "DNS", About: "The name points at the edges.", Done: past(0)},
			step{Name: "Certificate", About: "A CA has issued one.", Done: past(1)},
			step{Name: "Route", About: "The edges know the way.", Done: past(2)},
			step{Name: "Probe", About: "A request has got through.", Done: past(3)},
		)),
		facts(
			fact{"Leads to", place(s)},
			fact{"Reachable by", text(served(s).Audience())},
			fact{"Moving to", only(s.Serving != nil && s.Serving.String() != s.String(), text(s.String()))},
			fact{"Awaits approval", requested},
			fact{"Probe passed", ago(s.ProbedAt)},
			fact{"Next attempt", ago(s.NextAttempt)},
			fact{"Edges in DNS", mono(commas(s.Addresses))},
		),
		panel("DNS records", recordTable(records.Items, "None yet.")))
}

func siteInputs(t sites.Target) (first, more []input) {
	networks := make([]string, len(t.Allow))
	for i, network := range t.Allow {
		networks[i] = network.String()
	}
	return []input{
			machineInput.filled(string(t.Machine)),
			{Name: "port", Label: "Port", Hint: "On that machine’s loopback.", Kind: number, Value: choose(t.Port > 0, strconv.Itoa(t.Port), ""), Half: true},
			{Name: "public", Label: "Let anyone on the internet reach it", Kind: check, Value: fmt.Sprint(t.Public)},
			{Name: "allow", Label: "Or only these networks", Hint: "Such as `192.168.0.0/16`. Loopback always may.", Value: commas(networks), Mono: true},
		}, []input{
			{Name: "front_door", Label: "Lead to this dashboard, and not to a port", Kind: check, Value: fmt.Sprint(t.FrontDoor)},
			{Name: "own_certificate", Label: "Give it its own certificate", Hint: "Its name then appears in public logs.", Kind: check, Value: fmt.Sprint(t.OwnCertificate)},
		}
}

func (v *visit) siteSpec() sites.Spec {
	return sites.Spec{
		Machine: v.name("machine"), Port: orZero(v.whole("port")), FrontDoor: v.checked("front_door"),
		Public: v.checked("public"), Allow: words[string](v, "allow"), OwnCertificate: v.checked("own_certificate"),
	}
}

func publishSite(v *visit) error {
	zones := load[api.List[dns.Zone]](v, "/dns/zones?limit=1").Items
	first, more := siteInputs(sites.Target{})
	hostname := input{Name: "hostname", Label: "Hostname", Required: true}
	f := form{Title: "Publish a site", Lead: choose(v.sees(api.Owner), "", "An owner has to approve it."), Verb: "Publish", Back: "/sites", More: more}
	if len(zones) > 0 {
		hostname.Hint = "Such as `app." + string(zones[0].Name) + "`."
	} else {
		f.Above = join(callout(warn, "A site’s name must lie in a DNS zone that Regent has, and it has none yet."), actions(open(api.Owner, "Add a zone", "/new/zone")))
	}
	f.Inputs = append([]input{hostname}, first...)
	return v.ask(f, func() error {
		s, err := submit[sites.Site](v, http.MethodPost, "/sites", sites.NewSite{Hostname: v.field("hostname"), Spec: v.siteSpec()})
		if err != nil {
			return err
		}
		return v.redirect(path("sites", string(s.Hostname)))
	})
}

func retargetSite(v *visit) error {
	at := path("sites", v.param("name"))
	f := form{Title: "Edit " + v.param("name"), Lead: "Visitors move to a new port only once a probe has passed there.", Verb: "Save", Back: at}
	f.Inputs, f.More = siteInputs(load[sites.Site](v, at).Target)
	return v.ask(f, func() error { return v.change(http.MethodPut, at, v.siteSpec(), at) })
}

func unpublishSite(v *visit) error {
	at := path("sites", v.param("name"))
	return v.ask(form{Title: "Unpublish " + v.param("name") + "?", Lead: "Its route is removed, and then its DNS records. What it leads to keeps running.", Verb: "Unpublish", Back: at, Danger: true}, func() error {
		return v.change(http.MethodDelete, at, nil, "/sites")
	})
}

func showCertificates(v *visit) error {
	list := listed[certificates.Status](v, "/certificates")
	return v.page(head{Title: "Certificates", Lead: "Ordered for your sites, and renewed well before they expire."},
		table("Names,State,Expires,Next order", list.Items, "None yet. The first site brings one.", func(c certificates.Status) row {
			shown := state("valid")
			switch {
			case c.NotAfter != nil && c.NotAfter.Before(time.Now()):
				shown = mark(bad, "expired")
			case c.LastError != "":
				shown = mark(warn, "order failing")
			case c.NotAfter == nil:
				shown = state("pending")
			}
			return cells(c.Name, text(cmp.Or(commas(c.Names), string(c.Name))), join(shown, aside(c.LastError)), ago(c.NotAfter), ago(cmp.Or(c.NextOrder, c.RenewAt)))
		}), v.pager(list.Next))
}

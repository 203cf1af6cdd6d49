package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
)

func completeRecord(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	switch len(args) {
	case 0:
		return completeFrom("dns/records", "name")(cmd, args, typed)
	case 1:
		return []string{"A", "AAAA", "CNAME", "TXT"}, cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) dnsRecordVerbs() []*cobra.Command {
	oneRecord := takes("NAME", "TYPE", "[TEXT]")
	return []*cobra.Command{
		{
			Use: "list [ZONE]", Short: "List the records in the ledger", Args: takes("[ZONE]"), ValidArgsFunction: completeZone,
			Example: "  regent dns list",
			RunE:    a.call(a.dnsList),
		},
		{
			Use: "plan [ZONE]", Short: "Compare zones with the ledger, and change nothing", Args: takes("[ZONE]"), ValidArgsFunction: completeZone,
			Example: "  regent dns plan example.com",
			RunE:    a.call(a.dnsPlan),
		},
		{
			Use: "set NAME TYPE VALUE...", Short: "Publish a record", ValidArgsFunction: completeRecord,
			Args: func(cmd *cobra.Command, args []string) error {
				return takes("NAME", "TYPE", "VALUE")(cmd, args[:min(len(args), 3)])
			},
			Example: "  regent dns set app.example.com A 192.0.2.1 192.0.2.2",
			RunE:    a.call(a.dnsChange("%s is to be published; `regent dns list` shows how far it is.", "records")),
		},
		{
			Use: "delete NAME TYPE [TEXT]", Short: "Delete one of Regent's records", Args: oneRecord, ValidArgsFunction: completeRecord,
			Example: "  regent dns delete app.example.com A\n  regent dns delete example.com TXT verification=1234",
			RunE:    a.call(a.dnsChange("%s is to be deleted; `regent dns list` shows how far it is.", "records", "delete")),
		},
		a.previewed(&cobra.Command{
			Use: "adopt NAME TYPE [TEXT]", Short: "Make a record Regent's own, as it stands", Args: oneRecord, ValidArgsFunction: completeRecord,
			Example: "  regent dns adopt app.example.com CNAME\n  regent dns adopt app.example.com CNAME --yes",
		}, "Adopted", "Regent will be free to change and delete it"),
		a.previewed(&cobra.Command{
			Use: "release NAME TYPE [TEXT]", Short: "Drop a record from the ledger, and leave it in the zone", Args: oneRecord, ValidArgsFunction: completeRecord,
			Example: "  regent dns release app.example.com CNAME",
		}, "Released", "Regent will neither change nor delete it"),
	}
}

func recordRequest(args []string) dns.Request {
	return dns.Request{Name: args[0], Type: args[1], Values: args[2:]}
}

func joined(values []string) string { return strings.Join(values, ", ") }

func (a *app) dnsList(ctx context.Context, c *client.Client, args []string) error {
	list, err := client.List[dns.Record](ctx, c, client.Path("dns", "records"), url.Values{"zone": args}, 0)
	if err != nil {
		return err
	}
	return a.print(list, func() {
		table(a, "NAME,TYPE,STATE,WANTED,SEEN,HOLDER,NEXT ATTEMPT,LAST ERROR", list.Items, func(r dns.Record) []string {
			return []string{string(r.Name), string(r.Type), string(r.State), joined(r.Wanted), joined(r.Seen), r.Holder, when(r.NextAttempt), r.LastError}
		})
	})
}

func (a *app) dnsPlan(ctx context.Context, c *client.Client, args []string) error {
	list, err := eachZone(ctx, c, args, func(zone string) ([]dns.Step, error) {
		plan, err := client.Get[dns.Plan](ctx, c, client.Path("dns", "zones", zone, "plan"))
		return plan.Steps, err
	})
	if list.Items == nil {
		return err
	}
	return errors.Join(err, a.print(list, func() {
		if len(list.Items) == 0 {
			a.say("Nothing to do.")
			return
		}
		table(a, "ACTION,NAME,TYPE,SEEN,WANTED,WHY", list.Items, func(s dns.Step) []string {
			r := s.Record
			return []string{s.Action(), string(r.Name), string(r.Type), joined(r.Seen), joined(r.Wanted), r.LastError}
		})
	}))
}

func (a *app) dnsChange(done string, path ...string) func(context.Context, *client.Client, []string) error {
	return func(ctx context.Context, c *client.Client, args []string) error {
		r, err := client.Post[dns.Record](ctx, c, client.Path(append([]string{"dns"}, path...)...), recordRequest(args))
		if err != nil {
			return err
		}
		return a.print(r, func() { a.say(done, r.Key) })
	}
}

// previewed makes a verb show the record in the zone and the ledger, and go on
// only with consent. Adopting then names the values that were shown.
func (a *app) previewed(cmd *cobra.Command, done, consequence string) *cobra.Command {
	yes, adopting := cmd.Flags().Bool("yes", false, "do not ask"), cmd.Name() == "adopt"
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, args []string) error {
		request := recordRequest(args)
		key, _, err := request.Parse()
		if err != nil {
			return err
		}
		set, err := a.previewRecord(ctx, c, key, adopting)
		if err != nil {
			return err
		}
		if adopting && len(request.Values) == 0 {
			request.Values = set.Values
		}
		answer, err := a.askUnlessGiven(ctx, choose(*yes, "yes", ""), true, consequence+". No DNS changes now. Go on? [y/N]")
		if err != nil {
			return err
		} else if !isYes(answer) {
			return fmt.Errorf("nothing was changed; to %s it, answer yes or add --yes", cmd.Name())
		}
		r, err := client.Post[dns.Record](ctx, c, client.Path("dns", "records", cmd.Name()), request)
		if err != nil {
			return err
		}
		return a.print(r, func() { a.say("%s %s.", done, r.Key) })
	})
	return cmd
}

// previewRecord returns the set that the provider has. Releasing does without
// it, so that a zone can be given up after its credentials are gone.
func (a *app) previewRecord(ctx context.Context, c *client.Client, key dns.Key, adopting bool) (record.Set, error) {
	rows, err := client.List[dns.Record](ctx, c, client.Path("dns", "records"), url.Values{"name": {string(key.Name)}}, 0)
	if err != nil {
		return record.Set{}, err
	}
	ledger := "nothing"
	if i := slices.IndexFunc(rows.Items, func(r dns.Record) bool { return r.Key == key }); i >= 0 {
		r := rows.Items[i]
		ledger = fmt.Sprintf("%s, for %s; holds [%s], wants [%s]", r.State, r.Holder, joined(r.Held), joined(r.Wanted))
	} else if !adopting {
		return record.Set{}, fmt.Errorf("the ledger has no %s; `regent dns list` shows what it has", key)
	}
	sets, err := client.Get[api.List[record.Set]](ctx, c, client.Path("dns", "names", string(key.Name)))
	set := record.Find(sets.Items, key.Type)
	zone := choose(len(set.Values) == 0, "nothing", set.String())
	switch {
	case err != nil && adopting:
		return set, err
	case err != nil:
		zone = "unknown: " + err.Error()
	case adopting && (len(set.Values) == 0 || set.Special):
		return set, fmt.Errorf("only a plain record can be adopted, and for %s the zone has %s", key, zone)
	}
	a.note(fmt.Sprintf("%s\n  in the zone:   %s\n  in the ledger: %s", key, zone, ledger))
	return set, nil
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/publishing/certificates"
	"github.com/regent/regent/publishing/sites"
)

var completeSite = completeFrom("sites", "hostname")

func (a *app) site() *cobra.Command {
	return noun("site", "Look after published sites",
		&cobra.Command{
			Use: "list", Short: "List sites", Args: takes(),
			Example: "  regent site list",
			RunE:    a.call(a.siteList),
		},
		&cobra.Command{
			Use: "show HOSTNAME", Short: "Show a site, and why it is stuck if it is", Args: takes("HOSTNAME"), ValidArgsFunction: completeSite,
			Example: "  regent site show app.example.com",
			RunE:    a.call(a.siteShow),
		},
		a.siteRetarget(),
		a.siteRetry(),
		a.frontDoor(),
		&cobra.Command{
			Use: "certificates", Short: "List certificates, and when each is renewed", Args: takes(),
			Example: "  regent site certificates",
			RunE:    a.call(a.siteCertificates),
		},
	)
}

func getSite(ctx context.Context, c *client.Client, typed string) (sites.Site, error) {
	path, err := sitePath(typed)
	if err != nil {
		return sites.Site{}, err
	}
	return client.Get[sites.Site](ctx, c, path)
}

func (a *app) siteList(ctx context.Context, c *client.Client, _ []string) error {
	list, err := client.List[sites.Site](ctx, c, client.Path("sites"), nil, 0)
	if err != nil {
		return err
	}
	return a.print(list, func() {
		table(a, "SITE,STATE,LEADS TO,REACHABLE BY,PROBLEM", list.Items, func(s sites.Site) []string {
			place, who := describeTarget(s.Serving)
			if s.Serving == nil {
				place, who = describeTarget(&s.Target)
			}
			return []string{string(s.Hostname), string(s.State), place, who, trouble(s)}
		})
	})
}

func describeTarget(t *sites.Target) (place, audience string) {
	if t == nil || t.Port == 0 && !t.FrontDoor {
		return "", ""
	}
	return t.Place(), t.Audience()
}

func (a *app) siteShow(ctx context.Context, c *client.Client, args []string) error {
	s, err := getSite(ctx, c, args[0])
	if err != nil {
		return err
	}
	target := func(t *sites.Target) string {
		if place, _ := describeTarget(t); place == "" {
			return ""
		}
		return t.String()
	}
	return a.print(s, func() {
		a.rows(
			[]string{"URL", s.URL},
			[]string{"State", string(s.State)},
			[]string{"Problem", trouble(s)},
			[]string{"Serving", target(s.Serving)},
			[]string{"Wanted", target(&s.Target)},
			[]string{"Awaits approval", target(s.Requested)},
			[]string{"Probe passed", when(s.ProbedAt)},
			[]string{"Edges in DNS", strings.Join(s.Addresses, ", ")},
		)
	})
}

func (a *app) siteRetarget() *cobra.Command {
	var f siteFlags
	var private bool
	cmd := &cobra.Command{
		Use: "retarget HOSTNAME", Short: "Change where a site leads, or who can reach it", Args: takes("HOSTNAME"), ValidArgsFunction: completeSite,
		Long: `Change where a site leads, or who can reach it. What you leave out stays. Visitors
move to a new port only once a probe has passed there.`,
		Example: "  regent site retarget app.example.com --port 4000\n  regent site retarget app.example.com --private",
	}
	f.bind(cmd)
	cmd.Flags().BoolVar(&private, "private", false, "let only loopback and the --allow networks reach it")
	cmd.MarkFlagsMutuallyExclusive("public", "private")
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, args []string) error {
		site, err := getSite(ctx, c, args[0])
		if err != nil {
			return err
		}
		if slices.Contains([]sites.State{sites.Requested, sites.Denied, sites.Unpublishing}, site.State) { // what would stay is nobody's approved choice
			return fmt.Errorf("%s is not published (it is %s); `regent publish` does that", site.Hostname, site.State)
		}
		given := cmd.Flags().Changed
		f.FrontDoor, f.Machine = site.FrontDoor, cmp.Or(f.Machine, site.Machine)
		if !given("port") {
			f.Port = site.Port
		}
		if !given("own-certificate") {
			f.OwnCertificate = site.OwnCertificate
		}
		if !private && !given("public") && !given("allow") {
			f.Public = site.Public
			for _, network := range site.Allow {
				f.Allow = append(f.Allow, network.String())
			}
		}
		return a.putSite(ctx, c, args[0], f)
	})
	return cmd
}

func (a *app) siteRetry() *cobra.Command {
	var w waiting
	cmd := &cobra.Command{
		Use: "retry HOSTNAME", Short: "Try a site's certificate order and probe again now", Args: takes("HOSTNAME"), ValidArgsFunction: completeSite,
		Example: "  regent site retry app.example.com",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			path, err := sitePath(args[0], "retry")
			if err != nil {
				return err
			}
			site, err := client.Post[sites.Site](ctx, c, path, struct{}{})
			if err != nil {
				return err
			}
			return a.followSite(ctx, c, site, w)
		}),
	}
	w.bind(cmd)
	return cmd
}

func (a *app) frontDoor() *cobra.Command {
	f := siteFlags{Spec: sites.Spec{FrontDoor: true}}
	cmd := &cobra.Command{
		Use: "front-door HOSTNAME", Short: "Publish the dashboard and API at one hostname", Args: takes("HOSTNAME"), ValidArgsFunction: cobra.NoFileCompletions,
		Long: `Publish the dashboard and API at one hostname, which every main serves and
forwards to the leader. Like any site, it is private unless you say --public.`,
		Example: "  regent site front-door regent.example.com --allow 203.0.113.0/24",
		RunE:    a.call(func(ctx context.Context, c *client.Client, args []string) error { return a.putSite(ctx, c, args[0], f) }),
	}
	f.bind(cmd)
	return cmd
}

func (a *app) unpublish() *cobra.Command {
	var w waiting
	cmd := &cobra.Command{
		Use: "unpublish HOSTNAME", Short: "Remove a site's route, and then its DNS record", Args: takes("HOSTNAME"), ValidArgsFunction: completeSite,
		Example: "  regent unpublish app.example.com",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			path, err := sitePath(args[0])
			if err != nil {
				return err
			}
			site, err := client.Send[sites.Site](ctx, c, http.MethodDelete, path, nil)
			if err != nil {
				return err
			}
			_, err = a.watchSite(ctx, c, site, w, func(s sites.Site) (bool, error) {
				return s.State != sites.Unpublishing, errors.New("it has been published again meanwhile")
			})
			if err != nil && !hasStatus(err, http.StatusNotFound) {
				return err
			}
			return a.print(site, func() { a.say("%s %s.", choose(w.detach, "Unpublishing", "Unpublished"), site.Hostname) })
		}),
	}
	w.bind(cmd)
	return cmd
}

func (a *app) siteCertificates(ctx context.Context, c *client.Client, _ []string) error {
	list, err := client.List[certificates.Status](ctx, c, client.Path("certificates"), nil, 0)
	if err != nil {
		return err
	}
	return a.print(list, func() {
		table(a, "CERTIFICATE,EXPIRES,NEXT ORDER,PROBLEM", list.Items, func(s certificates.Status) []string {
			return []string{cmp.Or(strings.Join(s.Names, ", "), string(s.Name)), when(s.NotAfter), when(cmp.Or(s.NextOrder, s.RenewAt)), s.LastError}
		})
	})
}

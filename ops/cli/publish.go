package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/publishing/sites"
)

// siteFlags is a target, and how long to follow the way to it.
type siteFlags struct {
	sites.Spec
	waiting
}

type waiting struct {
	detach  bool
	timeout time.Duration
}

func (w *waiting) bind(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&w.detach, "detach", "d", false, "return at once; the cluster carries on")
	cmd.Flags().DurationVar(&w.timeout, "timeout", 5*time.Minute, "how long to follow its progress")
}

func (f *siteFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	if !f.FrontDoor {
		flags.StringVarP((*string)(&f.Machine), "machine", "m", "", "the `MACHINE`, unless there is only one")
		flags.IntVar(&f.Port, "port", 0, "the port that its server listens on, on loopback")
		_ = cmd.RegisterFlagCompletionFunc("machine", completeMachine)
	}
	flags.BoolVar(&f.Public, "public", false, "let anyone reach it")
	flags.StringSliceVar(&f.Allow, "allow", nil, "let this address or `NETWORK` reach it, beside loopback; may be repeated")
	flags.BoolVar(&f.OwnCertificate, "own-certificate", false, "name it in a certificate, and so in public logs, in place of a wildcard")
	cmd.MarkFlagsMutuallyExclusive("public", "allow")
	f.waiting.bind(cmd)
}

func (a *app) publish() *cobra.Command {
	var f siteFlags
	cmd := &cobra.Command{
		Use: "publish HOSTNAME --port PORT", Short: "Publish a machine's port at an HTTPS hostname", Args: takes("HOSTNAME"), ValidArgsFunction: cobra.NoFileCompletions,
		Long: `Publish a machine's port at an HTTPS hostname, and print its URL once a probe has
passed. The site is private unless you say --public. If it exists, it becomes
exactly what the flags say. Unless you are an owner, this asks one. Inside an
agent's session it needs no token, and asks the session's person.`,
		Example: `  regent publish app.example.com --machine laptop --port 3000
  regent publish app.example.com --port 3000 --allow 203.0.113.0/24
  regent publish example.com --machine server --port 8080 --public`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if client.InsideAgent() {
				a.parsed = true
				return a.askToPublish(args[0], f)
			}
			return a.call(func(ctx context.Context, c *client.Client, args []string) error { return a.putSite(ctx, c, args[0], f) })(cmd, args)
		},
	}
	f.bind(cmd)
	_ = cmd.MarkFlagRequired("port")
	return cmd
}

func sitePath(typed string, rest ...string) (string, error) {
	hostname, err := sites.ParseHostname(typed)
	return client.Path(append([]string{"sites", string(hostname)}, rest...)...), err
}

// putSite makes a site, or replaces its target.
func (a *app) putSite(ctx context.Context, c *client.Client, hostname string, f siteFlags) error {
	path, err := sitePath(hostname)
	if err != nil {
		return err
	}
	site, err := client.Get[sites.Site](ctx, c, path)
	if hasStatus(err, http.StatusNotFound) {
		site, err = client.Post[sites.Site](ctx, c, client.Path("sites"), sites.NewSite{Hostname: hostname, Spec: f.Spec})
	} else if err == nil {
		site, err = client.Send[sites.Site](ctx, c, http.MethodPut, path, f.Spec)
	}
	if err != nil {
		return err
	}
	return a.followSite(ctx, c, site, f.waiting)
}

var (
	siteSteps = []sites.State{sites.DNS, sites.Certificate, sites.Route, sites.Probe, sites.Live}
	stepsDone = []string{"DNS          the provider has its record", "Certificate  stored", "Route        loaded by the edges", "Probe        passed over HTTPS"}
)

// followSite shows a changed site's progress until it is live.
func (a *app) followSite(ctx context.Context, c *client.Client, site sites.Site, w waiting) error {
	before, asked := site.Before, *cmp.Or(site.Requested, &site.Target)
	if before != nil && before.String() != asked.String() {
		a.progress("Before       %s\nAfter        %s", before, asked)
	}
	if site.Requested != nil {
		a.progress("Approval     an owner has been asked; they answer with `regent inbox`")
	}
	shown := 0
	site, err := a.watchSite(ctx, c, site, w, func(site sites.Site) (bool, error) {
		switch {
		case site.Requested != nil:
			return false, nil
		case site.State == sites.Denied:
			return true, errors.New(site.Problem)
		case site.State == sites.Unpublishing || site.String() != asked.String():
			return true, errors.New("the change was denied, or another has replaced it; `regent site show` shows the site")
		}
		for ; shown < slices.Index(siteSteps, site.State); shown++ {
			a.progress("%s", stepsDone[shown])
		}
		return site.State == sites.Live, nil
	})
	if err != nil {
		return err
	}
	a.progress("Reachable by %s", audience(asked))
	if address, err := netip.ParseAddrPort(optional(site.Addresses[:min(1, len(site.Addresses))])); err == nil && address.Addr().Is4() && address.Addr().IsLoopback() {
		a.progress("Without DNS  curl --resolve %s:%d:%s %s", site.Hostname, address.Port(), address.Addr(), site.URL)
	}
	site.Before = before
	return a.print(site, func() { a.say("%s", site.URL) })
}

func audience(t sites.Target) string {
	if t.Public || len(t.Allow) > 0 {
		return t.Audience()
	}
	return "loopback on a main only; --allow NETWORK or --public opens it to others"
}

// watchSite asks until done, and tells of each new problem on the way.
func (a *app) watchSite(ctx context.Context, c *client.Client, site sites.Site, w waiting, done func(sites.Site) (bool, error)) (sites.Site, error) {
	deadline, told := time.Now().Add(w.timeout), ""
	for pause := 20 * time.Millisecond; !w.detach; pause = min(pause*5/4, 500*time.Millisecond) {
		if over, err := done(site); over {
			return site, err
		}
		if site.Problem != "" && site.Problem != told {
			a.progress("Waiting      %s", trouble(site))
		}
		if told = site.Problem; time.Now().After(deadline) || ctx.Err() != nil {
			return site, unfinished(site)
		}
		time.Sleep(pause)
		next, err := client.Get[sites.Site](ctx, c, client.Path("sites", string(site.Hostname)))
		if _, outage := errors.AsType[*client.OutageError](err); err == nil {
			site = next
		} else if !outage && ctx.Err() == nil {
			return site, err
		}
	}
	return site, nil
}

func unfinished(site sites.Site) error {
	text := fmt.Sprintf("%s is still at the step %q", site.Hostname, choose(site.Requested != nil, "approval", string(site.State)))
	if site.Problem != "" {
		text += ": " + trouble(site)
	}
	if site.Serving != nil && !site.Serving.SamePlace(site.Target.Target) {
		text += fmt.Sprintf("\n%s goes on serving meanwhile", site.Serving.Place())
	}
	return fmt.Errorf("%s\nthe cluster keeps trying; `regent site show %s` shows how far it is", text, site.Hostname)
}

func trouble(site sites.Site) string {
	if site.NextAttempt == nil || site.Problem == "" {
		return site.Problem
	}
	return fmt.Sprintf("%s (next try at %s)", site.Problem, when(site.NextAttempt))
}

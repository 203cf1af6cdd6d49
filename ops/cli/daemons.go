package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regent/regent/broker"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/broker/runner"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/demo"
	"github.com/regent/regent/ops/monitor"
	"github.com/regent/regent/ops/server"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/audit"
	"github.com/regent/regent/services/identity"
	"github.com/regent/regent/services/machines"
)

const settingsHelp = `Each flag can also be a variable, such as REGENT_DATA_DIR, or a line of the
--config file. Those keep a secret out of the process list.`

func (a *app) main() *cobra.Command { return a.mainWith(server.Run) }

func (a *app) mainWith(run func(context.Context, server.Config) error) *cobra.Command {
	config := server.Config{Stdout: a.stdout}
	cmd := &cobra.Command{
		Use: "main --data-dir DIR --listen HOST:PORT", Short: "Run a main", Args: takes(),
		Long: `Run a main. The first one founds a cluster and prints its setup link; others
join it with --join. SIGTERM hands leadership over before stopping.

` + settingsHelp,
		Example: `  regent main --data-dir ~/regent
  regent main --data-dir /var/lib/regent --listen 10.0.0.2:7400 --database-url "$URL" --join "$TOKEN"`,
	}
	dataDirFlag(cmd, &config.DataDir, "this main's private folder")
	flags := cmd.Flags()
	flags.StringVar(&config.Listen, "listen", "127.0.0.1:7400", "the one `HOST:PORT` for the API, peers and brokers")
	flags.StringVar(&config.Advertise, "advertise", "", "the `HOST:PORT` at which others reach it, if that differs")
	flags.StringVar((*string)(&config.Name), "name", "", "its name, when it founds or joins (default: a, b, c, ...)")
	flags.StringVar(&config.DatabaseURL, "database-url", "", "the shared PostgreSQL's `URL` (default: a private one, for a single main)")
	flags.StringVar(&config.Join, "join", "", "a `TOKEN` from 'regent cluster invite'")
	flags.StringVar(&config.DNSSimulator, "dns-simulator", "", "a loopback `URL` to call in place of Cloudflare and Route 53")
	flags.Var((*peers)(&config.Peers), "peers", "where to look for mains that have all moved at once, with commas between")
	flags.Uint16Var(&config.AuditDays, "audit-days", audit.DefaultDays, "keep audit records for so many `DAYS`, or with 0 for ever; give all mains the same")
	frontDoorFlags(cmd, &config)
	publishingFlags(cmd, &config.Publishing)
	log := a.logFlags(cmd)
	cmd.RunE = a.do(func(ctx context.Context, _ []string) error {
		if err := refuseEmpty(cmd, "database-url", "join"); err != nil {
			return err
		}
		config.Name, config.Log = api.NewName(string(config.Name)), log()
		config.DatabaseURL, config.Join = strings.TrimSpace(config.DatabaseURL), strings.TrimSpace(config.Join)
		if err := api.Validate(identity.Invitee{Name: config.Name}); err != nil {
			return usagef("--%w", err)
		}
		if _, _, err := net.SplitHostPort(config.Listen); err != nil {
			return usagef("--listen must be HOST:PORT")
		}
		if _, err := provider.NewRegistry(config.DNSSimulator); err != nil {
			return usagef("--dns-simulator: %w", err)
		}
		return run(ctx, config)
	})
	return cmd
}

func (a *app) broker() *cobra.Command {
	var dir, token, user string
	var roots []string
	var ports broker.PortLimit
	cmd := &cobra.Command{
		Use: "broker --data-dir DIR [--enroll TOKEN]", Short: "Run sessions on this machine", Args: takes(),
		Long: `Run sessions on this machine, as this user. The broker opens no port, and its
sessions go on when it stops.

` + settingsHelp,
		Example: `  regent broker --data-dir ~/.regent --enroll "$TOKEN"
  regent broker --data-dir ~/.regent`,
	}
	cmd.AddCommand(a.brokerRepoint(), a.brokerFingerprint())
	dataDirFlag(cmd, &dir, "this broker's private folder")
	cmd.Flags().StringVar(&token, "enroll", "", "a `TOKEN` from 'regent machine invite'")
	cmd.Flags().StringArrayVar(&roots, "root", nil, "start sessions only in this `FOLDER` or below; may be repeated")
	cmd.Flags().Var(&ports, "ports", "let sites and port-forwards reach only these, such as 3000-3999,8080, or none")
	cmd.Flags().StringVar(&user, "user", "", "run sessions as this `ACCOUNT`, apart from the broker, which must be root")
	log := a.logFlags(cmd)
	cmd.RunE = a.do(func(ctx context.Context, _ []string) error {
		runtime.MemProfileRate = 0 // only mains are profiled, and samples cost memory
		self, err := os.Executable()
		if err != nil {
			return err
		}
		b, err := broker.Open(dir, log())
		if err != nil {
			return err
		}
		defer b.Close()
		b.LimitPorts(ports)
		if err := b.Confine(roots, user); err != nil {
			return err
		}
		if token = strings.TrimSpace(token); token != "" {
			if err := enroll(ctx, b, token); err != nil {
				return fmt.Errorf("cannot enrol: %w", err)
			}
		}
		return b.Run(ctx, []string{self, "runner"})
	})
	return cmd
}

// enroll does nothing for a broker that is in the token's cluster already, so
// the same command line works at every start.
func enroll(ctx context.Context, b *broker.Broker, text string) error {
	token, err := identity.ParseToken(text, cluster.RoleMachine)
	if err != nil {
		return err
	}
	if ca, err := b.CA(); err == nil && !token.Names(ca) {
		return errors.New("this data folder is enrolled in another cluster; use an empty one, or after a restore, `regent broker repoint`")
	} else if !errors.Is(err, broker.ErrNotEnrolled) {
		return err
	}
	leader := client.New(client.Config{Mains: token.Mains, TLS: token.TLS()})
	defer leader.Close()
	return b.Enroll(enrolment(ctx, leader, token))
}

// enrolment returns what redeems token for a certificate request.
func enrolment(ctx context.Context, leader *client.Client, token identity.Token) func([]byte) (link.Grant, error) {
	hostname, _ := os.Hostname() // without one, the invitation must name the machine
	return func(request []byte) (link.Grant, error) {
		return client.Post[link.Grant](ctx, leader, client.Path("machines"), machines.Enroll{
			Claim: identity.Claim{Secret: token.Secret, Request: request}, Hostname: api.Name(hostname),
		})
	}
}

// runner is what the broker starts in tmux.
func (a *app) runner() *cobra.Command {
	return &cobra.Command{Use: "runner SOCKET", Hidden: true, Args: takes("SOCKET"), RunE: func(_ *cobra.Command, args []string) error {
		a.parsed = true
		return runner.Run(args[0])
	}}
}

func (a *app) demo() *cobra.Command {
	config := demo.Config{Stdout: a.stdout}
	cmd := &cobra.Command{
		Use: "demo", Short: "Run a whole cluster on this machine", Args: takes(),
		Long: `Run PostgreSQL, three mains and a broker on loopback, until Ctrl-C. A main that
dies is restarted after two seconds. The same --dir keeps its state.`,
		Example: "  regent demo\n  regent demo --dir /tmp/second --base-port 7500",
		RunE: a.do(func(ctx context.Context, _ []string) error {
			if config.BasePort < 0 || config.BasePort > 65535-29 {
				return usagef("--base-port must leave room for 30 ports below 65536")
			}
			return demo.Run(ctx, config)
		}),
	}
	cmd.Flags().StringVar(&config.Dir, "dir", ".demo", "where it keeps its state")
	cmd.Flags().IntVar(&config.BasePort, "base-port", 0, "the first of the 30 ports it may use (default 7400, or as before in --dir)")
	return cmd
}

func (a *app) logFlags(cmd *cobra.Command) func() *slog.Logger {
	verbose := cmd.Flags().Bool("verbose", false, "log details")
	return func() *slog.Logger {
		options, thin := &slog.HandlerOptions{}, monitor.Quiet
		if *verbose {
			options.Level, thin = slog.LevelDebug, func(all slog.Handler) slog.Handler { return all }
		}
		if a.json {
			return slog.New(thin(slog.NewJSONHandler(a.stderr, options)))
		}
		return slog.New(thin(slog.NewTextHandler(a.stderr, options)))
	}
}

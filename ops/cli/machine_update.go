package cli

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
)

func (a *app) machineUpdate(ctx context.Context, c *client.Client, name string, in machines.Update, done func(machines.Machine)) error {
	m, err := client.Send[machines.Machine](ctx, c, http.MethodPatch, client.Path("machines", name), in)
	if err != nil {
		return err
	}
	return a.print(m, func() { done(m) })
}

func (a *app) machineDrain(verb string, drained bool, short, done string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Args: takes("NAME"), ValidArgsFunction: completeMachine,
		Example: "  regent machine " + verb + " laptop",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			return a.machineUpdate(ctx, c, args[0], machines.Update{Drained: &drained}, func(m machines.Machine) { a.say(done, m.Name) })
		}),
	}
}

func (a *app) machineLabel() *cobra.Command {
	cmd := &cobra.Command{
		Use: "label NAME [KEY=VALUE...]", Short: "Set or remove a machine's labels", ValidArgsFunction: completeMachine,
		Example: "  regent machine label tower os=linux gpu=yes\n  regent machine label tower --remove gpu",
	}
	remove := cmd.Flags().StringSlice("remove", nil, "a `KEY` to remove")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 && len(*remove) == 0 {
			return errors.New("KEY=VALUE or --remove is missing")
		}
		return takes("NAME")(cmd, args[:min(1, len(args))])
	}
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, args []string) error {
		labels, err := parseLabels(args[1:])
		if err != nil {
			return err
		}
		in := machines.Update{Labels: labels}
		for _, key := range *remove {
			in.RemoveLabels = append(in.RemoveLabels, api.Name(key))
		}
		return a.machineUpdate(ctx, c, args[0], in, func(m machines.Machine) {
			a.say("Machine %s has %s.", m.Name, choose(len(m.Labels) > 0, "the labels "+m.Labels.String(), "no labels"))
		})
	})
	return cmd
}

// parseLabels reads KEY=VALUE pairs, given apart or joined by commas.
func parseLabels(args []string) (machines.Labels, error) {
	labels, err := machines.ParseLabels(strings.Join(args, ","))
	if err != nil {
		return nil, usagef("%w", err)
	}
	return labels, nil
}

func (a *app) machineDowntime() *cobra.Command {
	cmd := &cobra.Command{
		Use: "downtime NAME", Short: "Say when a machine may be offline without an alert", Args: takes("NAME"), ValidArgsFunction: completeMachine,
		Example: `  regent machine downtime laptop --window "mon-fri 19:00-08:00" --window sat,sun --timezone Europe/London
  regent machine downtime laptop --until-seen
  regent machine downtime laptop --clear --alert-after 10m`,
	}
	flags := cmd.Flags()
	var plan machines.Downtime
	flags.StringArrayVar(&plan.Windows, "window", nil, "weekly `DAYS HOURS`; these replace the earlier windows")
	flags.StringVar(&plan.Timezone, "timezone", "", "the windows' IANA `ZONE`")
	away := flags.Bool("until-seen", false, "no alert until it has gone and come back")
	forget := flags.Bool("clear", false, "forget all planned downtime")
	patience := flags.Duration("alert-after", 0, "how long it may be offline at other times (at first 2m)")
	cmd.MarkFlagsOneRequired("window", "until-seen", "clear", "alert-after")
	cmd.MarkFlagsRequiredTogether("window", "timezone")
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, args []string) error {
		var in machines.Update
		if *forget || flags.Changed("window") {
			in.Downtime = &plan
		}
		if *forget || flags.Changed("until-seen") {
			in.Away = away
		}
		if flags.Changed("alert-after") {
			in.AlertAfterSeconds = new(int(*patience / time.Second))
		}
		return a.machineUpdate(ctx, c, args[0], in, func(m machines.Machine) { a.say("Machine %s raises an alert %s.", m.Name, alertPlan(m)) })
	})
	return cmd
}

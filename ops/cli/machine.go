package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/machines"
)

var completeMachine = completeFrom("machines", "name")

func (a *app) machine() *cobra.Command {
	return noun("machine", "Enrol and manage the computers that run sessions",
		&cobra.Command{
			Use: "invite [NAME]", Short: "Make a single-use token for a new machine", Args: takes("[NAME]"),
			Long:    "Make a single-use token for a new machine. Without NAME, it takes its hostname.",
			Example: `  regent broker --data-dir ~/.regent --enroll "$(regent machine invite laptop)"`,
			RunE:    a.call(a.invite("machines", "regent broker --data-dir DIR --enroll TOKEN")),
		},
		&cobra.Command{
			Use: "list", Short: "List machines", Args: takes(),
			Example: "  regent machine list",
			RunE:    a.call(a.machineList),
		},
		&cobra.Command{
			Use: "show NAME", Short: "Show a machine", Args: takes("NAME"), ValidArgsFunction: completeMachine,
			Example: "  regent machine show laptop",
			RunE:    a.call(a.machineShow),
		},
		a.machineLabel(),
		a.machineDrain("drain", true, "Start no new sessions on a machine", "Machine %s takes no new sessions. Those it has go on."),
		a.machineDrain("undrain", false, "Let a drained machine take sessions again", "Machine %s takes new sessions."),
		a.machineDowntime(),
		a.machineSignpost(),
		a.machineAction("renew", "Replace a machine's key now", "Machine %s gets a new key as soon as it is online."),
		a.machineAction("revoke", "Shut a machine out for good", "Machine %s is revoked. What runs on it is now out of Regent's reach."),
	)
}

func (a *app) machineAction(verb, short, done string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Args: takes("NAME"), ValidArgsFunction: completeMachine,
		Example: "  regent machine " + verb + " laptop",
		RunE: a.call(func(ctx context.Context, c *client.Client, args []string) error {
			m, err := client.Post[machines.Machine](ctx, c, client.Path("machines", args[0], verb), nil)
			if err != nil {
				return err
			}
			return a.print(m, func() { a.say(done, m.Name) })
		}),
	}
}

func (a *app) machineList(ctx context.Context, c *client.Client, _ []string) error {
	list, err := client.List[machines.Machine](ctx, c, client.Path("machines"), nil, 0)
	if err != nil {
		return err
	}
	return a.print(list, func() {
		table(a, "MACHINE,STATE,VERSION,CPU,MEMORY,DISK,LABELS", list.Items, func(m machines.Machine) []string {
			v := vitalsInWords(m.Vitals)
			return []string{string(m.Name), machineState(m), v.version, v.cpu, v.memory, v.disk, m.Labels.String()}
		})
	})
}

func (a *app) machineShow(ctx context.Context, c *client.Client, args []string) error {
	m, err := client.Get[machines.Machine](ctx, c, client.Path("machines", args[0]))
	if err != nil {
		return err
	}
	v := vitalsInWords(m.Vitals)
	return a.print(m, func() {
		a.rows(
			[]string{"Machine", string(m.Name)},
			[]string{"State", machineState(m)},
			[]string{"Version", v.version},
			[]string{"Platform", v.platform},
			[]string{"CPU", v.cpu},
			[]string{"Memory", v.memory},
			[]string{"Disk", v.disk},
			[]string{"Agents", v.agents},
			[]string{"Labels", m.Labels.String()},
			[]string{"Alert", alertPlan(m)},
			[]string{"Key", m.KeyID},
			[]string{"Expires", when(&m.ExpiresAt)},
			[]string{"Enrolled", when(&m.EnrolledAt)},
		)
	})
}

func machineState(m machines.Machine) string {
	state := choose(m.Online, "online", "offline")
	if m.RevokedAt != nil {
		return "revoked"
	} else if m.OfflineSince != nil {
		state += " since " + when(m.OfflineSince)
	}
	return state + choose(m.Drained, ", drained", "") + choose(m.Problem != "", ": "+m.Problem, "")
}

type vitalWords struct{ version, platform, cpu, memory, disk, agents string }

func vitalsInWords(v *link.Vitals) vitalWords {
	if v == nil {
		return vitalWords{}
	}
	share := func(used, total uint64) string {
		if total == 0 {
			return ""
		}
		return fmt.Sprintf("%.0f%% of %.1f GiB", 100*float64(used)/float64(total), float64(total)/(1<<30))
	}
	return vitalWords{v.Version, v.Platform, fmt.Sprintf("%d%% of %d", v.CPUPercent, v.CPUs), share(v.MemoryUsed, v.MemoryTotal), share(v.DiskUsed, v.DiskTotal), strings.Join(v.Agents, ", ")}
}

func alertPlan(m machines.Machine) string {
	plan := fmt.Sprintf("after %d s offline", m.AlertAfterSeconds)
	if len(m.Downtime.Windows) > 0 {
		plan += fmt.Sprintf(", except %s (%s)", strings.Join(m.Downtime.Windows, " and "), m.Downtime.Timezone)
	}
	return plan + choose(m.Away, ", but not until it is next seen", "")
}

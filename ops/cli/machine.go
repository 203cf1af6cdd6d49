package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/machines"
)

var completeMachine = completeFrom("machines", "name")

func (a *app) machine() *cobra.Command {
	return noun("machine", "Enrol and see the computers that run sessions",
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
	)
}

func (a *app) machineList(ctx context.Context, c *client.Client, _ []string) error {
	list, err := client.List[machines.Machine](ctx, c, client.Path("machines"), nil, 0)
	if err != nil {
		return err
	}
	return a.print(list, func() {
		table(a, "MACHINE,STATE,ENROLLED", list.Items, func(m machines.Machine) []string {
			return []string{string(m.Name), choose(m.Online, "online", "offline"), when(&m.EnrolledAt)}
		})
	})
}

package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/timeline"
)

func (a *app) clusterHistory() *cobra.Command {
	cmd := &cobra.Command{
		Use: "history", Short: "List changes of leader, with the cause and length of each outage", Args: takes(),
		Example: "  regent cluster history",
	}
	limit := cmd.Flags().Int("limit", 50, "show at most this many; 0 shows all")
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, _ []string) error {
		list, err := client.List[timeline.Change](ctx, c, client.Path("cluster", "history"), nil, *limit)
		if err != nil {
			return err
		}
		return a.print(list, func() {
			table(a, "WHEN,EPOCH,LEADER,OUTAGE,CAUSE", list.Items, func(c timeline.Change) []string {
				return []string{when(&c.At), fmt.Sprint(c.Epoch), c.Leader, milliseconds(c.OutageMS), c.Explanation}
			})
		})
	})
	return cmd
}

// milliseconds shows a short time, or nothing for one that is unknown.
func milliseconds(ms *float64) string {
	switch {
	case ms == nil:
		return ""
	case *ms < 10:
		return fmt.Sprintf("%.1f ms", *ms)
	case *ms < 10_000:
		return fmt.Sprintf("%.0f ms", *ms)
	}
	return (time.Duration(*ms/1000) * time.Second).String()
}

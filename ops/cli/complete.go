package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
)

// completeTimeout is as long as anyone waits after pressing Tab.
const completeTimeout = time.Second

// complete offers what fetch finds in the cluster, or nothing if it cannot.
func complete(fetch func(context.Context, *client.Client) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		c, err := client.FromEnv()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completeTimeout)
		defer cancel()
		return fetch(ctx, c), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFrom offers one field of each item in a list of the API.
func completeFrom(list, field string) cobra.CompletionFunc {
	return complete(func(ctx context.Context, c *client.Client) (found []string) {
		page, _ := client.List[map[string]any](ctx, c, client.Path(list), nil, 200)
		for _, item := range page.Items {
			if text, ok := item[field].(string); ok {
				found = append(found, text)
			}
		}
		return found
	})
}

func oneOf(choices ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}

package cli

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
)

// completeTimeout is as long as anyone waits after pressing Tab.
const completeTimeout = time.Second

// complete offers what fetch finds in the cluster, or nothing if it cannot.
func complete(fetch func(ctx context.Context, c *client.Client, typed string) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		c, err := client.FromEnv()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completeTimeout)
		defer cancel()
		return fetch(ctx, c, typed), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFrom offers one field of each item in a list of the API. A list by
// name is searched, since what is typed may lie beyond its first page.
func completeFrom(list, field string) cobra.CompletionFunc {
	return complete(func(ctx context.Context, c *client.Client, typed string) (found []string) {
		search := url.Values{}
		if strings.HasSuffix(field, "name") {
			search.Set("contains", typed)
		}
		page, _ := client.List[map[string]any](ctx, c, client.Path(strings.Split(list, "/")...), search, 200)
		for _, item := range page.Items {
			if text, ok := item[field].(string); ok {
				found = append(found, text)
			}
		}
		return slices.Compact(found)
	})
}

func oneOf(choices ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}

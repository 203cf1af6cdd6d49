package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/audit"
)

func (a *app) audit() *cobra.Command {
	list := &cobra.Command{
		Use: "list", Short: "List audit records, newest first", Args: takes(),
		Example: "  regent audit list --action secret --since 24h\n  regent audit list --outcome refused",
	}
	limit := list.Flags().Uint16("limit", 50, "how many to list, or 0 for all")
	a.withAuditFilters(list, func(ctx context.Context, c *client.Client, filters url.Values) error {
		return a.auditList(ctx, c, filters, int(*limit))
	})
	export := &cobra.Command{
		Use: "export", Short: "Write audit records as JSON Lines, oldest first", Args: takes(),
		Example: "  regent audit export --since 2027-01-01 > audit.jsonl",
	}
	a.withAuditFilters(export, a.auditExport)
	return noun("audit", "See who did what, and what was refused", list, export)
}

func (a *app) withAuditFilters(cmd *cobra.Command, run func(context.Context, *client.Client, url.Values) error) {
	flags := map[string]*string{}
	for name, usage := range map[string]string{
		"actor":   `only by this person, or by "main a" or "machine laptop"`,
		"address": "only from this IP address",
		"action":  "only this action, such as secret.grant, or this noun, such as secret",
		"subject": "only about this name or ID",
		"outcome": "only ok, or only refused",
		"epoch":   "only under this epoch",
		"since":   "from this time on: a date, a time, or an age such as 90m or 7d",
		"until":   "before this time",
	} {
		flags[name] = cmd.Flags().String(name, "", usage)
	}
	_ = cmd.RegisterFlagCompletionFunc("outcome", oneOf("ok", "refused"))
	cmd.RunE = a.call(func(ctx context.Context, c *client.Client, _ []string) error {
		filters := url.Values{}
		for name, flag := range flags {
			text := strings.TrimSpace(*flag)
			if text == "" {
				continue
			}
			if name == "since" || name == "until" {
				t, ok := pastTime(text)
				if !ok {
					return usagef("--%s must be like 2027-01-31, \"2027-01-31 14:00\", 2027-01-31T14:00:00Z, 90m or 7d", name)
				}
				text = t.UTC().Format(time.RFC3339Nano)
			}
			filters.Set(name, text)
		}
		return run(ctx, c, filters)
	})
}

// pastTime reads an age, or a time that is local unless it says otherwise.
func pastTime(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if t, err := time.ParseInLocation(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1), time.Local); err == nil {
			return t, true
		}
	}
	text = strings.ToLower(text)
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Now().AddDate(0, 0, -int(days)), true
	}
	age, err := time.ParseDuration(text)
	return time.Now().Add(-age), err == nil && age >= 0
}

func (a *app) auditList(ctx context.Context, c *client.Client, filters url.Values, limit int) error {
	list, err := client.List[audit.Record](ctx, c, client.Path("audit"), filters, limit)
	if err != nil {
		return err
	}
	return a.print(list, func() {
		table(a, "TIME,EPOCH,ACTOR,FROM,ACTION,SUBJECT,OUTCOME", list.Items, func(r audit.Record) []string {
			outcome := choose(r.Refusal == "", r.Outcome, r.Outcome+": "+r.Refusal)
			if r.Count > 1 {
				outcome += fmt.Sprintf(" (%d times)", r.Count)
			}
			return []string{when(&r.At), fmt.Sprint(r.Epoch), r.Actor, r.Address, r.Action, r.Subject, outcome}
		})
		if list.Next != "" {
			a.note("there are older records; --limit 0 lists them all")
		}
	})
}

// auditExport reads page by page, so that losing a main only pauses it.
func (a *app) auditExport(ctx context.Context, c *client.Client, query url.Values) error {
	query.Set("order", "oldest")
	query.Set("limit", "1000")
	for out := bufio.NewWriterSize(a.stdout, 64<<10); ; {
		page, err := client.Get[api.List[json.RawMessage]](ctx, c, client.Path("audit")+"?"+query.Encode())
		if err != nil {
			return err
		}
		for _, line := range page.Items {
			fmt.Fprintf(out, "%s\n", line) // Flush has the error
		}
		if err := out.Flush(); err != nil || page.Next == "" {
			return err
		}
		query.Set("cursor", page.Next)
	}
}

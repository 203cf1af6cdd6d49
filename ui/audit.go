package ui

import (
	"fmt"
	"strconv"
	"time"

	"github.com/regent/regent/services/audit"
)

func showAudit(v *visit) error {
	var chosen []string
	for _, name := range []string{"actor", "action", "subject", "outcome", "address", "epoch"} {
		chosen = append(chosen, name, v.trimmed(name))
	}
	chosen = append(chosen, "since", v.midnight("since", 0), "until", v.midnight("until", 1))
	list := listed[audit.Record](v, with("/audit", chosen...))
	return v.page(head{Title: "Audit", Lead: "Every change, and every refusal.", Actions: []action{{Label: "Export", Href: with("/api/v1/audit/export", chosen...), Download: "regent-audit.jsonl"}}},
		filters("Filter",
			input{Name: "actor", Label: "Actor"}, input{Name: "action", Label: "Action"}, input{Name: "subject", Label: "Subject"},
			input{Name: "outcome", Label: "Outcome", Options: []string{"", "ok", "refused"}},
			input{Name: "since", Label: "From (UTC)", Kind: date}, input{Name: "until", Label: "Through", Kind: date}),
		table("When,Actor,Action,Subject,Outcome,Address,Epoch", list.Items, v.none("Nothing has happened yet."), func(r audit.Record) row {
			return cells(strconv.FormatInt(r.ID, 10), clock(r.At), text(r.Actor), styled("mono whole", r.Action), text(r.Subject),
				join(state(r.Outcome), only(r.Count > 1, badges(fmt.Sprint("×", r.Count))), aside(r.Refusal)), styled("mono whole", r.Address), text(fmt.Sprint(r.Epoch)))
		}), v.pager(list.Next))
}

// midnight returns the start of a day, some days after the one in a field.
func (v *visit) midnight(field string, after int) string {
	if v.trimmed(field) == "" {
		return ""
	}
	day, err := time.Parse(time.DateOnly, v.trimmed(field))
	if err != nil {
		v.invalid("%s must be a date such as 2030-03-14", field)
	}
	return day.AddDate(0, 0, after).Format(time.RFC3339)
}

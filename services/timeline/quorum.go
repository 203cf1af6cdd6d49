package timeline

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/inbox"
)

const (
	quorumRisk inbox.Kind = "quorum.risk"
	// patience outlasts a main's restart.
	patience = 15 * time.Second
)

// risk says what the unwell voters mean for the cluster, or nothing if all are well.
func risk(status cluster.Status) string {
	var unwell []string
	voters := slices.DeleteFunc(slices.Clone(status.Mains), func(m cluster.MainStatus) bool { return m.Role == "joining" })
	for _, m := range voters {
		if !m.Healthy {
			unwell = append(unwell, m.Name)
		}
	}
	if len(unwell) == 0 {
		return ""
	}
	margin := "The cluster cannot lose another"
	if spare := (len(voters)-1)/2 - len(unwell); spare > 0 {
		margin = fmt.Sprintf("The cluster can lose %d more", spare)
	}
	return fmt.Sprintf("Only %d of %d mains are well (not %s). %s; `regent cluster status` says what is wrong.",
		len(voters)-len(unwell), len(voters), strings.Join(unwell, ", "), margin)
}

// QuorumWatcher keeps one alert for as long as some voter is unwell.
func QuorumWatcher(node *cluster.Node, db *authority.DB) authority.Worker {
	return authority.Worker{Name: "quorum", Every: time.Second, Pass: func(ctx context.Context, term *authority.Term) error {
		for well, shown := time.Now(), "unknown"; ctx.Err() == nil; {
			message := risk(node.Status())
			var causes []inbox.Notice
			if message == "" {
				well = time.Now()
			} else {
				causes = append(causes, inbox.Notice{Subject: "cluster", Message: message})
			}
			if message != shown && (message == "" || time.Since(well) >= patience) {
				if err := quorumRisk.Mirror(ctx, db, term, causes...); err != nil {
					return err
				}
				shown = message
			}
			cluster.Sleep(ctx, time.Second)
		}
		return nil
	}}
}

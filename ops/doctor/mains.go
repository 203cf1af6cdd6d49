package doctor

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/monitor"
	"github.com/regent/regent/services/api"
)

const (
	// maxSkew is how late or early a wrong clock may make a scheduled run.
	maxSkew = 2 * time.Second
	minDisk = 1e9

	clockFix = "Run NTP on both, as with `timedatectl set-ntp true`."
)

// visit is one examination of a cluster.
type visit struct {
	*Report
	client *client.Client
	status cluster.Status
	mains  []reading // of those that answered
}

// reading is one main's vitals, and how far its clock is ahead of this host's.
type reading struct {
	monitor.Vitals
	ahead time.Duration
	err   error
}

// Cluster examines the mains, and all that they know of.
func (r *Report) Cluster(ctx context.Context, c *client.Client) {
	v := &visit{Report: r, client: c}
	if r.run(ctx, "quorum", v.quorum); len(v.status.Mains) == 0 {
		return
	}
	r.run(ctx, "ports", v.ports)
	r.run(ctx, "clocks", v.clocks)
	r.run(ctx, "disks", v.disks)
	r.run(ctx, "database", v.database)
	for _, stored := range []struct {
		name  string
		check func(context.Context) (string, error)
	}{{"machines", v.machines}, {"certificates", v.certificates}, {"sites", v.sites}, {"providers", v.providers}, {"backups", v.backups}} {
		if r.check = stored.name; v.status.Database.State == "ok" {
			r.run(ctx, stored.name, stored.check)
		} else {
			r.add(Skipped, "", "this needs the database")
		}
	}
}

func (v *visit) quorum(ctx context.Context) (_ string, err error) {
	if v.status, err = v.client.Status(ctx); err != nil {
		fix := "Check REGENT_URL, that the mains run, and that no firewall is in the way."
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			fix = "Set REGENT_CA_FILE to a copy of ca.pem from a main's data folder, and check this host's clock."
		} else if refusal, ok := errors.AsType[*api.Problem](err); ok && refusal.Status == http.StatusUnauthorized {
			fix = "Run `regent login`."
		}
		v.add(Problem, fix, "%v", err)
		return "", nil
	}
	for _, problem := range v.status.Problems {
		v.add(Problem, "Start or mend that main; its log says more. Replace one that is gone for good with `regent cluster remove` and `invite`.", "%s", problem)
	}
	voters := len(slices.DeleteFunc(slices.Clone(v.status.Mains), func(m cluster.MainStatus) bool { return m.Role == "joining" }))
	if voters < 3 {
		v.add(Warning, "Grow to three with `regent cluster invite`.", "with fewer than three mains, losing one stops all changes")
	} else if voters%2 == 0 {
		v.add(Warning, "Add or remove one.", "%d mains survive no more losses than %d", voters, voters-1)
	}
	for _, m := range v.status.Mains {
		if first := v.status.Mains[0]; m.Healthy && first.Healthy && m.Version != first.Version {
			v.add(Warning, "Finish the upgrade, one main at a time.", "main %s runs %s, and %s runs %s", first.Name, first.Version, m.Name, m.Version)
		}
	}
	return fmt.Sprintf("main %s leads, and all %d are well", v.status.Leader, voters), nil
}

func (v *visit) ports(ctx context.Context) (string, error) {
	readings := make([]reading, len(v.status.Mains))
	var asking sync.WaitGroup
	for i, m := range v.status.Mains {
		asking.Go(func() {
			r, asked := &readings[i], time.Now()
			var body []byte
			if body, r.err = v.client.From(ctx, m.URL, client.Path("vitals")); r.err == nil {
				r.err = json.Unmarshal(body, &r.Vitals)
				r.ahead = monitor.Ahead(r.Time, asked, time.Now())
			}
		})
	}
	asking.Wait()
	for i, m := range v.status.Mains {
		switch r := readings[i]; {
		case errors.Is(r.err, client.ErrUnlisted):
			v.add(Skipped, "", "main %s: %v", m.Name, r.err)
		case r.err != nil:
			v.add(Problem, "Start it, open its port to this host, or correct its --advertise.", "main %s does not answer at %s: %v", m.Name, m.URL, r.err)
		default:
			v.mains = append(v.mains, r)
		}
	}
	return "every main answers at its own address", nil
}

func (v *visit) clocks(context.Context) (string, error) {
	for _, r := range v.mains {
		if r.ahead.Abs() > maxSkew {
			v.add(Problem, clockFix, "main %s's clock is %s from this host's", r.Main, r.ahead.Abs().Round(time.Second))
		}
		if skew := span(r.DatabaseAheadMS); skew > maxSkew {
			v.add(Problem, clockFix, "main %s's clock is %s from the database's", r.Main, skew.Round(time.Second))
		}
	}
	v.needMains()
	return fmt.Sprintf("those that answered are within %s", maxSkew), nil
}

// span is how far apart two clocks are, or zero if that is unknown.
func span(aheadMS *float64) time.Duration {
	if aheadMS == nil {
		return 0
	}
	return (time.Duration(*aheadMS) * time.Millisecond).Abs()
}

func (v *visit) disks(context.Context) (string, error) {
	for _, r := range v.mains {
		if r.DiskFree < minDisk {
			v.add(Warning, "Free some space where its data folder is.", "main %s has only %s of disk left", r.Main, humanize.Bytes(r.DiskFree))
		}
	}
	v.needMains()
	return "the mains that answered have room", nil
}

func (v *visit) needMains() {
	if len(v.mains) == 0 {
		v.add(Skipped, "", "no main answered at its own address")
	}
}

func (v *visit) database(context.Context) (string, error) {
	d := v.status.Database
	if fix, wrong := map[string]string{
		"unavailable": "Start it, or correct --database-url on the mains.",
		"behind":      "Point the mains at a copy that has every commit, or see `regent cluster accept-loss --help`.",
		"foreign":     "Point --database-url at the database that this cluster has been using, or if that is lost, restore a backup.",
	}[d.State]; wrong {
		v.add(Problem, fix, "the database is %s", d.State)
	}
	for _, warning := range d.Warnings {
		v.add(Warning, "Run it with two standbys and synchronous commits, as docs/database.md shows.", "%s", warning)
	}
	return fmt.Sprintf("it has %d standbys, and commits wait for one", d.Standbys), nil
}

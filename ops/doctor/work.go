package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/regent/regent/cluster"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/ops/backup"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/publishing/certificates"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/services/machines"
)

func (v *visit) machines(ctx context.Context) (string, error) {
	list, err := all[machines.Machine](ctx, v.client, "machines")
	online := 0
	for _, m := range list {
		switch {
		case m.RevokedAt != nil:
			continue
		case time.Now().After(m.ExpiresAt):
			v.add(Problem, "Start its broker, and allow its return in `regent inbox`.", "machine %s's certificate has expired", m.Name)
		case time.Until(m.ExpiresAt) < cluster.RenewBefore/2:
			v.add(Warning, "Start its broker, which renews it.", "machine %s's certificate expires %s", m.Name, humanize.Time(m.ExpiresAt))
		}
		switch {
		case m.Problem != "":
			v.add(Problem, "Upgrade the older of its broker and the mains.", "machine %s: %s", m.Name, m.Problem)
		case !m.Online && !m.Away && !m.Downtime.Covers(time.Now()):
			v.add(Warning, fmt.Sprintf("Start its broker, or run `regent machine downtime %s --until-seen`.", m.Name), "machine %s is offline", m.Name)
		case m.Online:
			online++
			if skew := span(m.ClockAhead); skew > maxSkew {
				v.add(Warning, clockFix, "machine %s's clock is %s from the mains'", m.Name, skew.Round(time.Second))
			}
			if m.Vitals != nil && m.Vitals.DiskTotal > 0 && float64(m.Vitals.DiskTotal)-float64(m.Vitals.DiskUsed) < minDisk {
				v.add(Warning, "Free some space, as by archiving sessions.", "machine %s is nearly out of disk", m.Name)
			}
		}
	}
	if err == nil && len(list) == 0 {
		v.add(Warning, "Add one with `regent machine invite`.", "there is no machine to run sessions on")
	}
	return fmt.Sprintf("%d online, with valid certificates and clocks", online), err
}

func (v *visit) certificates(ctx context.Context) (string, error) {
	list, err := all[certificates.Status](ctx, v.client, "certificates")
	const fix = "Mend the DNS zone or the CA's complaint; `regent site certificates` shows when it is next tried."
	for _, c := range list {
		switch {
		case c.NotAfter != nil && !c.Valid():
			v.add(Problem, fix, "the certificate of %s expired %s. %s", c.Name, humanize.Time(*c.NotAfter), c.LastError)
		case c.LastError != "" && c.Valid():
			v.add(Warning, fix, "the certificate of %s expires %s, and was not renewed: %s", c.Name, humanize.Time(*c.NotAfter), c.LastError)
		case c.LastError != "":
			v.add(Problem, fix, "%s has no certificate: %s", c.Name, c.LastError)
		}
	}
	return fmt.Sprintf("%d for sites, with no failed order", len(list)), err
}

func (v *visit) sites(ctx context.Context) (string, error) {
	list, err := all[sites.Site](ctx, v.client, "sites")
	for _, s := range list {
		if s.Problem != "" && s.State != sites.Denied {
			v.add(Problem, fmt.Sprintf("`regent site show %s` says more.", s.Hostname), "%s: %s", s.Hostname, s.Problem)
		}
	}
	return fmt.Sprintf("%d published, with no problem", len(list)), err
}

func (v *visit) providers(ctx context.Context) (string, error) {
	zones, err := all[dns.Zone](ctx, v.client, "dns", "zones")
	if err != nil {
		return "", err
	}
	for _, z := range zones {
		if z.LastError != "" {
			v.add(Problem, fmt.Sprintf("Try again with `regent dns check %s`, or give new credentials with `regent dns add --replace`.", z.Name),
				"zone %s cannot be read at %s: %s", z.Name, z.Provider, z.LastError)
		}
	}
	records, err := all[dns.Record](ctx, v.client, "dns", "records")
	for _, r := range records {
		if r.LastError != "" {
			v.add(Problem, "Compare with `regent dns plan`; then mend it at the provider, or adopt or release it.", "%s %s: %s", r.Name, r.Type, r.LastError)
		}
	}
	return fmt.Sprintf("no trouble at the last scan of any DNS zone (%d)", len(zones)), err
}

func (v *visit) backups(ctx context.Context) (string, error) {
	kit, err := client.Get[backup.Kit](ctx, v.client, client.Path("backup-kit"))
	if err != nil {
		return "", err
	}
	targets, err := all[backup.Target](ctx, v.client, "backup-targets")
	if kit.Recipient == "" {
		v.add(Warning, "Run `regent backup kit --out FILE`, and then `regent backup schedule --to TARGET`.", "there is no recovery kit, and so no backup")
	} else if err == nil && len(targets) == 0 {
		v.add(Warning, "Run `regent backup schedule --to TARGET`.", "no backup is taken")
	}
	var newest time.Time
	scheduled := len(targets) == 0
	for _, t := range targets {
		good := t.CreatedAt
		if t.LastGood != nil {
			if good = *t.LastGood; good.After(newest) {
				newest = good
			}
		}
		scheduled = scheduled || t.EverySeconds > 0
		switch fix := fmt.Sprintf("`regent backup list` says why. Then run `regent backup create --to %s`.", t.Address); {
		case t.LastFailure != nil && t.LastFailure.After(good):
			v.add(Problem, fix, "the last backup to %s failed", t.Address)
		case t.Stale(time.Now(), good):
			v.add(Problem, fix, "%s has had no good backup since %s", t.Address, humanize.Time(good))
		case t.LastGood == nil:
			v.add(Warning, fix, "%s has no backup yet", t.Address)
		}
	}
	if !scheduled {
		v.add(Warning, "Run `regent backup schedule --to TARGET --every 24h`.", "backups are taken only on request")
	}
	return "the newest good one is from " + humanize.Time(newest), err
}

package machines

import (
	"context"
	"fmt"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/inbox"
)

const (
	presenceEvery = time.Second
	// offlineAfter outlasts a broker's restart, and a large fleet's reconnection.
	offlineAfter = 15 * time.Second

	offlineAlert inbox.Kind = "machine.offline"
)

// sighting is what this leader has itself seen of a machine. Only such time
// counts against it, so an outage of the mains or the database never does.
type sighting struct {
	link      *Link // the latest, which may have ended
	online    bool
	recorded  bool      // the database has that link's arrival
	missing   time.Time // since when it has had no link
	unexcused time.Time // and no planned downtime either
}

// verdict is what must change in the record of one machine.
type verdict struct {
	arrived, left bool
	alert         bool
}

// judge decides about an unsettled machine, and notes its planned downtime.
func (seen *sighting) judge(m Machine, alerted bool, now time.Time) verdict {
	if seen.online {
		return verdict{arrived: true}
	}
	if m.Away || m.Downtime.Covers(now) {
		seen.unexcused = now
	}
	patience := time.Duration(m.AlertAfterSeconds) * time.Second
	return verdict{
		left:  m.OfflineSince == nil && now.Sub(seen.missing) >= min(offlineAfter, patience),
		alert: !alerted && now.Sub(seen.unexcused) >= patience,
	}
}

// presence is the sightings of one term, by machine ID.
type presence map[string]*sighting

// observe returns the machines whose record may be out of date. A link counts
// once it has brought the machine's vitals.
func (p presence) observe(roll *edition, links *Links, now time.Time) (unsettled []string) {
	for _, m := range roll.Keys {
		seen := p[m.ID]
		if seen == nil {
			seen = &sighting{}
			p[m.ID] = seen
		}
		l := links.Get(m.ID)
		if seen.online = l != nil && l.vitals.Load() != nil; seen.online {
			seen.link, seen.recorded, seen.missing = l, seen.recorded && seen.link == l, time.Time{}
		} else if seen.missing.IsZero() {
			seen.missing, seen.unexcused = now, now
		}
		if !seen.online || !seen.recorded {
			unsettled = append(unsettled, m.ID)
		}
	}
	return unsettled
}

// keepPresence records comings and goings. While all machines stay online it
// makes no query, and while none comes or goes, no write.
func (s *Service) keepPresence(ctx context.Context, term *authority.Term) error {
	for p := (presence{}); cluster.Rest(ctx, presenceEvery); { // first, as a new leader has more urgent work
		now := time.Now()
		if unsettled := p.observe(s.roll.edition.Load(), s.links, now); len(unsettled) > 0 {
			if err := s.settle(ctx, term, p, unsettled, now); err != nil {
				return err
			}
		}
	}
	return nil
}

// move is a row for the statements that record arrivals and departures.
type move struct {
	ID     string       `json:"id"`
	Vitals *link.Vitals `json:"vitals"`
	At     time.Time    `json:"at"`
}

func (s *Service) settle(ctx context.Context, term *authority.Term, p presence, ids []string, now time.Time) error {
	rows, err := authority.All[Machine](ctx, s.roll.db, `SELECT id, name, offline_since, downtime, away, alert_after_seconds
		FROM machines WHERE id = ANY($1) AND revoked_at IS NULL`, ids)
	if err != nil {
		return err
	}
	standing, err := offlineAlert.Standing(ctx, s.roll.db)
	if err != nil {
		return err
	}
	alerted := map[string]bool{}
	for _, item := range standing {
		alerted[item.Key] = true
	}
	var arrivals, departures []move
	var arrived, alerts []string
	for _, m := range rows {
		seen := p[m.ID]
		v, next := seen.judge(m, alerted[m.ID], now), move{ID: m.ID, At: seen.missing}
		if seen.link != nil {
			next.Vitals = seen.link.vitals.Load()
		}
		if v.arrived {
			arrivals, arrived = append(arrivals, next), append(arrived, m.ID)
		} else if v.left {
			departures = append(departures, next)
		}
		if v.alert {
			alerts = append(alerts, m.ID)
		}
	}
	if len(arrivals)+len(departures)+len(alerts) == 0 {
		return nil
	}
	err = term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
		// A new link from the same broker, never missed, is not a machine seen again.
		tx.Queue(`UPDATE machines m SET offline_since = NULL, vitals = a.vitals, away = away AND m.vitals IS NULL AND offline_since IS NULL
			FROM jsonb_to_recordset($1) a (id text, vitals jsonb) WHERE m.id = a.id AND revoked_at IS NULL
				AND (offline_since IS NOT NULL OR m.vitals->'started_at' IS DISTINCT FROM a.vitals->'started_at')`, arrivals)
		offlineAlert.Clear(tx, arrived...)
		tx.Queue(`UPDATE machines m SET offline_since = d.at, vitals = coalesce(d.vitals, m.vitals)
			FROM jsonb_to_recordset($1) d (id text, vitals jsonb, at timestamptz) WHERE m.id = d.id AND offline_since IS NULL`, departures)
		return alertOffline(ctx, tx, alerts)
	})
	for _, id := range arrived {
		p[id].recorded = err == nil
	}
	return err
}

// alertOffline reads the machines again, under a lock, as an owner may just have
// excused or revoked one.
func alertOffline(ctx context.Context, tx *authority.Tx, ids []string) error {
	rows, err := authority.All[Machine](ctx, tx, `SELECT id, name, offline_since, downtime FROM machines
		WHERE id = ANY($1) AND revoked_at IS NULL AND NOT away AND offline_since IS NOT NULL FOR NO KEY UPDATE`, ids)
	for _, m := range rows {
		if !m.Downtime.Covers(time.Now()) {
			offlineAlert.Alert(tx, inbox.Notice{Key: m.ID, MachineID: m.ID, Subject: string(m.Name), Message: fmt.Sprintf(
				"Machine %[1]s has been offline since %[2]s. If that is planned, say so with `regent machine downtime %[1]s --until-seen`.", m.Name, m.OfflineSince.Format("2006-01-02 15:04 MST"))})
		}
	}
	return err
}

package clustertrial

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/qualify/clustertrial/history"
	"github.com/regent/regent/qualify/dnssim"
)

const (
	project    = "trial"
	steadySite = "steady." + zone
	slotEvery  = 2 * time.Second

	// Files in the cluster's folder.
	runsFile   = "runs.txt"
	endFile    = "end"
	kitFile    = "backup.kit"
	backupsDir = "backups"

	// The names of foreign records.
	takenAddress = "taken." + zone
	takenAlias   = "alias." + zone
	sharedText   = "shared." + zone
)

var foreignRecords = []dnssim.Entry{
	{Name: takenAddress, Type: record.A, TTL: 300, Value: "192.0.2.1"},
	{Name: takenAlias, Type: record.CNAME, TTL: 300, Value: "elsewhere.invalid."},
	{Name: sharedText, Type: record.TXT, TTL: 300, Value: `"v=spf1 -all"`},
	{Name: "_acme-challenge." + zone, Type: record.TXT, TTL: 300, Value: `"another party's challenge"`},
}

type object = map[string]any

// A command says that it ran by one line, which the shell appends in one write.
const (
	recordRun = `echo "${REGENT_SCHEDULED_AT:-$1} $TRIAL_SECRET" >> ` + runsFile
	// lastingRun says so only if it lives to see the end. It does not outlive the trial.
	lastingRun = `until [ -e ` + endFile + ` ]; do kill -0 "$2" || exit; sleep 1; done; ` + recordRun
)

func (t *trial) session(script string, args ...string) object {
	return object{"machine": machine, "project": project, "dir": t.rig.Dir, "command": append([]string{"sh", "-c", script, "sh"}, args...)}
}

// prepare sets up what is to last through the faults: a secret, a session, a
// schedule and a site.
func (t *trial) prepare(ctx context.Context) (err error) {
	c := t.newClient()
	post := func(op history.Op, key, path string, body any) {
		if err == nil {
			_, err = c.change(ctx, op, key, http.MethodPost, path, body)
		}
	}
	post(history.Create, project, "projects", object{"name": project})
	post(history.Increment, "trial-secret", "secrets", object{"name": "trial-secret", "value": t.history.Secret, "projects": []string{project}})
	post(history.AddZone, zone, "dns/zones", t.world.Zone)
	post(history.Publish, steadySite, "sites", t.site(steadySite))
	post(history.Publish, takenAlias, "sites", t.site(takenAlias))
	post(history.Launch, "lasting", "sessions", t.session(lastingRun, "lasting", strconv.Itoa(os.Getpid())))
	if err == nil {
		_, err = t.rig.CLI(ctx, "backup", "kit", "--out", t.path(kitFile))
	}
	if err == nil {
		err = await(ctx, func(ctx context.Context) error { return t.served(ctx, steadySite, nil) })
	}
	post(history.Schedule, "slots", "schedules", object{
		"name": "slots", "cron": "@every " + slotEvery.String(), "overlap": "allow", "missed": "all", "session": t.session(recordRun),
	})
	return err
}

func (t *trial) site(hostname string) object {
	return object{"hostname": hostname, "machine": machine, "port": t.sitePort}
}

// served returns nil if a visit through each edge ends as wanted.
func (t *trial) served(ctx context.Context, hostname string, want error) error {
	for _, m := range t.mains {
		if err := m.visit(ctx, hostname); err == nil && want != nil {
			return fmt.Errorf("main %s still serves %s", m.Name, hostname)
		} else if !errors.Is(err, want) {
			return fmt.Errorf("%s through main %s: %w", hostname, m.Name, err)
		}
	}
	return nil
}

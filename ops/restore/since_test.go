package restore_test

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/agents"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox/webhook"
)

// revoked has, for each kind that is recorded, what holds until it is revoked.
var revoked = map[string]string{
	"machine":       `SELECT FROM machines WHERE name = 'lost' AND revoked_at IS NULL`,
	"person":        `SELECT FROM people WHERE name = 'bob' AND removed_at IS NULL`,
	"role":          `SELECT FROM people WHERE name = 'cy' AND role = 'owner'`,
	"password":      `SELECT FROM people WHERE name = 'ann' AND password IS NOT NULL`,
	"recovery code": `SELECT FROM recovery_codes WHERE hash = 'cy'`,
	"token":         `SELECT FROM tokens WHERE name = 'leaked'`,
	"passkey":       `SELECT FROM passkeys WHERE id = 'lost'`,
	"project grant": `SELECT FROM project_grants WHERE project = 'web'`,
	"machine grant": `SELECT FROM machine_grants JOIN machines m ON m.id = machine_id WHERE m.name = 'm2'`,
	"secret grant":  `SELECT FROM secret_grants WHERE secret IN ('web.revoked', 'web.deleted')`,
	"webhook":       `SELECT FROM webhooks WHERE name = 'removed' UNION SELECT FROM credentials WHERE name = 'webhook/removed'`,
	"schedule":      `SELECT FROM schedules WHERE name IN ('paused', 'deleted') AND state = 'active'`,
	"site":          `SELECT FROM sites WHERE wanted IS NOT NULL`,
	"DNS record":    `SELECT FROM dns_records WHERE name = 'deleted.other.test' UNION SELECT FROM inbox WHERE key = 'deleted.other.test A' AND cleared_at IS NULL`,
	"DNS zone":      `SELECT FROM dns_zones WHERE name = 'removed.test' UNION SELECT FROM credentials WHERE name = 'dns/removed.test' UNION SELECT FROM inbox WHERE key LIKE '%removed.test%' AND cleared_at IS NULL`,
	"backup target": `SELECT FROM backup_targets WHERE address LIKE '%/forgotten'`,
	"session":       `SELECT FROM sessions WHERE dir = '/' AND stop_requested_at IS NULL`,
}

// spared is what stands beside those, and must come back.
var spared = []string{
	`SELECT FROM project_grants WHERE project = 'ops'`,
	`SELECT FROM machine_grants JOIN machines m ON m.id = machine_id WHERE m.name = 'm1'`,
	`SELECT FROM passkeys WHERE id = 'kept'`,
	`SELECT FROM secret_grants WHERE secret = 'web.kept'`,
	`SELECT FROM webhooks JOIN credentials c ON c.name = 'webhook/kept'`,
	`SELECT FROM secrets WHERE id = 'web.deleted'`,
	`SELECT FROM schedules WHERE name = 'deleted'`,
	`SELECT FROM dns_records WHERE name = 'kept.other.test'`,
	`SELECT FROM inbox WHERE key = 'zone other.test' AND cleared_at IS NULL`,
	`SELECT FROM backup_targets`, // the one that is restored from, though it was forgotten for a while
}

func TestWhatHappenedSinceTheBackupIsNotUndoneOrRepeated(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1, Brokers: 2})
	o, m1, m2 := operate(t, c), c.Brokers[0], c.Brokers[1]
	o.env["NOTES"], o.env["FORGOTTEN"] = filepath.Join(t.TempDir(), "notes"), filepath.Join(t.TempDir(), "forgotten")
	notes := func() []string {
		text, _ := os.ReadFile(o.env["NOTES"])
		return strings.Fields(string(text))
	}
	db := c.DB
	holds := func(sql string) bool { return postgrestest.Value[bool](t, db, `SELECT EXISTS (`+sql+`)`) }
	awaitRuns := func(schedule string, outcomes ...string) {
		t.Helper()
		var now []string
		defer func() { assert.Equal(t, outcomes, now, schedule) }()
		regenttest.Await(t, "the runs of "+schedule+" are as they should be", func() bool {
			now = postgrestest.Value[[]string](t, db, `SELECT ARRAY(SELECT concat_ws(' ', outcome, exit_code) FROM schedule_runs
				WHERE schedule_id = (SELECT id FROM schedules WHERE name = $1) ORDER BY slot, attempt)`, schedule)
			return slices.Equal(now, outcomes)
		})
	}

	m2.Stop()
	ann, bob := c.NewPerson("ann", api.Operator), c.NewPerson("bob", api.Operator)
	c.NewPerson("cy", api.Owner)
	o.run(`regent project create web; regent project create ops; regent token create leaked; regent machine label m1 pool=x
		printf 'REVOKED=1\nDELETED=1\nKEPT=1\nBENT=1\nTORN=1\n' | regent secret import - --project web
		for name in moved unrun paused deleted; do
			regent schedule create $name --machine m1 --cron @yearly -- sh -c 'echo $REGENT_SCHEDULE >> "$0"' "$NOTES"
		done
		regent schedule create placed --label pool=x --cron @yearly --retries 2 --backoff 1s -- sh -c '
			echo placed$REGENT_SCHEDULE_ATTEMPT >> "$0"; until test -e "$0.go"; do sleep 0.1; done; test $REGENT_SCHEDULE_ATTEMPT = 2' "$NOTES"
		regent schedule run placed`)
	for _, name := range []api.Name{"kept", "removed"} { // of a kind that never comes, so nothing is sent
		regenttest.Post[webhook.Created](c, client.Path("webhooks"), webhook.New{Name: name, URL: "http://" + c.NextAddress(), Kinds: []api.Name{"dns"}})
	}
	service := o.run(`regent run -d -m m1 --dir / --restart always -- sh -c 'echo service >> "$0"; exec sleep 600' "$NOTES"`)
	unsent := o.run(`regent run -d -m m2 --dir / -- sh -c 'echo unsent >> "$0"' "$NOTES"`)
	c.Grant(ann, []api.Name{"web", "ops"}, []api.Name{"m1", "m2"})
	regenttest.Await(t, "two commands run", func() bool { return len(notes()) == 2 })
	c.Tamper(`UPDATE schedules SET cursor = cursor - interval '1 year' WHERE name = 'moved';
		UPDATE schedules SET cursor = cursor - interval '2 years' WHERE name = 'unrun';
		UPDATE secrets SET value = set_byte(value, length(value) - 1, get_byte(value, length(value) - 1) # 1) WHERE id = 'web.bent';
		UPDATE secrets SET value = set_byte(value, 30, get_byte(value, 30) # 1) WHERE id = 'web.torn';
		UPDATE people SET password = 'old' WHERE name = 'ann';
		INSERT INTO machines (id, name, key_id, expires_at, renew_at) VALUES ('lost', 'lost', 'lost', now() + '2 days', now() + '1 day');
		INSERT INTO agent_messages (id, session_id, person_id, sealed) SELECT 'queued', id, person_id, '' FROM sessions WHERE restart = 'always';
		INSERT INTO inbox (id, kind, key, subject, person_id, message, approval) VALUES ('asked', '` + string(agents.Permission) + `', '', '', '', '', true);
		INSERT INTO inbox (id, kind, key, subject, person_id, message, approval) SELECT key, '` + dns.AlertKind + `', key, key, '', '', false
			FROM unnest('{zone removed.test,derived.removed.test A,deleted.other.test A,zone other.test}'::text[]) key;
		INSERT INTO recovery_codes SELECT id, 'cy' FROM people WHERE name = 'cy';
		INSERT INTO passkeys (id, credential_id, person_id, name, origin, record) SELECT key, key::bytea, id, key, '', '{}' FROM people, unnest('{lost,kept}'::text[]) key WHERE name = 'cy';
		INSERT INTO dns_zones (name, provider, settings, revision, next_scan) SELECT unnest('{other.test,removed.test}'::text[]), 'cloudflare', '{}', '', now() + '1 year';
		INSERT INTO credentials (name, value) VALUES ('dns/removed.test', ''), ('dns/other.test', '');
		INSERT INTO backup_targets VALUES ('` + o.env["FORGOTTEN"] + `', 0, 1, 1, 1);
		INSERT INTO dns_records (name, type, text, zone, holder, term, ttl, wanted, held, sent, may_appear, may_vanish, stamp, seen, state, failure, last_error, attempts, wanted_at)
			SELECT label || '.' || zone, 'A', '', zone, holder, '', 60, '{192.0.2.1}', '{}', '{}', '{}', '{}', '', '{}', 'synced', '', '', 0, now()
			FROM (VALUES ('deleted', 'other.test', '` + dns.Manual + `'), ('kept', 'other.test', '` + dns.Manual + `'), ('derived', 'removed.test', 'another')) r (label, zone, holder);
		INSERT INTO sites (hostname, zone, person_id, revision, wanted, recorded, state, problem, attempts) SELECT 'app.example.test', 'example.test', id, '', '{}', false, 'dns', '', 0 FROM people WHERE name = 'cy'`)
	o.env["ID"] = lastLine(o.follow("Prepare"))
	for kind, sql := range revoked {
		require.True(t, holds(sql), kind)
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(revoked)), postgrestest.Value[[]string](t, db,
		`SELECT ARRAY(SELECT DISTINCT split_part(encode(tgargs, 'escape'), '\000', 1) FROM pg_trigger WHERE tgfoid = 'regent_revoked'::regproc)`))

	t.Log("After the backup, one of each is revoked, and a slot and a retry run on another machine")
	c.Remove(bob)
	require.NoError(t, c.Client.Do(t.Context(), http.MethodDelete, client.Path("webhooks", "removed"), nil, nil))
	c.Grant(ann, []api.Name{"ops"}, []api.Name{"m1"})
	o.env["LEAKED"] = postgrestest.Value[string](t, db, `SELECT id FROM tokens WHERE name = 'leaked'`)
	c.Tamper(`UPDATE people SET password = 'new' WHERE name = 'ann'; DELETE FROM recovery_codes WHERE hash = 'cy'; DELETE FROM passkeys WHERE id = 'lost'`)
	c.Tamper(`CREATE TEMP TABLE saved AS TABLE dns_records; UPDATE saved SET wanted = '{}' WHERE name LIKE 'deleted%';
		DELETE FROM dns_records; INSERT INTO dns_records SELECT * FROM saved WHERE zone = 'other.test'`) // as the ledger saves them
	o.run(`regent machine revoke lost; regent person set cy --role viewer; regent token revoke "$LEAKED"
		regent secret revoke web.REVOKED web; regent secret delete web.DELETED; regent schedule pause paused; regent schedule delete deleted
		regent dns remove removed.test; regent backup forget "$FORGOTTEN"; regent backup forget "$TARGET"; regent backup schedule --to "$TARGET" --every 0
		regent unpublish app.example.test; regent session stop ` + service + `; regent session stop ` + unsent)
	require.NoError(t, c.StartBroker(t.Context(), m2))
	o.run(`regent schedule edit moved --machine m2; regent machine label m2 pool=x; regent machine drain m1; touch "$NOTES.go"`)
	awaitRuns("moved", "ran 0")
	awaitRuns("placed", "ran 1", "ran 0")
	c.AwaitSession(service, "exited")
	regenttest.Await(t, "the record is sent", func() bool { return !holds(`SELECT FROM revocations WHERE unsent <> '{}'`) })
	c.Mains[0].Kill()
	m2.Stop()

	t.Log("Damaged secrets are named, and keep nothing else from coming back")
	o.refused(`regent backup verify --kit "$KIT" --from "$TARGET"`, "do not decrypt: credential dns/other.test, secret web.BENT, secret web.TORN;")
	db = o.fresh()
	plan := o.run(strings.TrimSpace(o.step("Restore")) + " --prepare-replacement")
	assert.Contains(t, plan, "Set each again: credential dns/other.test, secret web.BENT, secret web.TORN.")
	assert.Contains(t, plan, "store anew: dns/other.test, webhook/kept\n")
	assert.False(t, holds(`SELECT FROM webhooks UNION SELECT FROM credentials`))
	assert.False(t, holds(`SELECT FROM agent_messages WHERE state = 'queued' UNION SELECT FROM inbox WHERE id = 'asked' AND state = 'open'`), "pending work")
	db = o.fresh()
	assert.Contains(t, o.follow("Restore"), "Set each again: credential dns/other.test, secret web.BENT, secret web.TORN.")
	for kind, sql := range revoked {
		assert.False(t, holds(sql), kind)
	}
	for _, sql := range spared {
		assert.True(t, holds(sql), sql)
	}

	t.Log("What m2 may have run is unknown until it is back")
	o.follow("Activate")
	o.env["ADDRESS"] = c.Mains[0].Listen
	o.start(o.step("Start the main"))
	o.await(`regent project list`, "web")
	signpost := o.run(`regent machine signpost`)
	o.repoint(m1, signpost)
	awaitRuns("placed", "ran 1", "unknown")
	awaitRuns("moved", "unknown")
	regenttest.Await(t, "m1 has been heard", func() bool { return holds(`SELECT FROM journals_read`) })
	allow := `regent inbox allow ` + o.item("runs.unknown")
	o.refused(allow, "before the restore on m2;")
	o.refused(`regent machine label m2 pool=x; regent schedule run placed`, "before the restore on m2;")
	o.repoint(m2, signpost)
	awaitRuns("placed", "ran 1", "ran 0")
	awaitRuns("moved", "ran 0")

	t.Log("What no machine has run is missed, and follows its policy")
	awaitRuns("unrun", "unknown", "unknown")
	regenttest.Await(t, "m2 has been heard", func() bool { return holds(`SELECT FROM journals_read OFFSET 1`) })
	o.run(allow)
	awaitRuns("unrun", "missed", "ran 0")
	regenttest.Await(t, "all sessions have ended", func() bool { return !holds(`SELECT FROM sessions WHERE ended_at IS NULL`) })
	assert.ElementsMatch(t, []string{"service", "placed1", "placed2", "moved", "unrun"}, notes())
}

func TestAPlanSaysWhenEveryTargetWasForgotten(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	o := operate(t, c)
	o.env["ID"] = lastLine(o.follow("Prepare"))
	o.run(`cp -a "$TARGET" "$TARGET.moved"; regent backup schedule --to "$TARGET.moved" --every 0; regent backup forget "$TARGET"`)
	regenttest.Await(t, "the record is sent", func() bool { return c.Count(`SELECT count(*) FROM revocations WHERE unsent <> '{}'`) == 0 })
	c.Mains[0].Kill()

	db := o.fresh()
	assert.NotContains(t, o.follow("Restore"), "No backup target is left")
	result := o.try(`regent activate --data-dir "$DIR" --from "$TARGET.moved"`)
	assert.Contains(t, result.Stdout+result.Stderr, "No backup target is left", "only the target that was read is spared")
	assert.Zero(t, postgrestest.Value[int](t, db, `SELECT count(*) FROM backup_targets`))

	o.fresh()
	o.env["TARGET"] += ".moved"
	assert.Contains(t, o.follow("Restore"), "No backup target is left")
}

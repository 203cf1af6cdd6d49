package restore_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/projects"
)

const printSecret = `regent run --machine m1 --project web -- sh -c 'echo "length ${#API_KEY}"'`

func TestRehearsal(t *testing.T) {
	t.Parallel()
	p := regenttest.StartPublisher(t, regenttest.Options{Mains: 1, Brokers: 2}, 0)
	c, o := p.Cluster, operate(t, p.Cluster)
	old, m1, y := c.Mains[0], c.Brokers[0], c.Brokers[1]

	p.Publish("app."+regenttest.Zone, 8080)
	p.Publish("gone."+regenttest.Zone, 8081)
	o.run(`regent project create web
		echo correct-horse | regent secret set API_KEY --project web
		regent secret rotate-key
		regent schedule create yearly --machine m1 --cron "0 0 1 1 *" -- true
		regent machine label m1 os=linux
		regent schedule create placed --label os=linux --cron "0 0 1 1 *" -- true
		regent machine invite`)
	regenttest.Await(t, "the schedules are planned", func() bool { return c.Count(`SELECT count(*) FROM schedules WHERE wake_at > now()`) == 2 })
	c.Tamper(`UPDATE schedules SET cursor = cursor - interval '1 year' WHERE name = 'placed'`) // a slot that the lost cluster may run
	c.SignUp("bea", api.Owner)
	ann, bob := c.NewPerson("ann", api.Operator), c.NewPerson("bob", api.Operator)
	c.Grant(ann, []api.Name{"web"}, []api.Name{"m1"})
	c.Tamper(`CREATE TABLE unforeseen AS SELECT 'é' AS word, ARRAY[1.5] AS numbers`)
	regenttest.Await(t, "the site has a certificate", func() bool { return c.Count(`SELECT count(key) FROM certificates`) > 0 })
	o.env["FINGERPRINT"] = regenttest.Get[machines.Machine](c, client.Path("machines", "m1")).KeyID
	m1.Stop()
	pending := c.Launch("true").ID
	backUpUnderLoad(t, c, o)

	// After the backup, X enrols, Y is revoked and Z starts a session.
	require.NoError(t, c.StartBroker(t.Context(), m1))
	x := c.NewBroker("x")
	require.NoError(t, c.StartBroker(t.Context(), x))
	c.AwaitSession(pending, "exited")
	z := c.AwaitSession(c.Launch("sleep", "600").ID, "running").ID
	o.run(`regent machine revoke m2; regent unpublish gone.` + regenttest.Zone)
	c.Remove(bob)
	c.Grant(ann, []api.Name{"web"}, nil)
	regenttest.Await(t, "the record is sent", func() bool { return c.Count(`SELECT count(*) FROM revocations WHERE unsent <> '{}'`) == 0 })
	oldToken := o.run(`regent machine signpost`)

	old.Kill()
	require.NoError(t, os.Rename(old.Dir, old.Dir+".lost"))
	moved := filepath.Join(t.TempDir(), "moved")
	require.NoError(t, os.Rename(o.env["TARGET"], moved))
	o.env["TARGET"] = moved
	start := func() *rig.Process {
		o.env["ADDRESS"] = c.NextAddress()
		o.env["REGENT_URL"], o.env["REGENT_CA_FILE"] = "https://"+o.env["ADDRESS"], filepath.Join(o.env["DIR"], "ca.pem")
		main := o.start(strings.TrimSpace(o.step("Start the main")) + " " + strings.Join(p.World.Flags, " "))
		o.await(`regent project create early`, "quarantine")
		return main
	}

	t.Log("A plain restore, into a private database")
	o.env["DIR"], o.env["REGENT_DATABASE_URL"] = filepath.Join(t.TempDir(), "main"), ""
	assert.Contains(t, o.follow("Choose a backup"), "is good")
	assert.Contains(t, o.follow("Restore"), "record is complete up to")
	restored := start()
	o.refused(`echo no | regent activate --data-dir "$DIR"`, "not activated")
	assert.Contains(t, o.follow("Activate"), "generation 2")
	o.await(`regent project create late`, "Created")
	assert.Contains(t, o.run(`regent dns check; regent dns list`), "app."+regenttest.Zone)
	assert.NotContains(t, o.run(`regent person list`), "bob")
	assert.Regexp(t, `ann +operator .* web +-`, o.run(`regent person list`))
	assert.Contains(t, o.run(`regent schedule history placed`), "may have run before the restore")
	o.run(`regent inbox deny ` + o.item("runs.unknown"))
	assert.Contains(t, o.run(`regent schedule history placed`), "skipped")
	o.await(`regent site show gone.`+regenttest.Zone, "no site is named")
	signpost := o.run(`regent machine signpost`)
	o.repoint(m1, signpost)
	o.repoint(x, o.run(`regent machine invite x`))
	y.Stop()
	o.refused(`regent broker repoint --data-dir `+y.Dir+` `+signpost, "revoked")
	o.refused(`regent broker repoint --data-dir `+y.Dir+` $(regent machine invite)`, "has been a machine's")
	o.run(`regent inbox allow ` + o.item("session.adopt"))
	o.await(`regent session show --json `+z, `"attempt": 1`)
	assert.Contains(t, o.run(`regent session show `+z), "running")
	assert.Contains(t, o.run(printSecret+`; regent run --machine x -- true`), "length 13")

	t.Log("The lost cluster comes back, with a higher epoch")
	restored.Stop()
	require.NoError(t, os.Rename(old.Dir+".lost", old.Dir))
	c.Heal()
	c.Leader()
	o.repoint(m1, oldToken)
	o.await(`cat `+old.Log, "this broker obeys generation 2")
	old.Kill()

	t.Log("A replacement, into a shared database")
	db := o.fresh()
	plan := o.follow("Or prepare a replacement")
	for _, text := range []string{"Secrets to rotate: API_KEY", "Schedules paused: placed, yearly", "dns/" + regenttest.Zone, "Machines kept: m1", pending, "token reset"} {
		assert.Contains(t, plan, text)
	}
	assert.Zero(t, postgrestest.Value[int](t, db, `SELECT count(*) FROM (SELECT FROM tokens UNION ALL SELECT FROM credentials UNION ALL SELECT FROM certificates
		UNION ALL SELECT FROM acme_files UNION ALL SELECT FROM people WHERE password IS NOT NULL OR totp_seed IS NOT NULL UNION ALL SELECT FROM sessions WHERE outstanding) left_over`))
	o.refused(`cmp "$DIR/ca.pem" `+c.CAFile()+` >&2`, "differ")
	start()
	assert.Contains(t, o.follow("Activate"), "generation 3")
	o.await(`regent project list`, "token")
	o.env["REGENT_TOKEN"] = o.follow("Get back in")
	o.repoint(m1, o.run(`regent machine signpost`))
	assert.Contains(t, o.run(printSecret), "length 13")
	assert.NotContains(t, o.run(`regent dns list`), "unproven")
	o.run(`regent inbox allow ` + o.item("publishing.held"))
	o.await(`regent session show `+pending, "exited") // by the journal, since it is held
	o.run(`regent inbox allow ` + o.item("session.held"))
	o.refused(`regent backup create --to "$TARGET"`, "regent backup kit")
	o.start(`regent main --data-dir "$DIR.b" --listen ` + c.NextAddress() + ` --join ` + o.run(`regent cluster invite`))
	o.await(`regent cluster status --json`, `"member"`)
}

// backUpUnderLoad takes a backup, and compares a restore of it with the cluster.
func backUpUnderLoad(t *testing.T, c *regenttest.Cluster, o operator) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var load sync.WaitGroup
	load.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			_, _ = client.Post[projects.Project](ctx, c.Client, client.Path("projects"), projects.New{Name: api.Name(fmt.Sprint("p", i))})
		}
	})
	before := dump(t, c.DB)
	o.env["ID"] = lastLine(o.follow("Prepare"))
	stop()
	load.Wait()
	after := dump(t, c.DB)

	db := o.fresh()
	o.follow("Restore")
	restored := dump(t, db)
	require.ElementsMatch(t, slices.Collect(maps.Keys(after)), slices.Collect(maps.Keys(restored)))
	for table, rows := range restored {
		lasting := slices.DeleteFunc(slices.Clone(before[table]), func(row string) bool {
			return !slices.Contains(after[table], row) || table == "tokens" && strings.Contains(row, ",login,")
		})
		switch {
		case table == "invitations" || table == "links":
			assert.Empty(t, rows, table)
		case table == "authority" || table == "sessions": // quarantined, and in doubt
			assert.Len(t, rows, len(after[table]), table)
		case slices.Equal(before[table], after[table]):
			assert.ElementsMatch(t, lasting, rows, table)
		default:
			assert.Subset(t, rows, lasting, table)
		}
	}
	const catalogue = `SELECT ARRAY(SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
		UNION SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint
		UNION SELECT tgenabled::text || pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal AND tgrelid <> 'unforeseen'::regclass ORDER BY 1)`
	assert.Equal(t, postgrestest.Value[[]string](t, c.DB, catalogue), postgrestest.Value[[]string](t, db, catalogue))
	assert.True(t, postgrestest.Value[bool](t, db, `SELECT (SELECT count(*) FROM projects) = (SELECT count(*) FROM audit WHERE action = 'project.create' AND refusal = '')`),
		"the tables are of one instant")
}

// item waits for an item of a kind in the inbox, and returns its ID.
func (o operator) item(kind inbox.Kind) string {
	var list api.List[inbox.Item]
	var i int
	regenttest.Await(o.t, "the inbox has a "+string(kind), func() bool {
		require.NoError(o.t, json.Unmarshal([]byte(o.run(`regent inbox list --json`)), &list))
		i = slices.IndexFunc(list.Items, func(item inbox.Item) bool { return item.Kind == kind })
		return i >= 0
	})
	return list.Items[i].ID
}

package server_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

func TestOnlyWhatHasOutlivedItsRetentionGoes(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1, Brokers: 1, Prepare: func(m *rig.Main) { m.Argv = append(m.Argv, "--audit-days", "0") }})
	folders := map[string]string{}
	for name, ages := range map[string]string{
		"old":         `created_at = now() - interval '91 days', ended_at = now() - interval '91 days'`,
		"long":        `created_at = now() - interval '1 year', ended_at = now() - interval '89 days'`,
		"wrong clock": `ended_at = 'epoch'`,
	} {
		id := c.AwaitSession(c.Launch("true").ID, "exited").ID
		folders[name] = filepath.Join(c.Brokers[0].Dir, "sessions", id)
		c.Tamper(`UPDATE sessions SET ` + ages + ` WHERE id = '` + id + `'`)
	}
	c.Tamper(`INSERT INTO audit (at, generation, epoch, actor, address, action, subject)
		SELECT now() - make_interval(days => days), 1, 1, 'past', '', '', days FROM unnest('{399, 402}'::int[]) days, generate_series(1, 2100)`)
	c.Tamper(`INSERT INTO webhooks VALUES ('w', '', '{none}')`)
	c.Tamper(`INSERT INTO webhook_deliveries (id, webhook, type, data, state, next_attempt, created_at)
		SELECT days, 'w', '', '{}', 'failed', NULL, now() - make_interval(days => days) FROM unnest('{6, 8}'::int[]) days`)
	restart := func(flags ...string) {
		c.Mains[0].Kill()
		c.Mains[0].Argv = append(c.Mains[0].Argv, flags...)
		c.Heal()
	}

	restart()
	regenttest.Await(t, "the old output goes", func() bool { _, err := os.Stat(folders["old"]); return err != nil })
	assert.Equal(t, 1, c.Count(`SELECT count(*) FROM sessions WHERE archived_at IS NOT NULL`))
	regenttest.Await(t, "the old delivery goes", func() bool { return c.Count(`SELECT sum(id::int) FROM webhook_deliveries`) == 6 })
	assert.Equal(t, 4200, c.Count(`SELECT count(*) FROM audit WHERE actor = 'past'`))

	restart("--audit-days", "400")
	regenttest.Await(t, "the old records go", func() bool { return c.Count(`SELECT count(*) FROM audit WHERE subject = '402'`) == 0 })
	assert.Equal(t, 2100, c.Count(`SELECT count(*) FROM audit WHERE subject = '399'`))
	assert.Contains(t, c.MustRegent("audit", "list", "--action", "audit.prune"), "before ")
}

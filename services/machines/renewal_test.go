package machines_test

import (
	"context"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/broker"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/machines"
)

func (c fleet) renew(name string) {
	regenttest.Post[machines.Machine](c.Cluster, client.Path("machines", name, "renew"), nil)
}

// hold makes a change of a column of machines wait, until it is released. So
// does the last step, in case a stray election passes that one by.
func (c fleet) hold(column string) (reached, release func()) {
	exec := func(sql string) {
		_, err := c.DB.Exec(c.t.Context(), sql)
		require.NoError(c.t, err)
	}
	exec(fmt.Sprintf(`CREATE OR REPLACE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END $$;
		CREATE OR REPLACE TRIGGER hold BEFORE UPDATE ON machines FOR EACH ROW WHEN (NEW.%[1]s IS DISTINCT FROM OLD.%[1]s OR NEW.key_id <> OLD.key_id) EXECUTE FUNCTION hold();
		SELECT pg_advisory_lock(1)`, column))
	return func() {
			c.awaitRow("the leader is about to write "+column, `pg_locks WHERE locktype = 'advisory' AND objid = 1 AND NOT granted
				AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`)
		}, func() {
			exec(`SELECT pg_advisory_unlock(1)`)
		}
}

func TestRenewalSurvivesACrashAtEveryStep(t *testing.T) {
	c := start(t, regenttest.Options{Mains: 3, Brokers: 1})
	m1 := c.Brokers[0]
	session := c.AwaitSession(c.Launch("sleep", "600").ID, "running")
	at := func(column string) func() func() {
		return func() func() {
			reached, release := c.hold(column)
			c.renew("m1")
			reached()
			return release
		}
	}
	steps := []struct {
		name  string
		reach func() (release func())
	}{
		{"before the new key", func() func() {
			m1.Pause()
			c.renew("m1")
			return m1.Resume
		}},
		{"between the key and its record", at("next_key_id")},
		{"between the record and the certificate", func() func() {
			epoch := c.Count(`SELECT epoch FROM authority`)
			release := at("next_key_id")()
			m1.Pause()
			release()
			c.awaitRow("the next key is recorded", fmt.Sprint(`machines, authority WHERE next_key_id IS NOT NULL OR epoch > `, epoch))
			return m1.Resume
		}},
		{"between the certificate and its record", at("next_delivered_at")},
		{"before the old key retires", at("key_id")},
	}
	for _, step := range steps {
		for _, victim := range []string{"broker", "leader"} {
			t.Log("the", victim, "dies", step.name)
			before := c.machine("m1")
			c.AwaitLinks()
			leader := c.Leader()
			release := step.reach()
			if victim == "broker" {
				m1.Kill()
				release()
				require.NoError(t, m1.Start())
			} else {
				leader.Kill()
				c.AwaitNewLeader(leader)
				release()
				c.Heal()
			}
			c.await("m1", "has a new key", func(m machines.Machine) bool { return m.KeyID != before.KeyID })
		}
	}

	m1.Kill()
	require.NoError(t, m1.Start())
	c.AwaitSession(c.Launch("true").ID, "exited")
	c.AwaitSession(session.ID, "running")
	assert.Equal(t, 2*len(steps), c.Count(`SELECT count(*) FROM audit WHERE action = 'machine.rekey'`))
}

func TestTheOldCertificateRetiresAtFirstUseOrAfterADay(t *testing.T) {
	c := start(t, regenttest.Options{Mains: 1})
	leader := c.Mains[0]
	// due returns a machine with its old and its new certificate, not yet used.
	due := func(name string, delivered error) (old, renewed regenttest.Simulated) {
		old = c.Simulate(name)
		c.Tamper(`UPDATE machines SET renew_at = now() WHERE name = '` + name + `'`)
		key, request := regenttest.NewKey(t)
		certificates := make(chan []byte, 1000)
		stop := c.keep(old,
			link.NextKey.Reply(func(context.Context, string) ([]byte, error) { return request, nil }),
			link.Certify.Reply(func(_ context.Context, certificate []byte) (struct{}, error) {
				certificates <- certificate
				return struct{}{}, delivered
			}))
		defer stop()
		regenttest.Await(t, "a certificate arrives", func() bool { return len(certificates) > 0 })
		if delivered == nil {
			c.awaitRow("the delivery is recorded", `machines WHERE next_delivered_at IS NOT NULL AND name = '`+name+`'`)
		}
		return old, old.With(key, <-certificates)
	}
	retires := func(s regenttest.Simulated) {
		regenttest.Await(t, "the old certificate is refused", func() bool { return !c.admits(leader, s) })
	}

	old, renewed := due("prompt", nil)
	assert.True(t, c.admits(leader, old))
	assert.True(t, c.admits(leader, renewed))
	retires(old)
	assert.True(t, c.admits(leader, renewed))

	unreached, _ := due("unreached", os.ErrPermission)
	old, renewed = due("quiet", nil)
	c.Tamper(`UPDATE machines SET next_delivered_at = next_delivered_at - interval '24 hours'`)
	retires(old)
	assert.True(t, c.admits(leader, renewed))
	assert.True(t, c.admits(leader, unreached), "it never saved the new one")
}

// expire leaves a stopped broker's folder as 31 days would.
func (c fleet) expire(b *rig.Broker, grant link.Grant) {
	t := c.t
	folder, err := broker.Open(b.Dir, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer folder.Close()
	require.NoError(t, folder.Enroll(func(der []byte) (link.Grant, error) {
		request, err := x509.ParseCertificateRequest(der)
		require.NoError(t, err)
		grant.Certificate = c.issuer(grant)(request.PublicKey, time.Now().AddDate(0, 0, -1))
		return grant, nil
	}))
	c.Tamper(`UPDATE machines SET expires_at = expires_at - interval '31 days', renew_at = renew_at - interval '31 days' WHERE name = '` + b.Name + `'`)
}

func TestAnExpiredMachineReturnsWithOneApproval(t *testing.T) {
	c := start(t, regenttest.Options{Mains: 1, Brokers: 1})
	m1, before := c.Brokers[0], c.machine("m1")
	gate := filepath.Join(t.TempDir(), "gate")
	session := c.AwaitSession(c.Launch("sh", "-c", `until [ -e "$0" ]; do sleep 0.1; done; exit 7`, gate).ID, "running")
	m1.Kill()
	c.await("m1", "is offline", func(m machines.Machine) bool { return !m.Online })
	c.expire(m1, c.Simulate("other").Grant)
	require.NoError(t, m1.Start())

	_, stranger := regenttest.NewKey(t)
	_, err := client.Post[link.Return](t.Context(), c.Client, link.ReturnsPath, link.ReturnRequest{Request: stranger})
	assert.Equal(t, 404, status(err), "only a machine's own key may ask")

	item := c.awaitItem()
	assert.Equal(t, machines.ReturnApproval, item.Kind)
	_, err = client.Post[any](t.Context(), c.NewPerson("ann", api.Operator).Client, client.Path("inbox", item.ID, "answer"), map[string]string{"decision": "allow"})
	assert.Equal(t, 404, status(err), "it takes an owner")

	c.MustRegent("inbox", "deny", item.ID)
	regenttest.Await(t, "the broker hears of the denial", func() bool { return logged(t, m1, "denied") })
	assert.False(t, c.machine("m1").Online)
	assert.Empty(t, c.inbox())
	c.MustRegent("machine", "renew", "m1")

	c.MustRegent("inbox", "allow", c.awaitItem().ID)
	c.await("m1", "is back with a new key", func(m machines.Machine) bool { return m.Online && m.KeyID != before.KeyID })
	assert.Equal(t, before.ID, c.machine("m1").ID)
	assert.Zero(t, c.Count(`SELECT count(*) FROM inbox WHERE cleared_at IS NULL`), "the next expiry needs another approval")
	require.NoError(t, os.WriteFile(gate, nil, 0o600))
	assert.EqualValues(t, 7, *c.AwaitSession(session.ID, "exited").ExitCode)
}

package vault_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/authority/postgres/postgrestest"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/vault"
)

// hold makes the writes that match a trigger's clause wait until release.
func hold(t *testing.T, c *regenttest.Cluster, clause string) (await, release func()) {
	t.Helper()
	holder := postgrestest.Connect(t, c.DatabaseURL)
	_, err := holder.Exec(t.Context(), `SELECT pg_advisory_lock(7);
		CREATE OR REPLACE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NEW; END';
		CREATE TRIGGER hold BEFORE `+clause+` EXECUTE FUNCTION hold()`)
	require.NoError(t, err)
	await = func() {
		regenttest.Await(t, "a write waits at "+clause, func() bool {
			return c.Count(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`) > 0
		})
	}
	return await, func() {
		_, err := holder.Exec(t.Context(), `SELECT pg_advisory_unlock(7)`)
		require.NoError(t, err)
		_, err = holder.Exec(t.Context(), `DROP FUNCTION hold CASCADE`)
		require.NoError(t, err)
	}
}

func awaitRotation(t *testing.T, c *regenttest.Cluster, r vault.Rotation, state string) vault.Rotation {
	t.Helper()
	regenttest.Await(t, "the rotation is "+state, func() bool {
		r = regenttest.Get[vault.Rotation](c, client.Path("key-rotations", fmt.Sprint(r.ID)))
		return r.State == state
	})
	return r
}

func wantSealedUnder(t *testing.T, c *regenttest.Cluster, key string, columns ...string) {
	t.Helper()
	for _, column := range columns {
		table, _, _ := strings.Cut(column, ".")
		keys := postgrestest.Value[[]string](t, c.DB, fmt.Sprintf(`SELECT array_agg(DISTINCT encode(substr(%s, 2, 8), 'hex')) FROM %s WHERE %[1]s IS NOT NULL`, column, table))
		require.Equal(t, []string{key}, keys, column)
	}
}

func TestRotationSurvivesALeaderKilledAtEachStep(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 3, Brokers: 1})
	c.MustRegent("project", "create", "web")
	set(t, c, "kept", "still-the-same", "web")
	c.MustRegent("run", "--env", "A=b", "--", "true")
	replayed := regenttest.Request{Method: http.MethodPost, Path: client.Path("projects"), Body: `{"name":"once"}`, Token: c.Token, Key: "k"}
	first := c.Send(c.Leader(), replayed)
	// A table that the vault has never heard of, of several batches.
	tamper(t, c, `CREATE TABLE "Later feature" (n integer, "The seed" bytea, hash bytea);
		INSERT INTO "Later feature" SELECT n, value, sha256(value) FROM secrets, generate_series(1, 1200) n`)
	untouched := postgrestest.Value[[]byte](t, c.DB, `SELECT sha256(value) FROM secrets`)

	for _, step := range []string{
		"", // once requested, while the key is made and spread
		"UPDATE ON key_rotations FOR EACH ROW WHEN (OLD.key IS NULL)",
		`UPDATE ON "Later feature" FOR EACH ROW WHEN (NEW.n = 1)`,
		`UPDATE ON "Later feature" FOR EACH ROW WHEN (NEW.n = 900)`,
		"UPDATE ON key_rotations FOR EACH ROW WHEN (NEW.finished_at IS NOT NULL)",
	} {
		await, release := func() {}, func() {}
		if step != "" {
			await, release = hold(t, c, step)
		}
		r := regenttest.Post[vault.Rotation](c, client.Path("key-rotations"), nil)
		await()
		old := c.Leader()
		old.Kill()
		c.AwaitNewLeader(old)
		release()
		r = awaitRotation(t, c, r, "finished")
		wantSealedUnder(t, c, r.Key, "secrets.value", "sessions.env", "idempotency_keys.reply", `"Later feature"."The seed"`)
		c.Heal()
	}
	require.Equal(t, 1200, c.Count(`SELECT count(*) FROM "Later feature" WHERE hash = $1`, untouched))
	require.Equal(t, first.Body, c.Send(c.Leader(), replayed).Body)
}

func TestRotationLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	set(t, c, "early", "a-first-value")

	// This write sealed under the old key, and commits after the new one is in use.
	await, release := hold(t, c, "INSERT ON secrets FOR EACH ROW")
	late := c.SendLater(c.Leader(), regenttest.Request{Method: http.MethodPost, Path: client.Path("secrets"), Body: `{"name":"late","value":"a-late-value"}`, Token: c.Token})
	await()
	r := awaitRotation(t, c, regenttest.Post[vault.Rotation](c, client.Path("key-rotations"), nil), "resealing")
	mark := c.Count(`SELECT mark FROM authority`)
	regenttest.Await(t, "the leader has gone on writing", func() bool { return c.Count(`SELECT mark FROM authority`) > mark+1 })
	release()
	require.Equal(t, http.StatusCreated, late().Status)
	wantSealedUnder(t, c, awaitRotation(t, c, r, "finished").Key, "secrets.value")

	// A damaged value is named, and holds the rotation up until it is set again.
	tamper(t, c, `UPDATE secrets SET value = set_byte(value, 40, get_byte(value, 40) # 1) WHERE id = 'early'`)
	result := c.Regent("secret", "rotate-key")
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, "re-seal secrets.value: 1 of its values are damaged")
	set(t, c, "early", "a-second-value")
	r.ID++
	wantSealedUnder(t, c, awaitRotation(t, c, r, "finished").Key, "secrets.value")
}

func TestAMainWithTheWrongKeyRefusesToLead(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	set(t, c, "kept", "still-the-same")
	m := c.Leader()
	path := filepath.Join(filepath.Dir(c.CAFile()), "keyring.json")
	right, err := os.ReadFile(path)
	require.NoError(t, err)
	other := base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{7}, 32))
	wrong := regexp.MustCompile(`"master_keys":\[.*?\]`).ReplaceAll(right, []byte(`"master_keys":["`+other+`"]`))
	m.Kill()
	terms := c.Count(`SELECT epoch FROM authority`)

	require.NoError(t, os.WriteFile(path, wrong, 0o600))
	require.NoError(t, m.Start())
	regenttest.Await(t, "it has been elected and has refused", func() bool {
		log, _ := os.ReadFile(m.Log)
		return bytes.Contains(log, []byte("lacks master key"))
	})
	status := c.Status()
	require.Empty(t, status.Leader)
	require.Contains(t, status.Mains[0].Problem, "lacks master key")
	require.Equal(t, terms, c.Count(`SELECT epoch FROM authority`))
	m.Kill()

	// Nor does it make a key when it has none.
	require.NoError(t, os.Remove(path))
	require.NoError(t, m.Start())
	<-m.Exited()
	require.ErrorContains(t, m.Failure(), "keyring.json")
	require.NoFileExists(t, path)

	require.NoError(t, os.WriteFile(path, right, 0o600))
	c.Heal()
	require.Contains(t, c.MustRegent("secret", "rotate-key"), "is in use")
}

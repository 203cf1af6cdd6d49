package webhook_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

type message struct {
	*http.Request
	body   string
	answer chan int
}

func TestADeliveryOutlivesItsLeaderAndThenGivesUp(t *testing.T) {
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	messages := make(chan message, 16)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m := message{r, string(body), make(chan int, 1)}
		messages <- m
		select {
		case status := <-m.answer:
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
		case <-r.Context().Done():
		}
	}))
	defer receiver.Close()
	defer receiver.CloseClientConnections()
	secret := c.MustRegent("webhook", "add", "chat", receiver.URL+"/hush", "--kind", "run")
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	require.NoError(t, err)
	next := func(holding string) (m message) {
		regenttest.Await(t, "a message arrives", func() bool { return len(messages) > 0 })
		m = <-messages
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(m.Header.Get("webhook-id") + "." + m.Header.Get("webhook-timestamp") + "." + m.body))
		assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), m.Header.Get("webhook-signature"))
		sent, _ := strconv.ParseInt(m.Header.Get("webhook-timestamp"), 10, 64)
		assert.WithinDuration(t, time.Now(), time.Unix(sent, 0), regenttest.Patience)
		assert.Equal(t, "/hush", m.URL.Path)
		assert.Contains(t, m.body, holding)
		return m
	}
	awaitDeliveries := func(where string, count int) {
		regenttest.Await(t, where, func() bool { return c.Count(`SELECT count(*) FROM webhook_deliveries WHERE `+where) == count })
	}
	restart := func(sql string) {
		c.Mains[0].Kill()
		c.Tamper(sql)
		c.Heal()
	}

	c.Tamper(`INSERT INTO inbox (id, kind, key, subject, message, detail, approval, person_id)
		VALUES ('other', 'dns.trouble', '', '', '', '', false, ''), ('failed', 'run.failed', '', 'nightly', 'It failed.', 'hush', false, '')`)
	c.MustRegent("inbox", "ack", "other")
	first := next(`"type":"inbox.raised"`)
	assert.Contains(t, first.body, `"message":"It failed."`)
	assert.NotContains(t, first.body, "hush")

	t.Log("the leader dies while it waits for the answer")
	restart(`UPDATE webhook_deliveries SET next_attempt = now()`)
	again := next(first.body)
	assert.Equal(t, first.Header.Get("webhook-id"), again.Header.Get("webhook-id"))
	again.answer <- http.StatusNoContent
	awaitDeliveries(`state = 'delivered' AND attempts = 2`, 1)

	t.Log("a redirect is a failure, and the eighth is the last")
	c.MustRegent("inbox", "ack", "failed")
	held := next(`"type":"inbox.answered"`)
	assert.NotEqual(t, first.Header.Get("webhook-id"), held.Header.Get("webhook-id"))
	restart(`UPDATE webhook_deliveries SET attempts = 7, next_attempt = now() WHERE state = 'pending'`)
	next(held.body).answer <- http.StatusTemporaryRedirect
	awaitDeliveries(`state = 'failed' AND attempts = 8`, 1)
	assert.Contains(t, c.MustRegent("webhook", "deliveries", "chat"), "redirects are not followed")
	assert.Contains(t, c.MustRegent("inbox"), "webhook.failing")

	t.Log("one success clears the alert")
	c.Tamper(`UPDATE inbox SET cleared_at = now() WHERE id = 'failed'`)
	c.MustRegent("webhook", "test", "chat")
	next(`"type":"inbox.cleared"`).answer <- http.StatusOK
	next(`"type":"webhook.test"`).answer <- http.StatusOK
	awaitDeliveries(`state = 'delivered'`, 3)
	assert.NotContains(t, c.MustRegent("inbox"), "webhook.failing")

	assert.NotContains(t, c.MustRegent("webhook", "list", "--json"), "hush")
	assert.Zero(t, c.Count(`SELECT count(*) FROM (SELECT w::text FROM webhooks w UNION SELECT a::text FROM audit a UNION SELECT d::text FROM webhook_deliveries d
		UNION SELECT encode(value, 'escape') FROM credentials UNION SELECT encode(reply, 'escape') FROM idempotency_keys) stored (text)
		WHERE text LIKE '%hush%' OR strpos(text, $1) > 0`, strings.TrimPrefix(secret, "whsec_")))
	c.MustRegent("webhook", "remove", "chat")
	assert.Zero(t, c.Count(`SELECT count(*) FROM credentials`))
}

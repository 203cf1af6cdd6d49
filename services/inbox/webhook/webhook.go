// Package webhook delivers what happens in the inbox to other programs, signed
// as Standard Webhooks describes.
//
// A delivery is committed with the change that it tells of, and each attempt is
// committed before it is made. So a failover loses none and adds no attempts. A
// receiver can get one twice, and knows it by its ID.
//
//	pending -> delivered, by an answer of 2xx
//	pending -> failed, after the last attempt
package webhook

import (
	"context"
	"crypto/rand"
	"embed"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/vault"
)

// Migrations holds the tables of webhooks and their deliveries.
//
//go:embed *.sql
var Migrations embed.FS

// maxWebhooks bounds the rows that each change of the inbox writes.
const maxWebhooks = 20

// Webhook is a receiver.
type Webhook struct {
	Name            api.Name   `json:"name"`
	Origin          string     `json:"origin"` // the rest of the URL is secret
	Kinds           []string   `json:"kinds"`
	CreatedAt       time.Time  `json:"created_at"`
	Pending         int        `json:"pending"`
	LastError       string     `json:"last_error,omitempty"` // of the newest delivery that was tried
	LastDeliveredAt *time.Time `json:"last_delivered_at,omitempty"`
}

// New is a webhook to add.
type New struct {
	Name api.Name `json:"name" validate:"required,name"`
	URL  string   `json:"url" validate:"required,max=2000"`
	// Kinds, such as "run.failed" or "backup", chooses items. Empty is all.
	Kinds []api.Name `json:"kinds,omitempty" validate:"max=50,dive,name"`
}

// Created is a new webhook, and the only sight of its secret.
type Created struct {
	Webhook
	Secret string `json:"secret"`
}

// Delivery is one message to one webhook.
type Delivery struct {
	ID          string     `json:"id"`
	Type        string     `json:"type"`
	State       string     `json:"state" jsonschema:"enum=pending,enum=delivered,enum=failed"`
	Attempts    int        `json:"attempts"`
	LastError   string     `json:"last_error,omitempty"`
	CreatedAt   time.Time  `json:"created_at"`
	NextAttempt *time.Time `json:"next_attempt,omitempty"`
	FinishedAt  *time.Time `json:"finished_at,omitempty"`

	Serial  int64           `json:"-"`
	Webhook api.Name        `json:"-"`
	Data    json.RawMessage `json:"-"`
}

// receiver is what the vault keeps of a webhook.
type receiver struct {
	URL string `json:"url"`
	Key []byte `json:"key"`
}

func vaultName(name api.Name) string { return "webhook/" + string(name) }

type ref struct {
	Name api.Name `param:"name" json:"-"`
}

type history struct {
	api.Page
	Name api.Name `param:"name" json:"-"`
}

// Service serves webhooks and makes their deliveries.
type Service struct {
	DB    *authority.DB
	Vault vault.Credentials
}

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.Write("webhook.add", api.Spec{Pattern: "POST /api/v1/webhooks", Summary: "Send the inbox's items to a URL", Access: api.Owner, Sensitive: true, Status: http.StatusCreated}, s.add),
		api.Read(api.Spec{Pattern: "GET /api/v1/webhooks", Summary: "List webhooks by name", Access: api.Owner}, list),
		api.Write("webhook.remove", api.Spec{Pattern: "DELETE /api/v1/webhooks/{name}", Summary: "Remove a webhook, with its deliveries", Access: api.Owner}, s.remove),
		api.Write("webhook.test", api.Spec{Pattern: "POST /api/v1/webhooks/{name}/test", Summary: "Send a webhook a test message", Access: api.Owner, Status: http.StatusCreated}, test),
		api.Read(api.Spec{Pattern: "GET /api/v1/webhooks/{name}/deliveries", Summary: "List a webhook's deliveries, newest first", Access: api.Owner}, deliveries),
	}
}

func (s *Service) add(ctx context.Context, c *api.Change, in New) (Created, error) {
	target, err := parseURL(in.URL)
	if err != nil {
		return Created{}, api.Invalid("%s", err)
	}
	c.Subject = string(in.Name)
	to := receiver{target.String(), make([]byte, 32)}
	_, _ = rand.Read(to.Key) // it never fails
	secrets, err := json.Marshal(to)
	if err != nil {
		return Created{}, err
	}
	c.Tx.Refuse("webhooks_pkey", api.Conflict("a webhook is named %s already; remove it first", in.Name))
	made, err := authority.One[Webhook](ctx, c.Tx, `INSERT INTO webhooks (name, origin, kinds)
		SELECT $1, $2, coalesce($3::text[], '{}') WHERE (SELECT count(*) FROM webhooks) < $4 RETURNING *`,
		in.Name, target.Scheme+"://"+target.Host, in.Kinds, maxWebhooks)
	if err != nil {
		return Created{}, api.IfMissing(err, api.Conflict("there can be at most %d webhooks; remove one first", maxWebhooks))
	}
	return Created{made, "whsec_" + base64.StdEncoding.EncodeToString(to.Key)}, s.Vault.Put(c.Tx, vaultName(in.Name), secrets)
}

func list(ctx context.Context, c *api.Call, in api.Search) (api.List[Webhook], error) {
	rows, err := authority.All[Webhook](ctx, c.DB, `SELECT *,
			(SELECT count(*) FROM webhook_deliveries WHERE webhook = name AND state = 'pending') AS pending,
			(SELECT finished_at FROM webhook_deliveries WHERE webhook = name AND state = 'delivered' ORDER BY serial DESC LIMIT 1) AS last_delivered_at,
			coalesce((SELECT last_error FROM webhook_deliveries WHERE webhook = name AND (state = 'delivered' OR last_error <> '')
				ORDER BY serial DESC LIMIT 1), '') AS last_error
		FROM webhooks WHERE name > $1 AND strpos(name, $3) > 0 ORDER BY name LIMIT $2`, in.Cursor, in.Fetch(), in.Contains)
	return api.NewList(rows, in.Page, func(w Webhook) string { return string(w.Name) }), err
}

func (s *Service) remove(ctx context.Context, c *api.Change, in ref) (Webhook, error) {
	c.Subject = string(in.Name)
	gone, err := authority.One[Webhook](ctx, c.Tx, `DELETE FROM webhooks WHERE name = $1 RETURNING *`, in.Name)
	s.Vault.Delete(c.Tx, vaultName(in.Name))
	failing.Clear(c.Tx, string(in.Name))
	return gone, api.IfMissing(err, noSuchWebhook(in.Name))
}

func test(ctx context.Context, c *api.Change, in ref) (Delivery, error) {
	c.Subject = string(in.Name)
	d, err := authority.One[Delivery](ctx, c.Tx, `INSERT INTO webhook_deliveries (webhook, type, data)
		SELECT name, 'webhook.test', jsonb_build_object('message', 'This is a test of webhook ' || name || '.') FROM webhooks WHERE name = $1 FOR KEY SHARE RETURNING *`, in.Name)
	return d, api.IfMissing(err, noSuchWebhook(in.Name))
}

func deliveries(ctx context.Context, c *api.Call, in history) (list api.List[Delivery], _ error) {
	before, err := in.Before()
	if err == nil {
		_, err = authority.Value[string](ctx, c.DB, `SELECT name FROM webhooks WHERE name = $1`, in.Name)
	}
	if err != nil {
		return list, api.IfMissing(err, noSuchWebhook(in.Name))
	}
	rows, err := authority.All[Delivery](ctx, c.DB, `SELECT * FROM webhook_deliveries WHERE webhook = $1 AND serial < $2 ORDER BY serial DESC LIMIT $3`, in.Name, before, in.Fetch())
	return api.NewList(rows, in.Page, func(d Delivery) string { return strconv.FormatInt(d.Serial, 10) }), err
}

func noSuchWebhook(name api.Name) *api.Problem {
	return api.NotFound("no webhook is named %.64q; `regent webhook list` shows them", name)
}

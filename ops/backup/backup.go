// Package backup has the leader copy the whole cluster to targets, in a form that
// only the offline kit opens.
//
// A request or the timetable commits a backup's ID. The leader then streams one
// snapshot to the target, reads it back, and only then adds the manifest:
//
//	requested -> running -> good | failed | interrupted
//	                        good -> expired, before its files go
//
// An ID is tried once, so a deposed leader can overwrite nothing of its
// successor's. Only a good backup counts as recent, or lets an older one go.
package backup

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/backup/archive"
	"github.com/regent/regent/ops/backup/target"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/vault"
)

// Migrations holds the tables of the kit, targets, backups and revocations.
//
//go:embed *.sql
var Migrations embed.FS

// The states in which a backup ends.
const (
	Good        = "good"
	Failed      = "failed"
	Interrupted = "interrupted" // by a change of leader
	Expired     = "expired"     // and being pruned
)

// Backup is one attempt at a backup.
type Backup struct {
	ID          archive.ID     `json:"id"`
	Target      target.Address `json:"target"`
	State       string         `json:"state" jsonschema:"enum=requested,enum=running,enum=good,enum=failed,enum=interrupted,enum=expired"`
	Scheduled   bool           `json:"scheduled"`
	Bytes       int64          `json:"bytes"` // stored so far
	Error       string         `json:"error,omitempty"`
	RequestedAt time.Time      `json:"requested_at"`
	TakenAt     *time.Time     `json:"taken_at,omitempty"`
	FinishedAt  *time.Time     `json:"finished_at,omitempty"`

	Generation string `json:"-"`
}

// Service serves backups and, on the leader, takes them.
type Service struct {
	node      *cluster.Node
	db        *authority.DB
	vault     vault.Credentials
	requested authority.Bell
	finished  cluster.Signal
}

// New returns a service that takes no backup until its workers run.
func New(node *cluster.Node, db *authority.DB) *Service {
	return &Service{node: node, db: db, vault: vault.Credentials{Keys: node.Keys()}, requested: authority.NewBell()}
}

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	const created = http.StatusCreated
	return []api.Route{
		api.Read(api.Spec{Pattern: "GET /api/v1/backup-kit", Summary: "Show the public parts of the recovery kit", Access: api.Owner}, s.showKit),
		api.Write("backup.kit", api.Spec{Pattern: "POST /api/v1/backup-kit", Summary: "Encrypt backups to a recovery kit", Access: api.Owner, Sensitive: true, Status: created}, s.setKit),
		api.Read(api.Spec{Pattern: "GET /api/v1/backup-targets", Summary: "List backup targets", Access: api.Owner}, listTargets),
		api.Write("backup.schedule", api.Spec{Pattern: "PUT /api/v1/backup-targets", Summary: "Add a target, or change its timetable", Access: api.Owner, Sensitive: true}, s.schedule),
		api.Write("backup.forget", api.Spec{Pattern: "POST /api/v1/backup-targets/forget", Summary: "Stop using a target", Access: api.Owner, Sensitive: true}, forget),
		api.Write("backup.create", api.Spec{Pattern: "POST /api/v1/backups", Summary: "Ask for a backup", Access: api.Owner, Sensitive: true, Status: created}, s.create),
		api.Read(api.Spec{Pattern: "GET /api/v1/backups", Summary: "List backups, newest first", Access: api.Owner}, list),
		api.Read(api.Spec{Pattern: "GET /api/v1/backups/{id}", Summary: "Show a backup, or wait for its end", Access: api.Owner}, s.show),
	}
}

// Workers returns what the leader runs for backups.
func (s *Service) Workers() []authority.Worker {
	return []authority.Worker{
		{Name: "backups", Every: 2 * time.Second, Wake: s.requested, Pass: s.takeAll},
		{Name: "backup alerts", Every: time.Minute, Pass: s.watchAge},
		{Name: "backup record", Every: recordEvery, Pass: s.keepRecords},
	}
}

func (s *Service) create(ctx context.Context, c *api.Change, in Destination) (Backup, error) {
	t, err := s.use(ctx, c, Timetable{Destination: in})
	if err != nil {
		return Backup{}, err
	}
	b, err := request(ctx, c.Tx, c.Term, t.Address, false)
	c.Subject = string(b.ID)
	return b, err
}

func request(ctx context.Context, tx *authority.Tx, term *authority.Term, to target.Address, scheduled bool) (Backup, error) {
	return authority.One[Backup](ctx, tx, `INSERT INTO backups (id, target, generation, scheduled) VALUES ($1, $2, $3, $4) RETURNING *`,
		archive.NewID(time.Now()), to, term.Authority().Generation.ID, scheduled)
}

func list(ctx context.Context, c *api.Call, page api.Page) (api.List[Backup], error) {
	rows, err := authority.All[Backup](ctx, c.DB, `SELECT * FROM backups WHERE $1 = '' OR id < $1 ORDER BY id DESC LIMIT $2`, page.Cursor, page.Fetch())
	return api.NewList(rows, page, func(b Backup) string { return string(b.ID) }), err
}

type ref struct {
	ID   api.Name `param:"id" json:"-"`
	Wait int      `param:"wait" json:"-" validate:"min=0,max=60"` // seconds
}

// show waits until this main finishes any backup, so on a member for all of the time.
func (s *Service) show(ctx context.Context, c *api.Call, in ref) (Backup, error) {
	const sql = `SELECT * FROM backups WHERE id = $1`
	finished := s.finished.Changed()
	b, err := authority.One[Backup](ctx, c.DB, sql, in.ID)
	if err == nil && b.FinishedAt == nil && in.Wait > 0 {
		select {
		case <-finished:
		case <-time.After(time.Duration(in.Wait) * time.Second):
		case <-ctx.Done():
		}
		b, err = authority.One[Backup](ctx, c.DB, sql, in.ID)
	}
	return b, api.IfMissing(err, api.NotFound("no backup has the ID %.64q; `regent backup list` shows them", in.ID))
}

// vaultName ties a key to its endpoint, so no edit of a row can send it elsewhere.
func vaultName(a target.Address) string { return "backup/" + string(a) }

func (s *Service) open(ctx context.Context, q authority.Querier, a target.Address) (target.Target, error) {
	var credentials target.Credentials
	if a.IsS3() {
		plain, err := s.vault.Get(ctx, q, vaultName(a))
		if err == nil {
			err = json.Unmarshal(plain, &credentials)
		}
		if err != nil && !errors.Is(err, authority.ErrNoRows) {
			return nil, err
		}
	}
	t, err := a.Open(credentials)
	if err != nil {
		return nil, api.Invalid("%s", err)
	}
	return t, nil
}

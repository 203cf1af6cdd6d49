package server

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/dns"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/ops/backup"
	"github.com/regent/regent/ops/loss"
	"github.com/regent/regent/ops/monitor"
	"github.com/regent/regent/ops/restore"
	"github.com/regent/regent/publishing/certificates"
	"github.com/regent/regent/publishing/frontdoor"
	"github.com/regent/regent/publishing/sites"
	"github.com/regent/regent/services/agents"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/audit"
	"github.com/regent/regent/services/identity"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/inbox/webhook"
	"github.com/regent/regent/services/machines"
	"github.com/regent/regent/services/mains"
	"github.com/regent/regent/services/people"
	"github.com/regent/regent/services/people/signin"
	"github.com/regent/regent/services/projects"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/services/sessions"
	"github.com/regent/regent/services/terminals"
	"github.com/regent/regent/services/timeline"
	"github.com/regent/regent/services/vault"
	"github.com/regent/regent/ui"
)

// app is everything that runs on top of the cluster and the database.
type app struct {
	keeper  *authority.Keeper
	workers []authority.Worker
	handler http.Handler
	// loops run on every main, leader or not, until their context ends.
	loops []func(context.Context)
}

// Schema returns the migrations of every feature.
func Schema() (authority.Schema, error) {
	return authority.NewSchema(
		api.Migrations,
		identity.Migrations,
		people.Migrations,
		projects.Migrations,
		machines.Migrations,
		sessions.Migrations,
		inbox.Migrations,
		webhook.Migrations,
		timeline.Migrations,
		vault.Migrations,
		scheduler.Migrations,
		dns.Migrations,
		certificates.Migrations,
		backup.Migrations,
		sites.Migrations,
		agents.Migrations,
	)
}

// features is every service of a main.
type features struct {
	config Config
	node   *cluster.Node
	db     *authority.DB
	keeper *authority.Keeper

	mains       *mains.Service
	people      *people.Service
	revocations *people.Revocations
	refusals    *audit.Refusals
	vault       *vault.Service
	machines    *machines.Service
	sessions    *sessions.Service
	scheduler   *scheduler.Service
	agents      *agents.Service
	webhooks    *webhook.Service
	ledger      *dns.Ledger
	sites       *sites.Service
	backups     *backup.Service
	witness     *loss.Witness
	monitor     *monitor.Service
}

// assemble is the one place where features are wired together.
func assemble(config Config, node *cluster.Node, db *authority.DB) (app, error) {
	schema, err := Schema()
	if err != nil {
		return app{}, err
	}
	f := &features{config: config, node: node, db: db, keeper: authority.NewKeeper(node, db, schema, config.Log)}
	if err := f.build(); err != nil {
		return app{}, err
	}
	handler, err := f.handler()
	return app{f.keeper, f.workers(), handler, []func(context.Context){f.sites.Serve, f.revocations.Run, f.witness.Run, f.machines.Watch}}, err
}

// build makes each service, and hooks it into those that it follows.
func (f *features) build() (err error) {
	config, node, db, keys := f.config, f.node, f.db, f.node.Keys()
	links, credentials := &machines.Links{}, vault.Credentials{Keys: keys}
	providers, err := provider.NewRegistry(config.DNSSimulator)
	if err != nil {
		return err
	}
	if f.machines, err = machines.New(node, db, links, config.Log); err != nil {
		return err
	}
	if f.witness, err = loss.NewWitness(node, db, config.Log); err != nil {
		return err
	}
	f.mains = &mains.Service{Node: node, PrivateDatabase: config.DatabaseURL == "", Database: f.keeper.Database}
	f.people = &people.Service{DB: db, Keys: keys, Dashboard: config.Dashboard}
	f.revocations = &people.Revocations{DB: db}
	f.refusals = audit.NewRefusals(node)
	f.vault = vault.NewService(node, db)
	f.sessions = &sessions.Service{DB: db, Keys: keys, Links: links, Log: config.Log, Since: time.Now()}
	f.scheduler = &scheduler.Service{DB: db, Keys: keys, Links: links, Sessions: f.sessions}
	f.webhooks = &webhook.Service{DB: db, Vault: credentials}
	f.ledger = dns.New(dns.Config{DB: db, Keys: keys, Vault: credentials, Providers: providers, Alert: alertDNS})
	f.sites = newSites(config, node, db, f.ledger, links)
	f.agents = agents.New(f.sessions, f.sites.Publish)
	f.backups = backup.New(node, db)
	f.monitor = &monitor.Service{Node: node, Keeper: f.keeper, DataDir: config.DataDir}

	f.sessions.OnStart = []sessions.Hook{f.scheduler.Follow}
	f.sessions.OnEnd = []sessions.Hook{f.scheduler.Follow}
	f.people.OnRemove = []people.Hook{scheduler.Dismiss}
	f.people.OnNarrow = []people.Hook{identity.Withdraw, scheduler.AwaitPass, f.sessions.Disown} // in this order, no run starts between them
	return nil
}

// handler is all that a request passes: the front door, the pages, and the API.
func (f *features) handler() (http.Handler, error) {
	diagnostic := f.people.Diagnostic(f.keeper.DatabaseError)
	server := &api.Server{
		Keeper: f.keeper, DB: f.db, Keys: f.node.Keys(), Log: f.config.Log,
		Watch: f.revocations.Watch, Refused: f.refusals.Add, Served: f.monitor.Served,
		Guards: map[api.Access]api.Guard{
			api.Viewer:     f.people.Guard,
			api.Operator:   f.people.Guard,
			api.Owner:      f.people.Guard,
			api.Account:    f.people.Guard,
			api.Diagnostic: diagnostic,
			api.Monitor:    f.monitor.Guard(diagnostic),
			api.Host:       f.mains.Host,
			api.Machine:    f.machines.Machine,
		},
	}
	routes, err := server.Handler(f.routes())
	dashboard := &ui.Dashboard{Routes: routes, Leader: frontdoor.Inside(f.node), Watch: f.keeper.Watch, Log: f.config.Log}
	return frontdoor.BelieveMains(f.node.Keys(), frontdoor.Believe(f.config.Proxies, dashboard.Handler())), err
}

func (f *features) routes() []api.Route {
	return slices.Concat(
		f.mains.Routes(),
		f.people.Routes(),
		signin.New(f.people).Routes(),
		projects.Routes(),
		f.vault.Routes(),
		audit.Routes(),
		timeline.Routes(),
		f.monitor.Routes(),
		f.webhooks.Routes(),
		f.ledger.Routes(),
		f.sites.Routes(),
		f.backups.Routes(),
		(&loss.Service{Keeper: f.keeper, Witness: f.witness}).Routes(),
		f.machines.Routes(),
		f.sessions.Routes(),
		(&terminals.Service{Sessions: f.sessions}).Routes(),
		f.scheduler.Routes(),
		f.agents.Routes(),
		inbox.Routes(inbox.Effects{
			sites.Request:           f.sites.Answer,
			machines.ReturnApproval: machines.AnswerReturn,
			sessions.Adoption:       f.sessions.AnswerAdoption,
			sessions.Held:           f.sessions.AnswerHeld,
			scheduler.UnknownRuns:   f.scheduler.AnswerUnknown,
			agents.Permission:       f.agents.AnswerPermission,
			agents.Publication:      f.agents.AnswerPublication,
			restore.PublishingHeld:  restore.AnswerHeld,
		}),
	)
}

// workers begin each term in this order, but for the urgent ones.
func (f *features) workers() []authority.Worker {
	self := f.node.Self()
	return slices.Concat(
		[]authority.Worker{
			api.Pruner(),
			inbox.Pruner(),
			audit.Pruner(f.db, self.Name, f.config.AuditDays),
			signin.Pruner(),
			f.people.Welcomer(self.URL(), func(setup people.Link) { welcome(f.config, f.node, setup) }),
			inbox.Waker(f.db),
			timeline.Recorder(f.node),
			timeline.QuorumWatcher(f.node, f.db),
		},
		f.webhooks.Workers(),
		f.machines.Workers(),
		f.sessions.Workers(),
		[]authority.Worker{f.sessions.Finder(f.scheduler.Settle)},
		f.agents.Workers(),
		f.backups.Workers(),
		restore.Publishers(f.db, f.ledger.Workers()...),
		restore.Publishers(f.db, f.sites.Workers()...),
		[]authority.Worker{f.vault.Rotator(), f.refusals.Recorder(), f.scheduler.Worker()},
	)
}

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

// assemble is the one place where features are wired together: their tables,
// their routes, who guards those, and their workers.
func assemble(config Config, node *cluster.Node, db *authority.DB) (app, error) {
	schema, err := Schema()
	if err != nil {
		return app{}, err
	}
	keeper := authority.NewKeeper(node, db, schema, config.Log)

	links := &machines.Links{}
	mainService := &mains.Service{Node: node, PrivateDatabase: config.DatabaseURL == "", Database: keeper.Database}
	revocations := &people.Revocations{DB: db}
	peopleService := &people.Service{DB: db, Keys: node.Keys(), Dashboard: config.Dashboard}
	machineService, err := machines.New(node, db, links, config.Log)
	if err != nil {
		return app{}, err
	}
	sessionService := &sessions.Service{DB: db, Keys: node.Keys(), Links: links, Log: config.Log, Since: time.Now()}
	scheduleService := &scheduler.Service{DB: db, Keys: node.Keys(), Links: links, Sessions: sessionService}
	sessionService.OnStart = append(sessionService.OnStart, scheduleService.Follow)
	sessionService.OnEnd = append(sessionService.OnEnd, scheduleService.Follow)
	peopleService.OnRemove = append(peopleService.OnRemove, scheduleService.Dismiss)
	peopleService.OnNarrow = append(peopleService.OnNarrow, identity.Withdraw, scheduler.AwaitPass, sessionService.Disown) // in this order, no run starts between them
	vaultService := vault.NewService(node, db)
	backupService := backup.New(node, db)
	webhooks := &webhook.Service{DB: db, Vault: vault.Credentials{Keys: node.Keys()}}
	witness, err := loss.NewWitness(node, db, config.Log)
	if err != nil {
		return app{}, err
	}
	monitorService := &monitor.Service{Node: node, Keeper: keeper, DataDir: config.DataDir}
	refusals := audit.NewRefusals(node)
	providers, err := provider.NewRegistry(config.DNSSimulator)
	if err != nil {
		return app{}, err
	}
	ledger := dns.New(dns.Config{DB: db, Keys: node.Keys(), Vault: vault.Credentials{Keys: node.Keys()}, Providers: providers, Alert: alertDNS})
	siteService := newSites(config, node, db, ledger, links)
	agentService := agents.New(sessionService, siteService.Publish)

	server := &api.Server{Keeper: keeper, DB: db, Keys: node.Keys(), Log: config.Log, Watch: revocations.Watch, Guards: map[api.Access]api.Guard{
		api.Viewer:     peopleService.Guard,
		api.Operator:   peopleService.Guard,
		api.Owner:      peopleService.Guard,
		api.Account:    peopleService.Guard,
		api.Diagnostic: peopleService.Diagnostic(keeper.DatabaseError),
		api.Host:       mainService.Host,
		api.Machine:    machineService.Machine,
	}}
	server.Guards[api.Monitor] = monitorService.Guard(server.Guards[api.Diagnostic])
	server.Refused, server.Served = refusals.Add, monitorService.Served
	handler, err := server.Handler(slices.Concat(
		mainService.Routes(),
		peopleService.Routes(),
		signin.New(peopleService).Routes(),
		projects.Routes(),
		vaultService.Routes(),
		audit.Routes(),
		timeline.Routes(),
		monitorService.Routes(),
		webhooks.Routes(),
		ledger.Routes(),
		siteService.Routes(),
		backupService.Routes(),
		(&loss.Service{Keeper: keeper, Witness: witness}).Routes(),
		machineService.Routes(),
		machineService.RepointRoutes(),
		sessionService.Routes(),
		(&terminals.Service{Sessions: sessionService}).Routes(),
		scheduleService.Routes(),
		agentService.Routes(),
		inbox.Routes(inbox.Effects{
			sites.Request: siteService.Answer, machines.ReturnApproval: machines.AnswerReturn,
			sessions.Adoption:      sessionService.AnswerAdoption,
			sessions.Held:          sessionService.AnswerHeld,
			scheduler.UnknownRuns:  scheduleService.AnswerUnknown,
			agents.Permission:      agentService.AnswerPermission,
			agents.Publication:     agentService.AnswerPublication,
			restore.PublishingHeld: restore.AnswerHeld,
		}),
	))
	dashboard := &ui.Dashboard{Routes: handler, Leader: frontdoor.Inside(node), Watch: keeper.Watch, Log: config.Log}
	handler = frontdoor.BelieveMains(node.Keys(), frontdoor.Believe(config.Proxies, dashboard.Handler()))
	workers := slices.Concat(
		[]authority.Worker{api.Pruner(), inbox.Pruner(), audit.Pruner(db, node.Self().Name, config.AuditDays)},
		[]authority.Worker{signin.Pruner(), peopleService.Welcomer(node.Self().URL(), func(setup people.Link) { welcome(config, node, setup) })},
		[]authority.Worker{inbox.Waker(db), timeline.Recorder(node), timeline.QuorumWatcher(node, db)},
		webhooks.Workers(),
		machineService.Workers(),
		sessionService.Workers(),
		[]authority.Worker{sessionService.Finder(scheduleService.Settle)},
		agentService.Workers(),
		backupService.Workers(),
		restore.Publishers(db, ledger.Workers()...),
		restore.Publishers(db, siteService.Workers()...),
		[]authority.Worker{vaultService.Rotator(), refusals.Recorder()},
		[]authority.Worker{scheduleService.Worker()},
	)
	return app{keeper, workers, handler, []func(context.Context){siteService.Serve, revocations.Run, witness.Run, machineService.Watch}}, err
}

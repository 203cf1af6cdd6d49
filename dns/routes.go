package dns

import (
	"context"
	"errors"
	"net/http"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns/provider"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/services/api"
)

// Routes returns the package's rows of the route table. Reads that call the
// provider spend its budget and show other people's records, so are the owners'.
func (l *Ledger) Routes() []api.Route {
	return []api.Route{
		api.Write("dns.add", api.Spec{Pattern: "POST /api/v1/dns/zones", Summary: "Add a zone with its provider, or replace its credentials", Access: api.Owner, Sensitive: true, Status: http.StatusCreated}, l.addZone),
		api.Read(api.Spec{Pattern: "GET /api/v1/dns/zones", Summary: "List zones by name", Access: api.Viewer}, listZones),
		api.Write("dns.remove", api.Spec{Pattern: "DELETE /api/v1/dns/zones/{zone}", Summary: "Forget a zone that has no records in the ledger", Access: api.Owner, Sensitive: true}, l.removeZone),
		api.Write("dns.check", api.Spec{Pattern: "POST /api/v1/dns/zones/{zone}/check", Summary: "Try a zone's credentials, and scan it now", Access: api.Owner}, l.checkZone),
		api.Read(api.Spec{Pattern: "GET /api/v1/dns/zones/{zone}/plan", Summary: "Compare a zone with the ledger", Access: api.Owner}, l.showPlan),
		api.Read(api.Spec{Pattern: "GET /api/v1/dns/records", Summary: "List the ledger by name", Access: api.Viewer}, l.listRecords),
		api.Read(api.Spec{Pattern: "GET /api/v1/dns/names/{name}", Summary: "Show what the provider has at a name", Access: api.Owner}, l.showName),
		api.Write("dns.set", api.Spec{Pattern: "POST /api/v1/dns/records", Summary: "Want a record to have these values", Access: api.Owner, Status: http.StatusCreated}, l.setRecord),
		api.Write("dns.delete", api.Spec{Pattern: "POST /api/v1/dns/records/delete", Summary: "Want a record deleted", Access: api.Owner}, l.deleteRecord),
		api.Write("dns.adopt", api.Spec{Pattern: "POST /api/v1/dns/records/adopt", Summary: "Take a record with exactly these values into the ledger", Access: api.Owner, Sensitive: true}, l.adoptRecord),
		api.Write("dns.release", api.Spec{Pattern: "POST /api/v1/dns/records/release", Summary: "Drop a record from the ledger, and leave it in the zone", Access: api.Owner}, l.releaseRecord),
	}
}

// NewZone is a request for a zone.
type NewZone struct {
	Name     string            `json:"name" validate:"required"`
	Provider string            `json:"provider" validate:"required"`
	Settings provider.Settings `json:"settings"`
	Replace  bool              `json:"replace,omitempty"`
}

type zoneRef struct {
	Zone string `param:"zone" json:"-"`
}

func (l *Ledger) find(ctx context.Context, in zoneRef) (Zone, error) {
	name, err := record.ParseHost(in.Zone)
	if err != nil {
		return Zone{}, noZone(in.Zone)
	}
	return l.zone(ctx, name)
}

// told lets the caller read a provider's failure. Clients repeat a 502 or 503,
// which would only spend the provider's budget.
func told(err error) error {
	if failure, ok := errors.AsType[*provider.Error](err); ok {
		return api.Errorf(http.StatusFailedDependency, "%s", failure)
	}
	return err
}

func (l *Ledger) addZone(ctx context.Context, c *api.Change, in NewZone) (Zone, error) {
	name, err := record.ParseHost(in.Name)
	if err != nil {
		return Zone{}, api.Invalid("%s", err)
	}
	kind, err := provider.ParseKind(in.Provider)
	if err != nil {
		return Zone{}, api.Invalid("%s", err)
	}
	c.Subject = string(name)
	zone, err := l.AddZone(ctx, c.Tx, name, Account{kind, in.Settings}, in.Replace)
	return zone, told(err)
}

func listZones(ctx context.Context, c *api.Call, in api.Search) (api.List[Zone], error) {
	zones, err := authority.All[Zone](ctx, c.DB, `SELECT * FROM dns_zones WHERE name > $1 AND strpos(name, $3) > 0 ORDER BY name LIMIT $2`, in.Cursor, in.Fetch(), in.Contains)
	for i, zone := range zones {
		if zone.PausedUntil != nil && zone.PausedUntil.Before(now()) {
			zones[i].PausedUntil = nil
		}
	}
	return api.NewList(zones, in.Page, func(z Zone) string { return string(z.Name) }), err
}

func (l *Ledger) removeZone(ctx context.Context, c *api.Change, in zoneRef) (Zone, error) {
	zone, err := l.find(ctx, in)
	if err != nil {
		return zone, err
	}
	c.Subject = string(zone.Name)
	c.Tx.Refuse("dns_records_zone", api.Conflict("the ledger has records in %s; delete or release them first", zone.Name))
	c.Tx.Queue(`DELETE FROM dns_zones WHERE name = $1`, zone.Name)
	l.config.Vault.Delete(c.Tx, vaultName(zone.Name))
	l.config.Alert(c.Tx, zone.subject(), "")
	c.Tx.Wake(func() { l.clients.Delete(zone.Name) })
	return zone, nil
}

func (l *Ledger) checkZone(ctx context.Context, c *api.Change, in zoneRef) (Zone, error) {
	zone, err := l.find(ctx, in)
	if err != nil {
		return zone, err
	}
	c.Subject = string(zone.Name)
	reading, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if _, _, err := l.LookUp(reading, zone.Name); err != nil {
		return zone, told(err)
	}
	l.lookAgain(c.Tx, zone.Name)
	zone.NextScan, zone.PausedUntil, zone.LastError = now(), nil, ""
	return zone, nil
}

func (l *Ledger) showPlan(ctx context.Context, _ *api.Call, in zoneRef) (Plan, error) {
	zone, err := l.find(ctx, in)
	if err != nil {
		return Plan{}, err
	}
	plan, err := l.Plan(ctx, zone.Name)
	return plan, told(err)
}

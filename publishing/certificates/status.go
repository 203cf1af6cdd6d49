package certificates

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/dns/record"
	"github.com/regent/regent/services/api"
)

// unfinished is the error of an order until its outcome is stored.
const unfinished = "it has not finished"

// Status is how a certificate stands.
type Status struct {
	Name      record.Name `json:"name"`
	Names     []string    `json:"names"`
	NotAfter  *time.Time  `json:"not_after,omitempty"`
	RenewAt   *time.Time  `json:"renew_at,omitempty"`
	LastError string      `json:"last_error,omitempty"`
	NextOrder *time.Time  `json:"next_order,omitempty"` // while orders back off

	Chain   []byte `json:"-"`
	alertAt time.Time
}

// Valid reports whether there is a certificate that has not expired.
func (s Status) Valid() bool { return s.NotAfter != nil && time.Now().Before(*s.NotAfter) }

// Statuses returns those of all certificates, by name.
func (s Store) Statuses(ctx context.Context) (map[record.Name]Status, error) {
	rows, err := authority.All[Status](ctx, s.DB, `SELECT name, chain, not_after, replace(last_error, $1, '') AS last_error,
		CASE WHEN attempts > 0 THEN next_order END AS next_order FROM certificates`, unfinished)
	statuses := map[record.Name]Status{}
	for _, status := range rows {
		if block, _ := pem.Decode(status.Chain); block != nil {
			if leaf, err := x509.ParseCertificate(block.Bytes); err == nil { // else it is due
				// Shares of the lifetime suit a certificate of six days as one of ninety.
				life := leaf.NotAfter.Sub(leaf.NotBefore)
				status.Names, status.RenewAt, status.alertAt = leaf.DNSNames, new(leaf.NotAfter.Add(-life/3)), leaf.NotAfter.Add(-life/6)
			}
		}
		statuses[status.Name] = status
	}
	return statuses, err
}

// Route lists certificates.
func (s Store) Route() api.Route {
	return api.Read(api.Spec{Pattern: "GET /api/v1/certificates", Summary: "List certificates by name", Access: api.Viewer},
		func(ctx context.Context, _ *api.Call, page api.Page) (api.List[Status], error) {
			statuses, err := s.Statuses(ctx)
			rows := []Status{}
			for _, name := range slices.Sorted(maps.Keys(statuses)) {
				if string(name) > page.Cursor && len(rows) < page.Fetch() {
					rows = append(rows, statuses[name])
				}
			}
			return api.NewList(rows, page, func(s Status) string { return string(s.Name) }), err
		})
}

// Pair is a chain and its key, as PEM.
type Pair struct {
	Name  record.Name `json:"name"`
	Chain []byte      `json:"chain"`
	Key   []byte      `json:"key"`
}

// Pairs returns every certificate, or an error: never only some.
func (s Store) Pairs(ctx context.Context) ([]Pair, error) {
	pairs, err := authority.All[Pair](ctx, s.DB, `SELECT name, chain, key FROM certificates WHERE chain IS NOT NULL ORDER BY not_after DESC`)
	for i := 0; err == nil && i < len(pairs); i++ {
		pairs[i].Key, err = s.Keys.Open(pairs[i].Key, keyBinding(pairs[i].Name))
	}
	return pairs, err
}

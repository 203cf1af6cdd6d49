package sites

import (
	"context"
	"net/netip"
	"slices"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/publishing/edge"
	"github.com/regent/regent/publishing/frontdoor"
	"github.com/regent/regent/services/api"
)

// Spec is a target as people ask for one.
type Spec struct {
	Machine        api.Name `json:"machine,omitempty" validate:"omitempty,name"`
	Port           int      `json:"port,omitempty" validate:"min=0,max=65535"`
	FrontDoor      bool     `json:"front_door,omitempty"`
	Public         bool     `json:"public,omitempty"`
	Allow          []string `json:"allow,omitempty" validate:"max=256"`
	OwnCertificate bool     `json:"own_certificate,omitempty"`
}

func (spec Spec) resolve(ctx context.Context, q authority.Querier) (Target, error) {
	t := Target{Target: edge.Target{Port: spec.Port, FrontDoor: spec.FrontDoor, Public: spec.Public, Allow: []netip.Prefix{}}, OwnCertificate: spec.OwnCertificate}
	networks, err := frontdoor.ParseProxies(spec.Allow)
	if err != nil {
		return t, api.Invalid("allow: %.200s", err)
	}
	for _, network := range networks {
		if network.Bits() == 0 {
			return t, api.Invalid("allow: %s is everyone; if that is meant, make the site public", network)
		}
		t.Allow = append(t.Allow, network.Masked())
	}
	switch t.Allow = tidy(t.Allow); {
	case t.Public && len(t.Allow) > 0:
		return t, api.Invalid("a public site is open to all, so allow would limit nothing; give one or the other")
	case t.FrontDoor && (spec.Machine != "" || spec.Port != 0):
		return t, api.Invalid("the front door takes no machine or port")
	case t.FrontDoor:
		return t, nil
	case spec.Port == 0:
		return t, api.Invalid("port is required, from 1 to 65535")
	}
	found, err := authority.All[Target](ctx, q, `SELECT id AS machine_id, name AS machine FROM machines WHERE $1 IN ('', name) AND revoked_at IS NULL LIMIT 2`, spec.Machine)
	switch {
	case err != nil:
	case len(found) == 1:
		t.MachineID, t.Machine = found[0].MachineID, found[0].Machine
	case spec.Machine == "":
		err = api.Invalid("machine is required, unless there is only one; `regent machine list` shows them")
	default:
		err = api.Invalid("no machine is named %s; `regent machine list` shows them", spec.Machine)
	}
	return t, err
}

func tidy(networks []netip.Prefix) []netip.Prefix {
	slices.SortFunc(networks, netip.Prefix.Compare)
	return slices.Compact(networks)
}

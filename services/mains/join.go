package mains

import (
	"cmp"
	"context"
	"slices"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/identity"
)

// SharedDatabaseNeeded explains why a main with a private database stays alone.
const SharedDatabaseNeeded = "mains need a shared database: take a backup, move it to one with `regent restore --database-url`, and give each main that joins the same --database-url"

const privateDatabase = "this cluster's one main runs a private PostgreSQL that no other can reach; " + SharedDatabaseNeeded

// Join is a main's request to be admitted.
type Join struct {
	identity.Claim
	Name    api.Name `json:"name,omitempty" validate:"omitempty,name"`
	Address string   `json:"address" validate:"required,max=255"`
	// DatabaseOwner is the cluster that the newcomer's database belongs to.
	DatabaseOwner string           `json:"database_owner" validate:"max=64"`
	Versions      cluster.Versions `json:"versions"`
}

func (s *Service) invite(ctx context.Context, c *api.Change, in identity.Invitee) (identity.Invitation, error) {
	c.Subject = string(in.Name)
	invitation, err := identity.Invite(ctx, c, s.Node, cluster.RoleMain, in.Name)
	if s.PrivateDatabase {
		invitation.Warning = privateDatabase
	}
	return invitation, err
}

func (s *Service) join(ctx context.Context, c *api.Change, in Join) (cluster.Admission, error) {
	request, err := in.Verify()
	if err != nil {
		return cluster.Admission{}, err
	}
	if err := cluster.CheckAddress(in.Address); err != nil {
		return cluster.Admission{}, api.Invalid("address %s", err)
	}
	if err := in.Versions.Check(); err != nil {
		return cluster.Admission{}, api.Conflict("the leader cannot work with the joining main: %s", err)
	}
	m := cluster.Main{ID: cluster.KeyID(request.RawSubjectPublicKeyInfo), Address: in.Address}
	c.Caller.Name, c.Subject = "main "+m.ID, in.Address
	err = c.Term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
		invited, err := in.Redeem(ctx, tx, cluster.RoleMain, m.ID)
		if err != nil {
			return err
		}
		m.Name = string(cmp.Or(invited, in.Name))
		tx.Audit(c.Entry("cluster.join.begin"))
		return s.canJoin(m, in.DatabaseOwner) // a refusal leaves the token unspent
	})
	if err != nil {
		return cluster.Admission{}, err
	}
	admission, err := s.Node.Admit(ctx, request, m.Name, m.Address)
	if admitted, ok := admission.Roster.Find(m.ID); ok {
		c.Subject = admitted.Name
	}
	return admission, err
}

func (s *Service) canJoin(m cluster.Main, databaseOwner string) error {
	roster := s.Node.Roster()
	switch {
	case s.PrivateDatabase:
		return api.Conflict(privateDatabase)
	case databaseOwner != roster.Cluster:
		return api.Conflict("the joining main's database is not this cluster's; %s", SharedDatabaseNeeded)
	case slices.ContainsFunc(s.Node.Status().Mains, func(o cluster.MainStatus) bool { return o.ID != m.ID && o.URL == m.URL() && o.Healthy }):
		return api.Conflict("a running main is known at %s already; give this one an address that the others can reach, with --listen or --advertise", m.Address)
	}
	return roster.CanAdmit(m)
}

package sites

import (
	"context"

	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
)

// Publish makes the site that an agent asked for, as if the caller had. It never
// replaces one.
func (s *Service) Publish(ctx context.Context, c *api.Change, machine api.Name, p link.Publication) error {
	answered := c.Subject
	_, err := s.create(ctx, c, NewSite{Hostname: p.Hostname, Spec: Spec{Machine: machine, Port: int(p.Port), Public: p.Public}})
	c.Tx.Audit(c.Entry("site.publish"))
	c.Subject = answered
	return err
}

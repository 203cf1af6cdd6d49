package agents

import (
	"context"
	"fmt"
	"regexp"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/broker/link"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
	"github.com/regent/regent/services/sessions"
)

// publicationKey holds all that is asked for, so a person approves what they read.
const publicationKey = "%s %s %d %t"

var plainHostname = regexp.MustCompile(`^[a-z0-9.-]+$`)

func askToPublish(tx *authority.Tx, session sessions.Session, p link.Publication) {
	if len(p.Hostname) > 253 || !plainHostname.MatchString(p.Hostname) || p.Port == 0 {
		return
	}
	audience := "as a private site"
	if p.Public {
		audience = "for ANYONE on the internet"
	}
	Publication.Ask(tx, notice(session, fmt.Sprintf(publicationKey, session.ID, p.Hostname, p.Port, p.Public), "",
		"asks to publish that machine's port %d at %s, %s.", p.Port, p.Hostname, audience))
}

// AnswerPublication is the inbox's effect for a Publication. Whoever allows it asks
// for the site themselves, so an operator's goes on to an owner.
func (s *Service) AnswerPublication(ctx context.Context, c *api.Change, item inbox.Item) error {
	Publication.Clear(c.Tx, item.Key)
	session, err := s.controlled(ctx, c, item.Subject)
	if err != nil || item.Decision != inbox.Allow {
		return err
	}
	var p link.Publication
	if _, err := fmt.Sscanf(item.Key, publicationKey, new(string), &p.Hostname, &p.Port, &p.Public); err != nil {
		return err
	}
	return s.publish(ctx, c, session.Machine, p)
}

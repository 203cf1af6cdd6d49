package inbox

import (
	"context"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

// Snooze hides an alert from everyone for up to 30 days. Zero brings it back.
type Snooze struct {
	ID      api.Name `param:"id" json:"-"`
	Seconds int      `json:"seconds" validate:"min=0,max=2592000"`
}

func snooze(ctx context.Context, c *api.Change, in Snooze) (Item, error) {
	item, err := take(ctx, c, in.ID)
	if err != nil {
		return Item{}, err
	} else if item.Approval {
		return Item{}, api.Invalid("this is an approval, and something waits for it; answer it with allow or deny")
	}
	c.Subject = string(item.Kind) + " " + item.Subject
	item, err = authority.One[Item](ctx, c.Tx, `UPDATE inbox SET snoozed_until = now() + make_interval(secs => nullif($2::integer, 0)) WHERE id = $1 RETURNING *`, in.ID, in.Seconds)
	return item.shownTo(c.Caller), err
}

// Waker ends snoozes. That is a write, so that whoever watches the inbox sees it.
func Waker(db *authority.DB) authority.Worker {
	const due = `state = 'snoozed' AND snoozed_until <= now()`
	return authority.Worker{Name: "snoozes", Every: 10 * time.Second, Pass: func(ctx context.Context, term *authority.Term) error {
		if found, err := authority.Value[bool](ctx, db, `SELECT EXISTS (SELECT FROM inbox WHERE `+due+`)`); !found {
			return err
		}
		return term.Exec(ctx, `UPDATE inbox SET snoozed_until = NULL WHERE `+due)
	}}
}

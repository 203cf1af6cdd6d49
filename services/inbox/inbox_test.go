package inbox_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/inbox"
)

func TestMain(m *testing.M) { regenttest.Main(m) }

func TestWhoSeesAndAnswersAnItemAndForHowLong(t *testing.T) {
	t.Parallel()
	c := regenttest.Start(t, regenttest.Options{Mains: 1, Brokers: 1})
	ann, bob, vic := c.NewPerson("ann", api.Operator), c.NewPerson("bob", api.Operator), c.NewPerson("vic", api.Viewer)
	for _, item := range [][2]string{{"anns", ann.ID}, {"bobs", bob.ID}, {"vics", vic.ID}, {"owners", ""}, {"asked", ""}, {"machines", ""}, {"private", ""}} {
		c.Tamper(fmt.Sprintf(`INSERT INTO inbox (id, kind, key, subject, message, approval, person_id) VALUES ('%[1]s', 'test', '%[1]s', '', '', false, '%[2]s')`, item[0], item[1]))
	}
	c.Tamper(fmt.Sprintf(`UPDATE inbox SET private = id = 'private', requester = CASE id WHEN 'asked' THEN '%s' ELSE '' END,
		machine_id = CASE id WHEN 'machines' THEN (SELECT id FROM machines) ELSE '' END`, ann.ID))
	c.Grant(bob, nil, []api.Name{"m1"})
	listed := func(by *client.Client) (ids []string) {
		list, err := client.Get[api.List[inbox.Item]](t.Context(), by, client.Path("inbox")+"?state=all")
		require.NoError(t, err)
		for _, item := range list.Items {
			ids = append(ids, item.ID)
		}
		return ids
	}
	assert.Equal(t, []string{"asked", "anns"}, listed(ann.Client))
	assert.Equal(t, []string{"machines", "bobs"}, listed(bob.Client))
	assert.Equal(t, []string{"machines", "asked", "owners", "vics", "bobs", "anns"}, listed(vic.Client))

	for _, try := range []struct {
		token, id    string
		show, answer int
	}{
		{ann.Token, "bobs", 404, 404},
		{ann.Token, "owners", 404, 404},
		{ann.Token, "asked", 200, 403},
		{bob.Token, "machines", 200, 403},
		{vic.Token, "private", 404, 403},
		{vic.Token, "vics", 200, 403},
		{ann.Token, "anns", 200, 200},
		{c.Token, "anns", 200, 409},
		{c.Token, "bobs", 200, 200},
	} {
		show := regenttest.Request{Path: client.Path("inbox", try.id), Token: try.token}
		answer := regenttest.Request{Method: http.MethodPost, Path: show.Path + "/answer", Token: try.token, Body: `{"decision": "Acknowledge"}`}
		shown := c.Send(c.Leader(), show)
		assert.Equal(t, try.answer == 200, strings.Contains(shown.Body, `"may_answer":true`), try.id)
		assert.Equal(t, []int{try.show, try.answer}, []int{shown.Status, c.Send(c.Leader(), answer).Status}, try.id)
	}

	t.Log("a snoozed alert leaves the list, which is 304 only while it is unchanged")
	list := regenttest.Request{Path: client.Path("inbox"), Token: c.Token}
	list.Header = http.Header{"If-None-Match": {`"other", W/` + c.Send(c.Leader(), list).Header.Get("ETag")}}
	assert.Equal(t, http.StatusNotModified, c.Send(c.Leader(), list).Status)
	c.MustRegent("inbox", "snooze", "owners", "2h")
	c.MustRegent("inbox", "snooze", "private")
	assert.Equal(t, http.StatusOK, c.Send(c.Leader(), list).Status)
	assert.NotContains(t, c.MustRegent("inbox"), "owners")
	c.Tamper(`UPDATE inbox SET snoozed_until = now() WHERE id = 'owners'`)
	c.Tamper(`UPDATE inbox SET approval = true, detail = e'rm -r\n\x1b[2J' WHERE id = 'asked'`)
	assert.Contains(t, c.Regent("inbox", "snooze", "asked").Stderr, "allow or deny")
	assert.Contains(t, c.MustRegent("inbox", "show", "asked"), "rm -r\n\\x1b[2J")

	t.Log("only an item that was cleared long ago is forgotten, however old the others are")
	c.Tamper(`UPDATE inbox SET raised_at = now() - interval '1 year',
		cleared_at = now() - CASE id WHEN 'anns' THEN interval '31 days' WHEN 'vics' THEN interval '29 days' END`)
	c.Mains[0].Kill()
	c.Heal()
	regenttest.Await(t, "a new term prunes the inbox", func() bool { return len(listed(c.Client)) < 7 })
	assert.Equal(t, []string{"private", "machines", "asked", "owners", "vics", "bobs"}, listed(c.Client))
	regenttest.Await(t, "a snooze ends", func() bool { return strings.Contains(c.MustRegent("inbox"), "owners") })
	assert.NotContains(t, c.MustRegent("inbox"), "private")
}

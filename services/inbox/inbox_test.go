package inbox_test

import (
	"fmt"
	"net/http"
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
	c := regenttest.Start(t, regenttest.Options{Mains: 1})
	ann, bob, vic := c.NewPerson("ann", api.Operator), c.NewPerson("bob", api.Operator), c.NewPerson("vic", api.Viewer)
	for _, item := range [][2]string{{"anns", ann.ID}, {"bobs", bob.ID}, {"vics", vic.ID}, {"owners", ""}} {
		c.Tamper(fmt.Sprintf(`INSERT INTO inbox (id, kind, key, subject, message, approval, person_id) VALUES ('%[1]s', 'test', '%[1]s', '', '', false, '%[2]s')`, item[0], item[1]))
	}
	listed := func(by *client.Client) (ids []string) {
		list, err := client.Get[api.List[inbox.Item]](t.Context(), by, client.Path("inbox")+"?state=all")
		require.NoError(t, err)
		for _, item := range list.Items {
			ids = append(ids, item.ID)
		}
		return ids
	}
	assert.Equal(t, []string{"owners", "anns"}, listed(ann.Client))
	assert.Equal(t, []string{"owners", "vics", "bobs", "anns"}, listed(vic.Client))

	for _, try := range []struct {
		token, id    string
		show, answer int
	}{
		{ann.Token, "bobs", 404, 404},
		{ann.Token, "owners", 200, 403},
		{vic.Token, "vics", 200, 403},
		{ann.Token, "anns", 200, 200},
		{c.Token, "anns", 200, 409},
		{c.Token, "bobs", 200, 200},
	} {
		show := regenttest.Request{Path: client.Path("inbox", try.id), Token: try.token}
		answer := regenttest.Request{Method: http.MethodPost, Path: show.Path + "/answer", Token: try.token, Body: `{"decision": "Acknowledge"}`}
		assert.Equal(t, []int{try.show, try.answer}, []int{c.Send(c.Leader(), show).Status, c.Send(c.Leader(), answer).Status}, try.id)
	}

	t.Log("only an item that was cleared long ago is forgotten, however old the others are")
	c.Tamper(`UPDATE inbox SET raised_at = now() - interval '1 year',
		cleared_at = now() - CASE id WHEN 'anns' THEN interval '31 days' WHEN 'vics' THEN interval '29 days' END`)
	c.Mains[0].Kill()
	c.Heal()
	regenttest.Await(t, "a new term prunes the inbox", func() bool { return len(listed(c.Client)) < 4 })
	assert.Equal(t, []string{"owners", "vics", "bobs"}, listed(c.Client))
}

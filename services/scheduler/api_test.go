package scheduler_test

import (
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/services/api"
	"github.com/regent/regent/services/scheduler"
	"github.com/regent/regent/services/scheduler/plan"
)

type object = map[string]any

func request(name, cron string, more object) object {
	body := object{"name": name, "cron": cron, "timezone": "UTC", "session": object{"machine": "m1", "command": []string{"true"}}}
	maps.Copy(body, more)
	return body
}

func TestSavingAndPreviewing(t *testing.T) {
	s := begin(t, 1)
	for cron, want := range map[[2]string]string{
		{"30 2 * * *", "2027-03-14T00:00:00Z"}: `{"times": ["2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"]}`,
		{"30 1 * * *", "2027-11-07T00:00:00Z"}: `{"times": ["2027-11-07T05:30:00Z", "2027-11-08T06:30:00Z"]}`,
		{"@daily", "9999-12-31T12:00:00Z"}:     `{"times": []}`,
	} {
		query := url.Values{"cron": {cron[0]}, "after": {cron[1]}, "timezone": {"America/New_York"}, "count": {"2"}}
		assert.JSONEq(t, want, s.send(s.Token, http.MethodGet, "/preview?"+query.Encode(), nil).Body)
	}

	for reason, body := range map[string]object{
		"empty":       request("bad", "", nil),
		"timezone":    request("bad", "TZ=UTC", nil),
		"never comes": request("bad", "0 0 30 2 *", nil),
		"has passed":  request("bad", "@at 2001-01-01 00:00", nil),
		"IANA":        request("bad", "@daily", object{"timezone": "Local"}),
		"one of":      request("bad", "@daily", object{"missed": "some"}),
		"a route":     request("Preview", "@daily", nil),
		"required":    request("bad", "@daily", object{"session": nil}),
		"no machine":  request("bad", "@daily", object{"session": object{"machine": "m9", "command": []string{"true"}}}),
		"no project":  request("bad", "@daily", object{"session": object{"project": "web", "command": []string{"true"}}}),
		"64 KiB":      request("bad", "@daily", object{"session": object{"command": []string{strings.Repeat("x", 65<<10)}}}),
	} {
		reply := s.send(s.Token, http.MethodPost, "", body)
		assert.Equal(t, http.StatusUnprocessableEntity, reply.Status, reason)
		assert.Contains(t, reply.Body, reason)
	}
	require.Zero(t, s.Count(`SELECT count(*) FROM schedules`))

	assert.Len(t, strings.Split(s.schedule("create", "Yearly", "--cron", "@yearly", "--env", "KEY=canary-7", "--env", "OLD=x", "--", "true"), "\n"), 1+5)
	assert.Equal(t, http.StatusConflict, s.send(s.Token, http.MethodPost, "", request("yearly", "@daily", nil)).Status)
	s.schedule("edit", "yearly", "--at", "2999-01-01 00:00", "--timezone", "asia/tokyo", "--unset-env", "OLD", "--", "sh", "-c", `test "$KEY$OLD" = "canary-$((3+4))"`)
	s.schedule("edit", "yearly", "--overlap", "Allow")
	edited := s.show("yearly")
	assert.Equal(t, "2998-12-31 15:00:00 +0000 UTC", edited.NextRuns[0].String())
	assert.Equal(t, plan.Policy{Missed: "once", Overlap: "allow", BackoffSeconds: 10}, edited.Policy)
	assert.Equal(t, api.Name("m1"), edited.Session.Machine)
	assert.NotContains(t, s.schedule("show", "yearly", "--json"), "canary-7")
	assert.Zero(t, s.Count(`SELECT count(*) FROM schedules s WHERE s::text LIKE '%canary-7%' OR position('canary-7' IN env) > 0`))

	id := s.schedule("run", "yearly")
	run := s.awaitRuns("yearly", 1, plan.Ran)[0]
	assert.True(t, run.ID == id && run.Manual && run.Succeeded() && run.LatenessMS != nil, "%+v", run)
	assert.Contains(t, s.schedule("history", "yearly"), "exit 0")
	assert.Contains(t, s.schedule("list"), "exit 0")
	s.schedule("delete", "yearly")
	assert.Zero(t, s.Count(`SELECT count(*) FROM schedule_runs`))

	assert.Contains(t, s.Regent("schedule", "import", "/etc/cron.d/absent").Stderr, "--user")
	file := filepath.Join(t.TempDir(), "crontab")
	require.NoError(t, os.WriteFile(file, []byte("WHO=you\r\n@reboot up\r\n@yearly echo $WHO; cat%and me\r\n"), 0o600))
	for _, step := range [][]string{{"preview"}, {"created", "--apply"}, {"exists", "--apply"}} {
		result := s.Regent(append([]string{"schedule", "import", file}, step[1:]...)...)
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stderr, "line 2: @reboot")
		assert.Contains(t, result.Stdout, step[0])
		assert.Equal(t, len(step)-1, s.Count(`SELECT count(*) FROM schedules`))
	}
	name := regenttest.Get[api.List[scheduler.Schedule]](s.Cluster, client.Path("schedules")).Items[0].Name
	var output strings.Builder
	require.NoError(t, s.Client.CopyOutput(t.Context(), s.schedule("run", string(name)), true, &output, func(string) {}))
	assert.Equal(t, "you\r\nand me\r\n", output.String())
}

func TestAccess(t *testing.T) {
	s := begin(t, 1)
	first, second, viewer := s.NewPerson("first", api.Operator), s.NewPerson("second", api.Operator), s.NewPerson("viewer", api.Viewer)
	body := request("tick", "@every 1s", object{"overlap": "allow"})
	require.Equal(t, http.StatusForbidden, s.send(first.Token, http.MethodPost, "", body).Status)
	s.Grant(first, []api.Name{}, []api.Name{"m1"})
	s.Grant(second, []api.Name{}, []api.Name{"m1"})
	require.Equal(t, http.StatusCreated, s.send(first.Token, http.MethodPost, "", body).Status)

	assert.Contains(t, s.send(viewer.Token, http.MethodGet, "", nil).Body, "tick")
	assert.NotContains(t, s.send(second.Token, http.MethodGet, "", nil).Body, "tick")
	for _, route := range []string{"GET ", "PATCH ", "DELETE ", "POST /pause", "POST /resume", "POST /rewind", "POST /runs", "GET /runs", "POST /runs/x/cancel"} {
		method, path, _ := strings.Cut(route, " ")
		assert.Contains(t, s.send(second.Token, method, "/tick"+path, nil).Body, "no schedule is named", route)
	}
	s.awaitRuns("tick", 1, plan.Ran)

	s.Grant(first, []api.Name{}, []api.Name{})
	s.awaitState("tick", scheduler.Disabled)
	s.awaitAlerts("tick", "schedule.disabled")
	assert.Equal(t, 1, s.Count(`SELECT count(*) FROM inbox WHERE kind = 'schedule.disabled' AND person_id = $1`, first.ID), "no other operator sees it")
	assert.Equal(t, http.StatusForbidden, s.send(s.Token, http.MethodPost, "/tick/resume", nil).Status)
	s.Grant(first, []api.Name{}, []api.Name{"m1"})
	s.schedule("resume", "tick")
	s.awaitAlerts("tick")

	require.Equal(t, http.StatusCreated, s.send(first.Token, http.MethodPost, "", request("later", never, nil)).Status)
	s.Remove(first)
	assert.Equal(t, scheduler.Disabled, s.show("tick").State)
	assert.Equal(t, scheduler.Disabled, s.show("later").State)
}

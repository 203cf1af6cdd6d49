package bench

import (
	"fmt"
	"strings"
)

// uses says how each thing is done through each interface that has it. A # is a number
// that is new at each trial, and comes again in the later rows. Steps are joined by &&.
var uses = []struct{ name, api, cli, page string }{
	{"cluster: status", "GET /cluster", "cluster status", "/cluster"},
	{"cluster: history", "GET /cluster/history", "cluster history", ""},
	{"cluster: metrics", "GET /metrics", "", ""},
	{"cluster: overview", "GET /session-counts && GET /machine-counts", "", "/"},
	{"cluster: overview as operator", "GET /session-counts && GET /machine-counts", "", "/"},
	{"doctor", "", "doctor", ""},
	{"search: a machine", "GET /machines?contains=m99", "__complete machine show m99", "/jump?q=m99"},
	{"search: a session", "", "__complete session show s", "/jump?q=job-99"},
	{"search: one letter", "", "__complete schedule show c", "/jump?q=c"},

	{"machines: list", "GET /machines", "machine list", "/machines"},
	{"machines: show", "GET /machines/m#", "machine show m#", "/machines/m#"},
	{"machines: invite", `POST /machines/invitations {"name":"new#"}`, "machine invite new#", "/new/machine name=new#"},
	{"machines: label", `PATCH /machines/m# {"labels":{"gpu":"yes"}}`, "machine label m# gpu=yes", "/machines/m#/edit labels=gpu%3Dyes&away=true"},

	{"projects: list", "GET /projects", "project list", "/projects"},
	{"projects: show", "GET /projects/p#", "project show p#", "/projects/p#/repository"},
	{"projects: create", `POST /projects {"name":"new#"}`, "project create new#", "/new/project name=new#"},
	{"projects: set a repository", `PUT /projects/new#/repositories/m1 {"path":"src"}`, "project repo set new# m1 src", "/projects/new#/repository machine=m1&path=src"},

	{"sessions: list", "GET /sessions", "session list", "/sessions"},
	{"sessions: list as operator", "GET /sessions", "session list", "/sessions"},
	{"sessions: running", "GET /sessions?state=running", "session list --state running", "/sessions?state=running"},
	{"sessions: unknown", "GET /sessions?state=unknown", "session list --state unknown", "/sessions?state=unknown"},
	{"sessions: failed on a machine", "GET /sessions?state=failed&machine=m#", "session list --state failed --machine m#", "/sessions?state=failed&machine=m#"},
	{"sessions: of a project", "GET /sessions?project=p1", "session list --project p1", "/sessions?project=p1"},
	{"sessions: show", "GET /sessions/s#", "session show s#", "/sessions/$WAITING"},
	{"sessions: create", `POST /sessions {"machine":"real","command":["true"]}`, "session create --machine real -- true", "/new/session machine=real&command=true"},
	{"sessions: stop", "POST /sessions/s#00/stop", "session stop s#00", "/sessions/s#00/stop "},
	{"sessions: archive", "POST /sessions/s#/archive", "session archive s#", "/sessions/s#/archive "},
	{"sessions: archived", "GET /sessions?archived=true", "session list --archived", "/sessions?archived=true"},
	{"terminals: output", "GET /sessions/$PRINTED/output", "session logs $PRINTED", "/sessions/$PRINTED/output"},
	{"terminals: screen", "GET /sessions/$WAITING/screen", "", "/sessions/$WAITING/text"},
	{"terminals: send", `POST /sessions/$WAITING/input {"text":"hello"}`, "session send $WAITING hello", "/sessions/$WAITING/input text=hello"},

	{"agents: list", "GET /sessions?agent_state=any", "agent list", "/sessions?agent_state=unknown"},
	{"agents: that need you", "GET /sessions?agent_state=needs_you", "", "/sessions?agent_state=needs_you"},
	{"agents: message", `POST /sessions/s9000/messages {"text":"hello"}`, "agent message s9000 hello", "/sessions/s9000/messages message=hello&next=/sessions/s9000/messages"},
	{"agents: messages", "GET /sessions/s9000/messages", "agent messages s9000", "/sessions/s9000/messages"},

	{"schedules: list", "GET /schedules", "schedule list", "/schedules"},
	{"schedules: next", "GET /schedules?order=next&limit=5", "", ""},
	{"schedules: show", "GET /schedules/c1", "schedule show c1", "/schedules/c1"},
	{"schedules: history", "GET /schedules/c1/runs", "schedule history c1", ""},
	{"schedules: create", `POST /schedules {"name":"new#","cron":"@yearly","session":{"machine":"real","command":["true"]}}`,
		"schedule create new# --cron @yearly --machine real -- true", "/new/schedule name=new#&cron=@yearly&machine=real&command=true"},
	{"schedules: edit", `PATCH /schedules/new# {"retries":1}`, "schedule edit new# --retries 1", "/schedules/new#/edit cron=@yearly&machine=real&command=true&retries=1"},
	{"schedules: run", "POST /schedules/new#/runs", "schedule run new#", "/schedules/new#/runs next=/schedules/new#"},
	{"schedules: delete", "DELETE /schedules/c#", "schedule delete c#", "/schedules/c#/delete "},
	{"schedules: import ten", "", "schedule import - --apply --machine real --timezone UTC < " + ten("@yearly echo #-%d", "\n"),
		"/new/crontab machine=real&timezone=UTC&crontab=" + ten("@yearly echo #-%d", "\n")},

	{"secrets: list", "GET /secrets", "secret list", "/secrets"},
	{"secrets: of a project", "GET /secrets?project=p1", "secret list --project p1", "/secrets?project=p1"},
	{"secrets: show", "GET /secrets/k#", "secret show k#", "/secrets/k#"},
	{"secrets: set", `PUT /secrets/new# {"value":"long enough"}`, "secret set new# < long enough", "/new/secret name=new#&value=long+enough"},
	{"secrets: grant", "PUT /secrets/new#/projects/p1", "secret grant new# p1", "/secrets/new#/grant project=p1"},
	{"secrets: delete", "DELETE /secrets/new#", "secret delete new#", "/secrets/new#/delete "},
	{"secrets: import ten", `PUT /secrets {"secrets":[` + ten(`{"name":"K#_%d","value":"long enough"}`, ",") + `]}`,
		"secret import - < " + ten("K#_%d=long-enough", "\n"), "/new/secrets file=" + ten("K#_%d=long-enough", "\n")},

	{"people: list", "GET /people", "person list", "/people"},
	{"people: show", "GET /people/u#", "person show u#", "/people/u#/edit"},
	{"people: invite", `POST /people {"name":"new#"}`, "person invite new#", "/new/person name=new#&role=viewer"},
	{"people: grant", `PATCH /people/u# {"projects":["p1"]}`, "person set u# --projects p1", "/people/u#/edit role=operator&projects=p1"},
	{"people: remove", "DELETE /people/u#", "person remove u#", "/people/u#/remove "},
	{"people: own tokens", "GET /tokens", "token list", "/account"},
	{"people: all tokens", "GET /tokens?everyone=true", "token list --everyone", "/people/tokens"},
	{"people: create a token", `POST /tokens {"name":"new#"}`, "token create new#", "/new/token name=new#"},
	{"people: revoke a token", "DELETE /tokens/new#", "token revoke new#", "/tokens/new#/revoke "},

	{"inbox: list", "GET /inbox", "inbox", "/inbox"},
	{"inbox: list as operator", "GET /inbox", "inbox", "/inbox"},
	{"inbox: of a subject", "GET /inbox?state=all&subject=c#", "", ""},
	{"inbox: show", "GET /inbox/i#", "inbox show i#", "/inbox/i#/snooze"},
	{"inbox: snooze", `POST /inbox/i#/snooze {"seconds":3600}`, "inbox snooze i#", "/inbox/i#/snooze for=1h"},
	{"inbox: acknowledge", `POST /inbox/i#/answer {"decision":"acknowledge"}`, "inbox ack i#", "/inbox/i#/answer decision=acknowledge&next=/inbox"},
	{"webhooks: list", "GET /webhooks", "webhook list", "/webhooks"},
	{"webhooks: deliveries", "GET /webhooks/w2/deliveries", "webhook deliveries w2", "/webhooks/w2"},
	{"webhooks: add and remove", `POST /webhooks {"name":"new","url":"$URL"} && DELETE /webhooks/new`,
		"webhook add new $URL && webhook remove new", "/new/webhook name=new&url=$URL && /webhooks/new/delete "},

	{"audit: list", "GET /audit", "audit list", "/audit"},
	{"audit: filtered", "GET /audit?actor=person1&outcome=refused", "audit list --actor person1 --outcome refused", "/audit?actor=person1&outcome=refused"},
	{"backups: list", "GET /backups", "backup list", "/backups"},
	{"backups: targets", "GET /backup-targets", "backup targets", ""},
	{"machines: revoke", "POST /machines/m#/revoke", "machine revoke m#", "/machines/m#/revoke "},

	{"sites: list", "GET /sites", "site list", "/sites"},
	{"sites: show", "GET /sites/s#.example.test", "site show s#.example.test", "/sites/s#.example.test"},
	{"sites: certificates", "GET /certificates", "site certificates", "/certificates"},
	{"dns: list", "GET /dns/records", "dns list", "/dns"},
	{"dns: a name", "GET /dns/records?name=s#.example.test", "", "/dns?name=s#.example.test"},
	{"dns: plan", "GET /dns/zones/example.test/plan", "dns plan example.test", "/dns/zones/example.test/plan"},
	{"dns: set", `POST /dns/records {"name":"r#.example.test","type":"A","values":["127.0.0.1"]}`, "dns set r#.example.test A 127.0.0.1", "/new/record name=r#.example.test&type=A&values=127.0.0.1"},
	{"dns: delete", `POST /dns/records/delete {"name":"r#.example.test","type":"A"}`, "dns delete r#.example.test A", "/dns/records/delete name=r#.example.test&type=A"},
	{"sites: publish", `POST /sites {"hostname":"new#.example.test","machine":"real","port":$PORT}`,
		"publish new#.example.test --machine real --port $PORT --detach", "/new/site hostname=new#.example.test&machine=real&port=$PORT"},
	{"sites: retarget", `PUT /sites/s#.example.test {"machine":"real","port":$PORT,"allow":["127.0.0.2"]}`,
		"site retarget s#.example.test --allow 127.0.0.2 --detach", "/sites/s#.example.test/edit machine=real&port=$PORT&allow=127.0.0.2"},
	{"sites: unpublish", "DELETE /sites/new#.example.test", "unpublish new#.example.test --detach", "/sites/new#.example.test/unpublish "},
}

func ten(format, between string) string {
	all := make([]string, 10)
	for n := range all {
		all[n] = fmt.Sprintf(format, n)
	}
	return strings.Join(all, between)
}

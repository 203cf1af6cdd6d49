package demo

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/google/renameio/v2"
)

const manifestFile = "demo.json"

// Manifest tells scripts how to reach the demo.
type Manifest struct {
	Mains       []Main `json:"mains"`
	Token       string `json:"token"`
	CAFile      string `json:"ca_file"`
	SiteCAFile  string `json:"site_ca_file"`
	DatabaseURL string `json:"database_url"`
	Dashboard   string `json:"dashboard"`
	SetupURL    string `json:"setup_url,omitempty"` // if the owner had no password when the demo started
	BasePort    int    `json:"base_port"`
}

// Main is one main in a Manifest.
type Main struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	PID  int    `json:"pid"`
	Edge string `json:"edge"`
}

// readManifest returns that of the last run, and puts it aside: its process IDs
// are stale, and its presence says that the demo is ready.
func (d *demo) readManifest() (m Manifest, err error) {
	previous := d.path("previous.json")
	if err := os.Rename(d.path(manifestFile), previous); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	data, err := os.ReadFile(previous)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	} else if err == nil {
		err = json.Unmarshal(data, &m)
	}
	return m, err
}

// publish writes the env file, and then the manifest.
func (d *demo) publish() error {
	r := d.rig
	m := Manifest{Token: r.Token, CAFile: r.CAFile(), SiteCAFile: d.path(siteCAFile), DatabaseURL: r.DatabaseURL, Dashboard: d.dashboard(), SetupURL: d.setupURL, BasePort: d.BasePort}
	var env strings.Builder
	for _, pair := range r.Env() {
		name, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&env, "export %s=%s\n", name, shellescape.Quote(value))
	}
	fmt.Fprintf(&env, "export PATH=%s:\"$PATH\"\n", shellescape.Quote(filepath.Dir(r.Binary)))
	fmt.Fprintf(&env, "export SITE_CA_FILE=%s\n", shellescape.Quote(m.SiteCAFile))
	fmt.Fprintf(&env, killLeader, shellescape.Quote(d.Dir))
	for _, main := range r.Mains {
		m.Mains = append(m.Mains, Main{Name: main.Name, URL: main.URL(), PID: main.PID(), Edge: edgeOf(main.Listen)})
		if err := renameio.WriteFile(main.Dir+".pid", fmt.Appendln(nil, main.PID()), 0o600); err != nil {
			return err
		}
	}
	manifest, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(d.path("env"), []byte(env.String()), 0o600); err != nil {
		return err
	}
	return renameio.WriteFile(d.path(manifestFile), append(manifest, '\n'), 0o600)
}

const killLeader = `kill_leader() {
  set -- "$(regent cluster status --json | sed -n 's/^  "leader": "\(.*\)",$/\1/p')"
  [ -n "$1" ] && kill -KILL "$(cat %s/"$1".pid)" && echo "Killed main $1."
}
`

func (d *demo) greet() {
	fmt.Fprintf(d.Stdout, `
The demo is ready. In another terminal:

  source %s
  regent cluster status
  regent run -- sh -c 'for i in $(seq 20); do echo tick $i; sleep 1; done; exit 7'

While that runs, kill the leader from a third terminal. The ticks go on, and the
exit code arrives:

  source %[1]s
  kill_leader                # kill -KILL on its process, whose ID is in demo.json
  regent cluster status
  regent session list

Publish a server of yours, against a simulated DNS provider and CA. Give curl
--cacert "$SITE_CA_FILE" to visit it:

  regent publish app.example.test --port 3000

Start a coding agent, and answer it in the Inbox.
%[4]s:

  regent run --agent claude --detach "say hello"
  regent inbox

The dashboard, which follows the leader:

  %[2]s

Logs are in %[3]s. Ctrl-C stops everything.

`, shellescape.Quote(d.path("env")), cmp.Or(d.setupURL, d.dashboard()), d.Dir, agentHint())
}

func (d *demo) path(name string) string { return filepath.Join(d.Dir, name) }

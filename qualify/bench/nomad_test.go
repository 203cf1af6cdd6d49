package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

// A server only: a client would ask cloud metadata addresses who it is. Consul
// is off, and its address is a port that the benchmark holds unused.
const nomadConfig = `name = "n%[1]d"
data_dir = %[2]q
bind_addr = "127.0.0.1"
log_level = "ERROR"
disable_update_check = true
advertise {
  http = "127.0.0.1"
  rpc = "127.0.0.1"
  serf = "127.0.0.1"
}
ports {
  http = %[3]d
  rpc = %[4]d
  serf = %[5]d
}
server {
  enabled = true
  bootstrap_expect = 3
  server_join {
    retry_join = [%[6]q]
    retry_interval = "200ms"
  }
}
consul {
  address = %[7]q
  auto_advertise = false
  server_auto_join = false
  client_auto_join = false
}
`

// nomad is three servers on loopback, without TLS or ACLs.
type nomad struct {
	b      *testing.B
	leader string
	nodes  []*rig.Process
	http   *http.Client
}

func startNomad(b *testing.B) *nomad {
	binary := os.Getenv("NOMAD")
	require.NotEmpty(b, binary, "run this through `make bench`, which installs Nomad")
	dir, port := b.TempDir(), regenttest.Ports(b)
	n := &nomad{b: b, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: creators}}}
	byRPC := map[string]string{}
	for i := range 3 {
		own, first := filepath.Join(dir, strconv.Itoa(i)), port+3*i
		config := fmt.Sprintf(nomadConfig, i, own, first, first+1, first+2, regenttest.Loopback(port+2), regenttest.Loopback(port+9))
		require.NoError(b, os.WriteFile(own+".hcl", []byte(config), 0o600))
		p := &rig.Process{Name: "nomad", Log: own + ".log", Argv: []string{binary, "agent", "-config", own + ".hcl"}}
		require.NoError(b, p.Start())
		b.Cleanup(p.Kill)
		n.nodes = append(n.nodes, p)
		byRPC[regenttest.Loopback(first+1)] = "http://" + regenttest.Loopback(first)
	}
	regenttest.Await(b, "Nomad has a leader", func() bool {
		body, _ := n.call(http.MethodGet, "http://"+regenttest.Loopback(port)+"/v1/status/leader", nil)
		n.leader = byRPC[strings.Trim(string(body), "\"\n")]
		return n.leader != ""
	})
	return n
}

func (n *nomad) call(method, url string, body []byte) ([]byte, error) {
	request, _ := http.NewRequestWithContext(n.b.Context(), method, url, bytes.NewReader(body))
	reply, err := n.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(reply.Body); reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", reply.Status, body)
	}
	return body, err
}

func (n *nomad) putVariable(key string) *http.Request {
	request, _ := http.NewRequest(http.MethodPut, n.leader+"/v1/var/"+key, strings.NewReader(`{"Items": {"k": "x"}}`))
	return request
}

func (n *nomad) create(name string, at time.Time) error {
	spec := "* * * * * * *"
	if !at.IsZero() {
		spec = at.UTC().Format("5 4 15 2 1 * 2006")
	}
	_, err := n.call(http.MethodPost, n.leader+"/v1/jobs", fmt.Appendf(nil, `{"Job": {"ID": %q, "Type": "batch",
		"Periodic": {"Enabled": true, "SpecType": "cron", "Specs": [%q]},
		"TaskGroups": [{"Name": "g", "Tasks": [{"Name": "t", "Driver": "raw_exec", "Config": {"command": "true"}}]}]}}`, name, spec))
	return err
}

// watch takes the moment at which the leader's event stream tells of each child job.
func (n *nomad) watch(first time.Time, slots, each int) (late series) {
	request, _ := http.NewRequestWithContext(n.b.Context(), http.MethodGet, n.leader+"/v1/event/stream?topic=Job", nil)
	reply, err := (&http.Client{Timeout: 5 * time.Minute, Transport: n.http.Transport}).Do(request)
	require.NoError(n.b, err)
	defer reply.Body.Close()
	seen := map[string]bool{}
	for stream := json.NewDecoder(reply.Body); len(late) < slots*each; {
		var batch struct{ Events []struct{ Key string } }
		require.NoError(n.b, stream.Decode(&batch))
		for _, event := range batch.Events {
			_, suffix, _ := strings.Cut(event.Key, "/periodic-")
			if slot, err := strconv.ParseInt(suffix, 10, 64); err == nil && slot >= first.Unix() && !seen[event.Key] {
				seen[event.Key], late = true, append(late, time.Since(time.Unix(slot, 0)))
			}
		}
	}
	return late
}

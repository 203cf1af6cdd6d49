package bench

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

// startEtcd runs three members on loopback, without TLS or authentication.
func startEtcd(b *testing.B, relayed bool, flags ...string) *subject {
	return startPlacedEtcd(b, func(*rig.Process) string { return "127.0.0.1" }, relayed, flags...)
}

func startPlacedEtcd(b *testing.B, place func(*rig.Process) (host string), relayed bool, flags ...string) *subject {
	binary := os.Getenv("ETCD")
	require.NotEmpty(b, binary, "run this through `make bench`, which builds etcd")
	dir, port := b.TempDir(), regenttest.Ports(b)
	s := &subject{b: b, network: rig.NewNetwork(), http: probeClient(nil)}
	b.Cleanup(s.network.Close)

	var peers []string
	for i := range 3 {
		name := fmt.Sprint("e", i)
		p := &rig.Process{Name: name, Log: filepath.Join(dir, name+".log")}
		host := place(p) + ":"
		clients, listen, advertise := fmt.Sprint(host, port+3*i), fmt.Sprint(host, port+3*i+1), fmt.Sprint(host, port+3*i+1)
		if relayed {
			advertise = regenttest.Loopback(port + 3*i + 2)
			_, err := s.network.Relay(advertise, listen, p)
			require.NoError(b, err)
		}
		p.Argv = slices.Concat(p.Argv, []string{
			binary, "--name", name, "--data-dir", filepath.Join(dir, name), "--log-level", "error",
			"--listen-client-urls", "http://" + clients, "--advertise-client-urls", "http://" + clients,
			"--listen-peer-urls", "http://" + listen, "--initial-advertise-peer-urls", "http://" + advertise,
		}, flags)
		peers = append(peers, name+"=http://"+advertise)
		s.nodes, s.urls = append(s.nodes, p), append(s.urls, "http://"+clients)
		b.Cleanup(p.Kill)
	}
	for _, p := range s.nodes {
		p.Argv = append(p.Argv, "--initial-cluster", strings.Join(peers, ","))
	}
	s.write = func(url, key string) *http.Request {
		body := fmt.Sprintf(`{"key": %q, "value": "eA=="}`, base64.StdEncoding.EncodeToString([]byte(key)))
		request, _ := http.NewRequest(http.MethodPost, url+"/v3/kv/put", strings.NewReader(body))
		return request
	}
	s.settle = func() (leader int) {
		for _, p := range s.nodes {
			if !p.Running() {
				require.NoError(b, p.Start())
			}
		}
		regenttest.Await(b, "etcd's members agree on a leader", func() bool {
			agreed := map[string]bool{}
			for i, url := range s.urls {
				self, led := etcdStatus(s.http, url)
				if agreed[led] = true; self == led {
					leader = i
				}
			}
			return len(agreed) == 1 && !agreed[""] && s.everyNodeWrites()
		})
		return leader
	}
	return s
}

func etcdStatus(client *http.Client, url string) (self, leader string) {
	reply, err := client.Post(url+"/v3/maintenance/status", "application/json", strings.NewReader("{}"))
	if err != nil {
		return "", ""
	}
	defer reply.Body.Close()
	var status struct {
		Leader string
		Header struct {
			MemberID string `json:"member_id"`
		}
	}
	_ = json.NewDecoder(reply.Body).Decode(&status)
	return status.Header.MemberID, status.Leader
}

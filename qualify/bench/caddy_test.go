package bench

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regent/regent/ops/regenttest"
	"github.com/regent/regent/qualify/rig"
)

type object = map[string]any

// startCaddy serves each hostname at address, from upstream.
func startCaddy(b *testing.B, address, upstream string, hostnames []string) {
	require.NotEmpty(b, os.Getenv("CADDY"), "run `make bench`, which installs Caddy")
	// Any certificate will do, since no handshake is timed.
	borrowed := httptest.NewTLSServer(nil)
	borrowed.Close()
	key, err := x509.MarshalPKCS8PrivateKey(borrowed.TLS.Certificates[0].PrivateKey)
	require.NoError(b, err)
	var routes []object
	for _, hostname := range hostnames {
		routes = append(routes, object{"terminal": true, "match": []object{{"host": []string{hostname}}}, "handle": []object{{
			"handler": "reverse_proxy", "upstreams": []object{{"dial": upstream}},
			// Its default of 32 would have it dial again and again under this load.
			"transport": object{"protocol": "http", "keep_alive": object{"max_idle_conns_per_host": 256}},
		}}})
	}
	config, err := json.Marshal(object{
		"admin": object{"disabled": true, "config": object{"persist": false}},
		"apps": object{
			"tls": object{"disable_ocsp_stapling": true, "certificates": object{"load_pem": []object{{
				"certificate": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: borrowed.Certificate().Raw})),
				"key":         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
			}}}},
			"http": object{"servers": object{"edge": object{
				"listen": []string{address}, "protocols": []string{"h1", "h2"}, "routes": routes,
				"automatic_https": object{"disable": true}, "tls_connection_policies": []object{{"fallback_sni": borrowed.Certificate().DNSNames[0]}},
			}}},
		},
	})
	require.NoError(b, err)
	dir := b.TempDir()
	file := filepath.Join(dir, "caddy.json")
	require.NoError(b, os.WriteFile(file, config, 0o600))
	listening(b, address, &rig.Process{Name: "caddy", Argv: []string{os.Getenv("CADDY"), "run", "--config", file}, Env: []string{"HOME=" + dir, "XDG_DATA_HOME=" + dir, "XDG_CONFIG_HOME=" + dir}})
}

// startTunnel has `ssh -R` carry connections from address to upstream.
func startTunnel(b *testing.B, address, upstream string) {
	// AES-GCM is its fastest cipher here, and the one that TLS chooses.
	ssh := startSSHD(b)("-N", "-c", "aes128-gcm@openssh.com", "-o", "ExitOnForwardFailure=yes", "-R", fmt.Sprint(address, ":", upstream))
	listening(b, address, &rig.Process{Name: "ssh", Argv: ssh})
}

func listening(b *testing.B, address string, p *rig.Process) {
	p.Log = filepath.Join(b.TempDir(), p.Name+".log")
	require.NoError(b, p.Start())
	b.Cleanup(p.Kill)
	regenttest.Await(b, p.Name+" listens", func() bool {
		require.NoError(b, p.Failure())
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

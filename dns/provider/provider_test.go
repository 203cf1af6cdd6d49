package provider

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/regent/regent/dns/record"
)

const secret = "c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0"

var (
	settings = map[Kind]Settings{
		Cloudflare: {"api_token": secret},
		Route53:    {"hosted_zone_id": "Z1", "access_key_id": "EXPLICIT0123456789", "secret_access_key": secret},
		RFC2136:    {"server": "127.0.0.1:1", "key_name": "regent", "algorithm": "hmac-sha256", "key_secret": secret},
	}
	address = record.Change{Name: "app.example.test", Type: record.A, TTL: 60, To: []string{"192.0.2.1"}}
	text    = record.Change{Name: "_acme-challenge.example.test", Type: record.TXT, TTL: 60, To: []string{"challenge"}}
)

// open returns a client whose provider has an empty zone, and leaves the rest to handle.
func open(t *testing.T, kind Kind, handle http.HandlerFunc) (*Client, *Registry) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/zones"):
			_, _ = io.WriteString(w, `{"success": true, "result": [{"id": "1", "name": "example.test"}]}`)
		case r.Method == http.MethodGet && kind == Route53:
			_, _ = io.WriteString(w, `<ListResourceRecordSetsResponse><MaxItems>300</MaxItems></ListResourceRecordSetsResponse>`)
		default:
			handle(w, r)
		}
	}))
	t.Cleanup(server.Close)
	registry, err := NewRegistry(server.URL)
	require.NoError(t, err)
	client, err := registry.Open(kind, "example.test", settings[kind])
	require.NoError(t, err)
	return client, registry
}

func TestSettingsAreTakenAsPastedAndNeverQuoted(t *testing.T) {
	for kind, clean := range settings {
		pasted := Settings{}
		for name, value := range clean {
			pasted[name] = "\uFEFF " + value + "\r\n\r\n"
		}
		parsed, err := kind.Parse(pasted)
		require.NoError(t, err)
		assert.Equal(t, clean, parsed)
		assert.NotContains(t, kind.Public(parsed), kind.Fields()[len(clean)-1].Name)

		for _, name := range []string{"endpoint", kind.Fields()[0].Name, kind.Fields()[len(clean)-1].Name} {
			wrong := maps.Clone(clean)
			wrong[name] = secret + "\n" + secret
			_, err := kind.Parse(wrong)
			require.Error(t, err)
			assert.NotContains(t, err.Error(), secret)
		}
		_, err = kind.Parse(nil)
		assert.Error(t, err)
	}
}

func TestASimulatorMustBeOnLoopback(t *testing.T) {
	for _, url := range []string{"http://192.0.2.1:80", "http://localhost:80", "http://127.0.0.1:80@example.test", "http://127.0.0.1.example.test:80", "http://0.0.0.0:80"} {
		_, err := NewRegistry(url)
		assert.ErrorContains(t, err, "loopback", url)
	}
}

func TestBudgetsStayWithinTheDocumentedLimits(t *testing.T) {
	registry, err := NewRegistry("")
	require.NoError(t, err)
	for kind, limit := range map[Kind]struct {
		calls  int
		window time.Duration
	}{Cloudflare: {1200, 5 * time.Minute}, Route53: {5, time.Second}} {
		start, calls := time.Now(), 0
		for registry.budgets[kind].ReserveN(start, 1).DelayFrom(start) <= limit.window && calls <= limit.calls {
			calls++
		}
		assert.LessOrEqual(t, calls, limit.calls, kind)
	}
}

func TestEveryRequestSpendsTheBudget(t *testing.T) {
	for _, c := range []struct {
		kind     Kind
		change   record.Change
		requests int
	}{{Cloudflare, address, 2}, {Route53, address, 1}, {Route53, text, 4}} {
		client, registry := open(t, c.kind, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
		*registry.budgets[c.kind] = *rate.NewLimiter(rate.Every(time.Hour), c.requests)
		assert.Equal(t, &Error{Category: Denied}, client.Apply(t.Context(), c.change))
		assert.Equal(t, &Error{Category: Throttled}, client.Apply(t.Context(), c.change))
	}
}

func TestAWriteIsSentOnceAndItsFailureHoldsNoSecret(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   Error
	}{
		{http.StatusForbidden, secret, Error{Category: Denied}},
		{http.StatusBadGateway, "<html>" + secret, Error{Category: Unavailable, Uncertain: true}},
		{http.StatusTemporaryRedirect, "", Error{Category: BadReply, Uncertain: true}},
		{http.StatusOK, secret, Error{Category: BadReply, Uncertain: true}},
	} {
		for _, via := range []struct {
			kind   Kind
			change record.Change
		}{{Cloudflare, address}, {Route53, address}, {Route53, text}} {
			var writes atomic.Int64
			client, _ := open(t, via.kind, func(w http.ResponseWriter, _ *http.Request) {
				writes.Add(1)
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			})
			assert.Equal(t, &c.want, client.Apply(t.Context(), via.change), "%s %s %d", via.kind, via.change.Type, c.status)
			assert.EqualValues(t, 1, writes.Load())
		}
	}
}

func TestRepliesAreBounded(t *testing.T) {
	for _, kind := range []Kind{Cloudflare, Route53} {
		client, _ := open(t, kind, func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<16))
			}
		})
		assert.Equal(t, &Error{Category: BadReply, Uncertain: true}, client.Apply(t.Context(), address))
	}
}

func TestASilentProviderIsLeft(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client, _ := open(t, Cloudflare, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	_, err := client.List(ctx)
	assert.Equal(t, &Error{Category: Unavailable}, err)
}

func TestAmbientAWSConfigurationIsIgnored(t *testing.T) {
	decoy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Error("an ambient endpoint got", r.URL) }))
	defer decoy.Close()
	config := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(config, []byte("[default]\ndefaults_mode = broken\n"), 0o600))
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_SERVICE_ENDPOINT": decoy.URL, "AWS_ENDPOINT_URL": decoy.URL, "AWS_ENDPOINT_URL_ROUTE_53": decoy.URL, "AWS_EC2_METADATA_DISABLED": "false",
		"AWS_DEFAULTS_MODE": "auto", "AWS_PROFILE": "missing", "AWS_CONFIG_FILE": config, "AWS_ACCESS_KEY_ID": "AMBIENT", "AWS_SECRET_ACCESS_KEY": "ambient",
	} {
		t.Setenv(name, value)
	}
	client, _ := open(t, Route53, func(w http.ResponseWriter, r *http.Request) {
		assert.Contains(t, r.Header.Get("Authorization"), "Credential=EXPLICIT")
		w.WriteHeader(http.StatusForbidden)
	})
	assert.Equal(t, &Error{Category: Denied}, client.Apply(t.Context(), text))
}

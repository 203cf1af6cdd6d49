package provider

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/time/rate"

	"github.com/regent/regent/dns/record"
)

// Kind names a provider.
type Kind string

// The providers.
const (
	Cloudflare Kind = "cloudflare"
	Route53    Kind = "route53"
	RFC2136    Kind = "rfc2136"
)

// Kinds is all of them.
var Kinds = []Kind{Cloudflare, Route53, RFC2136}

// Field is one of a provider's settings.
type Field struct {
	Name    string
	Secret  bool // each provider has one, which comes last
	Default string
	Form    string // in words
	pattern string
	private bool // no secret, yet part of the credentials
}

// Settings is the values of a provider's fields, secret ones included.
type Settings map[string]string

var schemas = map[Kind][]Field{
	Cloudflare: {
		{Name: "api_token", Secret: true, Form: "an API token of 20 to 200 letters, digits, dashes or underscores", pattern: `[\w-]{20,200}`},
	},
	Route53: {
		{Name: "hosted_zone_id", Form: "the hosted zone's ID, like Z0123456789ABCDEFGHIJ", pattern: `Z[A-Z0-9]{1,31}`},
		{Name: "access_key_id", private: true, Form: "16 to 128 capitals and digits", pattern: `[A-Z0-9]{16,128}`},
		{Name: "secret_access_key", Secret: true, Form: "20 to 200 characters of base64", pattern: `[A-Za-z0-9/+=]{20,200}`},
	},
	RFC2136: {
		{Name: "server", Form: "the primary server's HOST:PORT", pattern: `([A-Za-z0-9.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\]):[0-9]{1,5}`},
		{Name: "key_name", Form: "the TSIG key's name", pattern: `[\w-]{1,63}(\.[\w-]{1,63}){0,8}\.?`},
		{Name: "algorithm", Default: "hmac-sha256", Form: "hmac-sha256, hmac-sha384 or hmac-sha512", pattern: `(?i)hmac-sha(256|384|512)\.?`},
		{Name: "key_secret", Secret: true, Form: "the TSIG key in base64, of at least 16 bytes", pattern: `([A-Za-z0-9+/]{4}){5,170}([A-Za-z0-9+/]{4}|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)`},
	},
}

// ParseKind reads a provider's name as it was typed.
func ParseKind(text string) (Kind, error) {
	kind := Kind(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(Kinds, kind) {
		return "", fmt.Errorf("the provider must be cloudflare, route53 or rfc2136, not %.20q", text)
	}
	return kind, nil
}

// Fields returns the provider's schema.
func (k Kind) Fields() []Field { return schemas[k] }

// Parse checks a value as it was typed or pasted. Its error never quotes it.
func (f Field) Parse(text string) (string, error) {
	value := cmp.Or(strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")), f.Default)
	if !regexp.MustCompile(`^(` + f.pattern + `)$`).MatchString(value) {
		return "", fmt.Errorf("%s must be %s", f.Name, f.Form)
	}
	return value, nil
}

// Parse checks settings against the schema, and returns them tidied.
func (k Kind) Parse(given Settings) (Settings, error) {
	settings, names := Settings{}, []string{}
	for _, field := range k.Fields() {
		value, err := field.Parse(given[field.Name])
		if err != nil {
			return nil, err
		}
		settings[field.Name], names = value, append(names, field.Name)
	}
	for name := range given {
		if settings[name] == "" {
			return nil, fmt.Errorf("%s has only the settings %s", k, strings.Join(names, ", "))
		}
	}
	return settings, nil
}

// Public returns the settings that are no part of the credentials.
func (k Kind) Public(settings Settings) Settings {
	public := Settings{}
	for _, field := range k.Fields() {
		if !field.Secret && !field.private {
			public[field.Name] = settings[field.Name]
		}
	}
	return public
}

// Registry opens clients. Those of one kind share a budget of requests, since
// limits are per account and credentials do not say whose they are.
type Registry struct {
	simulator *url.URL
	budgets   map[Kind]*rate.Limiter
}

// NewRegistry returns a registry for the real providers or, given the URL of a
// simulator on loopback, one that sends all their HTTP requests there.
func NewRegistry(simulator string) (*Registry, error) {
	r := &Registry{budgets: map[Kind]*rate.Limiter{
		Cloudflare: rate.NewLimiter(2, 400), // at most 1,000 of the 1,200 in any five minutes
		Route53:    rate.NewLimiter(4, 1),   // at most the 5 in any second
	}}
	if simulator == "" {
		return r, nil
	}
	address, err := netip.ParseAddrPort(strings.TrimSuffix(strings.TrimPrefix(simulator, "http://"), "/"))
	if err != nil || !address.Addr().IsLoopback() {
		return nil, fmt.Errorf("a DNS simulator must be at a loopback address, like http://127.0.0.1:7420, not %.80q", simulator)
	}
	r.simulator = &url.URL{Scheme: "http", Host: address.String()}
	for _, budget := range r.budgets {
		budget.SetLimit(rate.Inf) // there is no account to spare
	}
	return r, nil
}

// Open returns a client, without calling the provider.
func (r *Registry) Open(kind Kind, zone record.Name, settings Settings) (*Client, error) {
	settings, err := kind.Parse(settings)
	if err != nil {
		return nil, err
	}
	client, gate := &Client{zone: zone}, gate{budget: r.budgets[kind], simulator: r.simulator}
	switch kind {
	case Cloudflare:
		client.adapter = newCloudflare(settings, gate)
	case Route53:
		client.adapter, err = newRoute53(settings, gate)
	case RFC2136:
		client.adapter = newRFC2136(settings)
	default:
		_, err = ParseKind(string(kind))
	}
	return client, err
}

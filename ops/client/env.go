package client

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/regent/regent/broker/agent/hook"
	"github.com/regent/regent/services/api"
)

// FromEnv reads REGENT_URL, REGENT_TOKEN and REGENT_CA_FILE, and takes what they
// leave out from the saved login.
func FromEnv() (*Client, error) {
	if InsideAgent() {
		return nil, errors.New("an agent has no token, and does not use its person's login; it can only ask for a site, with `regent publish`")
	}
	login, err := Resolve(os.Getenv("REGENT_URL"), os.Getenv("REGENT_CA_FILE"))
	if err != nil {
		return nil, err
	}
	if token := strings.TrimSpace(os.Getenv("REGENT_TOKEN")); token != "" {
		login.Token = token
	}
	if strings.ContainsFunc(login.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("REGENT_TOKEN holds more than a token; copy it again")
	}
	return login.Client(), nil
}

// InsideAgent is true for a command that an agent runs, and that was given no token.
// With the saved login, it could answer its own requests.
func InsideAgent() bool {
	return os.Getenv(hook.Variable) != "" && strings.TrimSpace(os.Getenv("REGENT_TOKEN")) == ""
}

// Resolve says how to reach the mains in a list of URLs. The saved login fills
// in what is left empty, but only if it knows every one of them: its token must
// never go to another cluster.
func Resolve(urls, caFile string) (Login, error) {
	mains, err := parseURLs(urls)
	if err != nil {
		return Login{}, err
	}
	login, err := SavedLogin()
	switch {
	case slices.ContainsFunc(mains, func(main string) bool { return !slices.Contains(login.Mains, main) }):
		login = Login{Mains: mains}
	case len(mains) > 0:
		login.Mains = mains
	case errors.Is(err, ErrNoLogin):
		return Login{}, errors.New("REGENT_URL is not set; run `regent login URL`, give the mains' URLs separated by commas, or source the demo's env file")
	case err != nil:
		return Login{}, err
	}
	if caFile = strings.TrimSpace(caFile); caFile != "" {
		if login.CA, err = readCA(caFile); err != nil {
			return Login{}, fmt.Errorf("REGENT_CA_FILE: %w", err)
		}
	}
	return login, nil
}

// Trust returns TLS settings that trust only the CA in a PEM file.
func Trust(path string) (*tls.Config, error) {
	ca, err := readCA(path)
	return trust(ca), err
}

func readCA(path string) (string, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	pem = bytes.TrimPrefix(pem, []byte("\uFEFF"))
	if !x509.NewCertPool().AppendCertsFromPEM(pem) {
		return "", fmt.Errorf("%s holds no PEM certificate; use ca.pem from a main's data folder", path)
	}
	return string(pem), nil
}

func trust(ca string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca))
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
}

// Origin reads the URL of a main or a front door as it was typed. Only loopback
// may do without TLS.
func Origin(text string) (string, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(strings.ToLower(text))
	if err != nil || u.Scheme != "https" && (u.Scheme != "http" || !api.IsLoopback(u.Hostname())) || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" {
		return "", fmt.Errorf("%q is not of the form https://HOST:PORT", text)
	}
	return u.Scheme + "://" + u.Host, nil
}

func parseURLs(list string) (mains []string, _ error) {
	for _, text := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		main, err := Origin(text)
		if err != nil {
			return nil, fmt.Errorf("REGENT_URL: %w", err)
		}
		mains = append(mains, main)
	}
	return mains, nil
}

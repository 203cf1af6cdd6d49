package client

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"unicode"
)

// FromEnv reads REGENT_URL, REGENT_TOKEN and REGENT_CA_FILE.
func FromEnv() (*Client, error) {
	mains, err := parseURLs(os.Getenv("REGENT_URL"))
	if err != nil {
		return nil, err
	}
	config := Config{Mains: mains, Token: strings.TrimSpace(os.Getenv("REGENT_TOKEN"))}
	if strings.ContainsFunc(config.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("REGENT_TOKEN holds more than a token; copy it again")
	}
	if path := strings.TrimSpace(os.Getenv("REGENT_CA_FILE")); path != "" {
		if config.TLS, err = Trust(path); err != nil {
			return nil, fmt.Errorf("REGENT_CA_FILE: %w", err)
		}
	}
	return New(config), nil
}

// Trust returns TLS settings that trust only the CA in a PEM file.
func Trust(path string) (*tls.Config, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(bytes.TrimPrefix(pem, []byte("\uFEFF"))) {
		return nil, fmt.Errorf("%s holds no PEM certificate; use ca.pem from a main's data folder", path)
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}, nil
}

func parseURLs(list string) (mains []string, _ error) {
	for _, text := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if !strings.Contains(text, "://") {
			text = "https://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Scheme != "https" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" {
			return nil, fmt.Errorf("REGENT_URL: %q is not of the form https://HOST:PORT", text)
		}
		mains = append(mains, "https://"+strings.ToLower(u.Host))
	}
	if len(mains) == 0 {
		return nil, errors.New("REGENT_URL is not set; give the mains' URLs, separated by commas, or source the demo's env file")
	}
	return mains, nil
}

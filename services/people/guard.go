package people

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/services/api"
)

const (
	stampLength = 24
	// freshFor is how long a login may do sensitive things after a verification.
	freshFor = 10 * time.Minute
	// diagnosticWait is how long a question about an outage waits on its cause.
	diagnosticWait = time.Second
)

var (
	errUnknown = api.Unauthorized("the token is missing or not valid; run `regent login`, or set REGENT_TOKEN")
	errRevoked = api.Unauthorized("the login or token has expired or been revoked; run `regent login`, or `regent token reset` on a main's host")
)

// Guard identifies a person by their token or their login cookie. Nothing is
// cached: requests that arrive together share one query.
func (s *Service) Guard(r *http.Request) (api.Caller, error) {
	secret, err := s.shown(r)
	if err != nil {
		return api.Caller{}, err
	}
	hash := Hash(secret)
	holders, err := s.lookups.Ride(hash, func(hashes [][]byte) ([]holder, error) { return s.holders(context.WithoutCancel(r.Context()), hashes) })
	return identify(hash, holders, err)
}

// Diagnostic is the guard for api.Diagnostic. While this main cannot use the
// database, it takes any credential that the cluster ever made.
func (s *Service) Diagnostic(databaseError func() error) api.Guard {
	return func(r *http.Request) (api.Caller, error) {
		secret, err := s.shown(r)
		if err != nil {
			return api.Caller{}, err
		}
		// A caller who has hung up halfway still reads the reply, and must not pass for an outage.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), diagnosticWait)
		defer cancel()
		holders, err := s.holders(ctx, [][]byte{Hash(secret)})
		caller, err := identify(Hash(secret), holders, err)
		if err != nil && (!errors.Is(err, errRevoked) || databaseError() != nil) {
			return api.Caller{Name: "unchecked token"}, nil
		}
		return caller, err
	}
}

// shown returns the request's secret, if this cluster made it.
func (s *Service) shown(r *http.Request) (string, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	secret = strings.TrimSpace(secret)
	bearer := strings.EqualFold(scheme, "Bearer")
	if !bearer {
		secret = api.LoginCookie.Get(r)
	}
	switch {
	case !s.stamped(secret):
		return "", errUnknown
	case bearer:
		return secret, nil
	}
	return secret, api.CheckOrigin(r)
}

// holder is the caller who shows the secret with this hash.
type holder struct {
	api.Caller
	Hash []byte
}

func (s *Service) holders(ctx context.Context, hashes [][]byte) ([]holder, error) {
	return authority.All[holder](ctx, s.DB, `SELECT hash, p.id, p.name, role, scope, c.id AS credential, kind = 'login' AS login,
			kind = 'token' OR verified_at > now() - $2::interval AS fresh
		FROM tokens c JOIN people p ON p.id = person_id WHERE hash = ANY($1) AND expires_at > now()`, hashes, freshFor)
}

func identify(hash []byte, holders []holder, err error) (api.Caller, error) {
	if i := slices.IndexFunc(holders, func(h holder) bool { return bytes.Equal(h.Hash, hash) }); i >= 0 {
		return holders[i].Caller, err
	}
	return api.Caller{}, cmp.Or[error](err, errRevoked)
}

// newSecret ends in a stamp, by which any main knows it without the database.
func (s *Service) newSecret() string { return s.stamp("regent_" + rand.Text()) }

func (s *Service) stamp(secret string) string {
	return secret + hex.EncodeToString(s.Keys.Stamp("token " + secret))[:stampLength]
}

func (s *Service) stamped(secret string) bool {
	return len(secret) > stampLength && hmac.Equal([]byte(secret), []byte(s.stamp(secret[:len(secret)-stampLength])))
}

// Hash is how a secret that is too random to guess is stored.
func Hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// Package people knows who is calling. A cluster has one owner, whose token is
// shown once and stored hashed.
package people

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/services/api"
)

// Migrations holds the table of the owner's token.
//
//go:embed *.sql
var Migrations embed.FS

const (
	stampLength = 24
	// diagnosticWait is how long a question about an outage waits on its cause.
	diagnosticWait = time.Second
)

var (
	owner      = api.Caller{ID: "owner", Name: "owner"}
	errUnknown = api.Unauthorized("the token is missing or not valid; set REGENT_TOKEN, or run `regent token reset` on a main's host")
)

// Token is a newly made API token.
type Token struct {
	Token string `json:"token"`
}

// Service checks and makes tokens.
type Service struct {
	DB   *authority.DB
	Keys *cluster.Keyring
}

// Routes returns the service's rows of the route table.
func (s *Service) Routes() []api.Route {
	return []api.Route{
		api.Write("token.reset", api.Spec{Pattern: "POST /api/v1/owner-token", Summary: "Replace the owner's token", Access: api.Host, Status: http.StatusCreated}, s.reset),
	}
}

func (s *Service) reset(_ context.Context, c *api.Change, _ api.None) (Token, error) {
	token := s.newToken()
	c.Subject = owner.Name
	c.Tx.Queue(`INSERT INTO owner_token (hash) VALUES ($1) ON CONFLICT (only_row) DO UPDATE SET hash = $1, created_at = now()`, hash(token))
	return Token{token}, nil
}

// Welcomer makes a new cluster's first token, and hands it to show.
func (s *Service) Welcomer(show func(token string)) authority.Worker {
	return authority.Worker{Name: "first token", Every: 24 * time.Hour, Pass: func(ctx context.Context, term *authority.Term) error {
		token := s.newToken()
		err := term.Write(ctx, func(ctx context.Context, tx *authority.Tx) error {
			_, err := authority.Value[bool](ctx, tx, `INSERT INTO owner_token (hash) VALUES ($1) ON CONFLICT DO NOTHING RETURNING true`, hash(token))
			tx.Audit(authority.Entry{Actor: "regent", Action: "token.create", Subject: owner.Name})
			return err
		})
		if errors.Is(err, authority.ErrNoRows) {
			return nil
		} else if err == nil {
			show(token)
		}
		return err
	}}
}

// Owner is the guard for api.Owner.
func (s *Service) Owner(r *http.Request) (api.Caller, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	if !strings.EqualFold(scheme, "Bearer") || !s.stamped(token) {
		return api.Caller{}, errUnknown
	}
	_, err := authority.Value[bool](r.Context(), s.DB, `SELECT true FROM owner_token WHERE hash = $1`, hash(token))
	return owner, api.IfMissing(err, errUnknown)
}

// Diagnostic is the guard for api.Diagnostic. While this main cannot use the
// database, it takes any token that the cluster ever made.
func (s *Service) Diagnostic(databaseError func() error) api.Guard {
	return func(r *http.Request) (api.Caller, error) {
		ctx, cancel := context.WithTimeout(r.Context(), diagnosticWait)
		defer cancel()
		caller, err := s.Owner(r.WithContext(ctx))
		if caller == owner && (!errors.Is(err, errUnknown) || databaseError() != nil) {
			return owner, nil
		}
		return caller, err
	}
}

// newToken ends in a stamp, by which any main knows it without the database.
func (s *Service) newToken() string { return s.stamp("regent_" + rand.Text()) }

func (s *Service) stamp(secret string) string {
	return secret + hex.EncodeToString(s.Keys.Stamp("token " + secret))[:stampLength]
}

func (s *Service) stamped(token string) bool {
	return len(token) > stampLength && hmac.Equal([]byte(token), []byte(s.stamp(token[:len(token)-stampLength])))
}

func hash(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

package identity

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/regent/regent/cluster"
)

const tokenPrefix = "regent1."

var inviteCommands = map[cluster.Role]string{
	cluster.RoleMain:    "regent cluster invite",
	cluster.RoleMachine: "regent machine invite",
}

// Token is all that a newcomer needs to find a cluster, trust it and be let in.
type Token struct {
	Role   cluster.Role `json:"role"`
	Secret string       `json:"secret"`
	CA     []byte       `json:"ca"` // a SHA-256 fingerprint
	Mains  []string     `json:"mains"`
}

// Signpost returns a machine's token without a secret. It says where the cluster
// is and how to know it, and lets nobody in.
func Signpost(node *cluster.Node) Token {
	return Token{Role: cluster.RoleMachine, CA: fingerprint(node.Keys().CA()), Mains: node.Roster().URLs()}
}

func (t Token) String() string {
	data, _ := json.Marshal(t) // strings always encode
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(data)
}

// ParseToken reads a token for role, also one that was wrapped over lines.
func ParseToken(text string, role cluster.Role) (Token, error) {
	var t Token
	encoded, ok := strings.CutPrefix(strings.Join(strings.Fields(text), ""), tokenPrefix)
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ok || err != nil || json.Unmarshal(data, &t) != nil || len(t.Mains) == 0 || inviteCommands[t.Role] == "" {
		return Token{}, fmt.Errorf("the token is not whole; copy all of it from `%s`", inviteCommands[role])
	}
	if t.Role != role {
		return Token{}, fmt.Errorf("the token is for a %s, not a %s; make one with `%s`", t.Role, role, inviteCommands[role])
	}
	return t, nil
}

// Names reports whether the token is from the cluster that has this CA.
func (t Token) Names(ca *x509.Certificate) bool { return bytes.Equal(fingerprint(ca), t.CA) }

// TLS trusts only mains certified by the CA that the token names.
func (t Token) TLS() *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, // verified below, once the main has shown the CA
		VerifyConnection: func(state tls.ConnectionState) error {
			chain := state.PeerCertificates
			ca := chain[len(chain)-1]
			err := errors.New("its CA is not the one in the token")
			if t.Names(ca) {
				roots := x509.NewCertPool()
				roots.AddCert(ca)
				_, err = chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: cluster.InternalName})
			}
			if err != nil {
				return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
			}
			return nil
		},
	}
}

func fingerprint(ca *x509.Certificate) []byte {
	sum := sha256.Sum256(ca.Raw)
	return sum[:]
}

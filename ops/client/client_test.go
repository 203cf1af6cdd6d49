package client

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/services/api"
)

// stage plays mains at the wire, and notes the keys of the mutations they see.
type stage struct {
	t    *testing.T
	mu   sync.Mutex
	keys []string
	tls  *tls.Config
}

func (s *stage) main(handle http.HandlerFunc) string {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key := r.Header.Get("Idempotency-Key"); key != "" {
			s.mu.Lock()
			s.keys = append(s.keys, key)
			s.mu.Unlock()
		}
		handle(w, r)
	}))
	s.t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	s.tls = server.Client().Transport.(*http.Transport).TLSClientConfig
	return server.URL
}

func (s *stage) post(mains ...string) error {
	return New(Config{Mains: mains, TLS: s.tls}).Do(s.t.Context(), http.MethodPost, "/x", nil, nil)
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestAMutationKeepsOneKeyThroughEveryKindOfFailure(t *testing.T) {
	s := &stage{t: t}
	leader := s.main(answer(http.StatusCreated, `{}`))
	require.NoError(t, s.post(
		s.main(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
		s.main(answer(http.StatusServiceUnavailable, `{"status": 503}`)),
		s.main(answer(http.StatusMisdirectedRequest, `{"status": 421, "leader": "`+leader+`"}`)),
	))
	assert.Equal(t, []string{s.keys[0], s.keys[0], s.keys[0], s.keys[0]}, s.keys)
}

func TestAFrozenMainIsLeftForOneThatIsReady(t *testing.T) {
	s := &stage{t: t}
	frozen := s.main(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	assert.NoError(t, s.post(frozen, s.main(answer(http.StatusOK, `{}`))))
}

func TestARefusalIsFinal(t *testing.T) {
	s := &stage{t: t}
	err := s.post(s.main(answer(http.StatusConflict, `{"status": 409, "detail": "it exists"}`)), s.main(answer(http.StatusCreated, `{}`)))
	assert.Equal(t, &api.Problem{Title: "Conflict", Status: http.StatusConflict, Detail: "it exists"}, err)
}

func TestGivingUpTellsUnknownFromUnchanged(t *testing.T) {
	s := &stage{t: t}
	assert.ErrorContains(t, s.post(s.main(answer(http.StatusBadGateway, `{"status": 502, "outcome_unknown": true}`))), "the outcome is unknown")

	untrusted := s.main(answer(http.StatusCreated, `{}`))
	s.tls = nil
	assert.ErrorContains(t, s.post(untrusted), "nothing was changed")
}

func TestAHintToAStrangerIsFollowedOnlyUnderTheClustersOwnCA(t *testing.T) {
	for hint, want := range map[string][2]string{ // without and with a pinned CA
		"https://c": {"https://c", "https://c"},
		"https://x": {"https://b", "https://x"},
		"http://x":  {"https://b", "https://b"},
	} {
		for i, pinned := range []bool{false, true} {
			m := newMains([]string{"https://a", "https://b", "https://c"}, pinned)
			m.leave("https://a", hint)
			assert.Equal(t, want[i], m.first(), hint)
		}
	}
}

func TestURLsAreTakenAsPeopleTypeThem(t *testing.T) {
	mains, err := parseURLs(" HTTPS://A.example:7400/, b.example:7400 ,\r\n")
	require.NoError(t, err)
	assert.Equal(t, "https://a.example:7400 https://b.example:7400", strings.Join(mains, " "))
	for _, wrong := range []string{"http://a:1", "https://a:1/api/v1"} {
		_, err := parseURLs(wrong)
		assert.ErrorContains(t, err, "REGENT_URL")
	}
}

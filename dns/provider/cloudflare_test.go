package provider

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regent/regent/dns/record"
)

// readOnly returns a client whose every search finds these rows.
func readOnly(t *testing.T, rows ...string) *Client {
	client, _ := open(t, Cloudflare, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method)
		fmt.Fprintf(w, `{"success": true, "result": [%s], "result_info": {"per_page": 100, "total_count": %d}}`, strings.Join(rows, ","), len(rows))
	})
	return client
}

func TestCloudflareListsRecordsOfAnyKind(t *testing.T) {
	sets, err := readOnly(t,
		`{"name": "app.example.test", "type": "A", "ttl": 60, "content": "192.0.2.1", "proxied": true}`,
		`{"name": "app.example.test", "type": "LOC", "ttl": 60, "content": "loc", "data": {"lat_seconds": 23.5}}`,
		`{"name": "app.example.test", "type": "NAPTR", "ttl": 60, "content": "naptr", "data": {"flags": "U"}}`,
		`{"name": "app.example.test", "type": "SRV", "ttl": 60, "content": "srv", "data": {"port": 443, "target": "a.example.net"}}`,
	).LookUp(t.Context(), "app.example.test")
	require.NoError(t, err)
	assert.Equal(t, "[A 192.0.2.1 (TTL 1) LOC loc (TTL 60) NAPTR naptr (TTL 60) SRV srv (TTL 60)]", fmt.Sprint(sets))
}

func TestCloudflareDeletesOnlyWhatWasSearchedFor(t *testing.T) {
	for _, row := range []string{
		`{"name": "mail.example.test", "type": "A", "ttl": 60, "content": "192.0.2.1"}`,
		`{"name": "app.example.test", "type": "TXT", "ttl": 60, "content": "192.0.2.1"}`,
		`{"name": "app.example.test", "type": "A", "ttl": 300, "content": "192.0.2.1"}`,
		`{"name": "app.example.test", "type": "A", "ttl": 60, "content": "192.0.2.10"}`,
	} {
		err := readOnly(t, row).Apply(t.Context(), record.Change{Name: "app.example.test", Type: record.A, TTL: 60, From: []string{"192.0.2.1"}})
		assert.Equal(t, &Error{Category: Conflict}, err, row)
	}
}

func TestCloudflareIsSentNothingThatItWouldProxy(t *testing.T) {
	err := readOnly(t).Apply(t.Context(), record.Change{Name: "app.example.test", Type: record.CNAME, TTL: 60, To: []string{"a.cfargotunnel.com"}})
	assert.Equal(t, &Error{Category: Rejected}, err)
}

package api

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
)

// Tag returns the entity tag of some content. It depends on nothing else, so it
// holds on any main and across a failover.
func Tag(content []byte) string {
	sum := sha256.Sum256(content)
	return fmt.Sprintf(`"%x"`, sum[:16])
}

// Unchanged gives a reply its tag, and answers 304 if the caller has that already.
func Unchanged(w http.ResponseWriter, r *http.Request, tag string) bool {
	w.Header().Set("ETag", tag)
	for held := range strings.SplitSeq(strings.Join(r.Header.Values("If-None-Match"), ","), ",") {
		if held = strings.TrimPrefix(strings.TrimSpace(held), "W/"); held == tag || held == "*" {
			w.WriteHeader(http.StatusNotModified)
			return true
		}
	}
	return false
}

package edge

import (
	"cmp"
	"fmt"
	"net/http"
	"time"
)

// problemHeader marks a reply as the edge's own, and says why it was needed.
const problemHeader = "Regent-Problem"

// page is a reply in a site's place. It holds nothing from the request.
type page struct {
	Status      int
	Title, Text string
	Reason      string // for a probe
}

var (
	unknownSite = page{Status: http.StatusNotFound, Title: "No such site", Text: "Nothing is published at this address."}
	privateSite = page{Status: http.StatusForbidden, Title: "This site is private", Text: "Its owner has not allowed your network."}
	offlineSite = page{Status: http.StatusServiceUnavailable, Title: "This site's machine is offline", Text: "The site returns by itself once the machine is connected again."}
	stoppedSite = page{Status: http.StatusBadGateway, Title: "This site is not running", Text: "Its machine is online, but the site's port cannot be reached there."}
	brokenSite  = page{Status: http.StatusBadGateway, Title: "This site did not answer", Text: "Its server closed the connection, or does not speak HTTP."}
	busyEdge    = page{Status: http.StatusServiceUnavailable, Title: "This site is too busy", Text: "Try again in a moment."}
	busyClient  = page{Status: http.StatusTooManyRequests, Title: "Too many requests", Text: "Your address has too many requests in progress."}
)

const pageHTML = `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>%[1]s</title>
<style>:root{color-scheme:light dark;font:1rem/1.5 system-ui}main{max-width:32rem;margin:20vh auto;padding:1rem}</style>
<main><h1>%[1]s</h1><p>%[2]s</p></main></html>
`

// boundLeftovers limits how long the server waits for the rest of an unwanted body.
func boundLeftovers(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(headerTimeout))
}

func (p page) write(w http.ResponseWriter) {
	boundLeftovers(w)
	h := w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Cache-Control", "no-store")
	h.Set(problemHeader, cmp.Or(p.Reason, p.Title))
	if p.Status == http.StatusServiceUnavailable || p.Status == http.StatusTooManyRequests {
		h.Set("Retry-After", "2")
	}
	w.WriteHeader(p.Status)
	fmt.Fprintf(w, pageHTML, p.Title, p.Text)
}

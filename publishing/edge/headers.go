package edge

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// claims are the headers, beside X-Forwarded-*, that frameworks believe about a
// request's client.
var claims = []string{"Forwarded", "X-Real-Ip", "X-Client-Ip", "Client-Ip", "True-Client-Ip", "Cf-Connecting-Ip", "X-Cluster-Client-Ip", probeHeader}

// cleanRequest removes what a client may not claim, and Regent's credentials.
func cleanRequest(h http.Header) {
	for name := range h {
		plain := name
		if strings.Contains(name, "_") { // CGI and its heirs read this as a dash
			plain = http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
		}
		if strings.HasPrefix(plain, "X-Forwarded") || slices.Contains(claims, plain) {
			delete(h, name)
		}
	}
	drop(h, "Authorization", func(value string) bool {
		return slices.ContainsFunc(strings.Fields(value), func(word string) bool { return strings.HasPrefix(word, ownPrefix) })
	})
	// HTTP/2 inside an upgrade would carry requests that the edge never sees, with
	// any Host, such as that of a private site on the same port.
	drop(h, "Upgrade", func(protocols string) bool { return strings.Contains(strings.ToLower(protocols), "h2") })
	for i, line := range h["Cookie"] {
		if strings.Contains(line, ownPrefix) {
			h["Cookie"][i] = strings.TrimSpace(strings.Join(slices.DeleteFunc(strings.Split(line, ";"), regentCookie), ";"))
		}
	}
	drop(h, "Cookie", func(line string) bool { return line == "" })
}

func forwardedFor(h http.Header, client netip.Addr, host string) {
	values := []string{client.String(), host, "https"}
	h["X-Forwarded-For"], h["X-Real-Ip"] = values[:1:1], values[:1:1]
	h["X-Forwarded-Host"], h["X-Forwarded-Proto"] = values[1:2:2], values[2:]
}

// cleanReply keeps a site from setting Regent's cookies for a sibling hostname,
// and from passing for the edge.
func cleanReply(h http.Header) {
	drop(h, "Set-Cookie", regentCookie)
	delete(h, problemHeader)
}

// ownPrefix begins the name of each of Regent's cookies, and each of its tokens.
const ownPrefix = "regent_"

func regentCookie(pair string) bool {
	return strings.HasPrefix(strings.TrimPrefix(strings.TrimSpace(pair), "__Host-"), ownPrefix)
}

func drop(h http.Header, name string, unwanted func(string) bool) {
	if kept := slices.DeleteFunc(h[name], unwanted); len(kept) > 0 {
		h[name] = kept
	} else {
		delete(h, name)
	}
}

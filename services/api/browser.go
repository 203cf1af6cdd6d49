package api

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

type plainKey struct{}

// OverPlainHTTP marks a request that reached a declared proxy without TLS.
func OverPlainHTTP(r *http.Request) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), plainKey{}, true))
}

// IsLoopback reports whether a host name can only mean this computer.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// secure holds off loopback whatever a proxy says, so that one which speaks
// plain HTTP to a network cannot be signed in through.
func secure(r *http.Request) bool {
	return r.Context().Value(plainKey{}) == nil || !IsLoopback((&url.URL{Host: r.Host}).Hostname())
}

// ClientAddress returns the IP address that a request came from.
func ClientAddress(r *http.Request) string {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	return address
}

// Origin returns the scheme, host and port that the caller addressed.
func Origin(r *http.Request) string {
	if secure(r) {
		return "https://" + strings.ToLower(r.Host)
	}
	return "http://" + r.Host
}

// CheckOrigin refuses a form, mutation or WebSocket that another site made a
// browser send. SameSite alone would let a published sibling hostname through.
func CheckOrigin(r *http.Request) error {
	looks := (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.Header.Get("Upgrade") == ""
	if looks || r.Header.Get("Origin") == Origin(r) {
		return nil
	}
	return Forbidden("this request did not come from a page of %.100s", Origin(r))
}

// Cookie is the name of one that scripts cannot read and other hosts cannot set.
type Cookie string

// LoginCookie holds a browser's login.
const LoginCookie Cookie = "regent_login"

func (c Cookie) name(r *http.Request) string {
	if secure(r) {
		return "__Host-" + string(c)
	}
	return string(c)
}

// Get returns the cookie's value, or "".
func (c Cookie) Get(r *http.Request) string {
	cookie, err := r.Cookie(c.name(r))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// Set stores the cookie until a time. One in the past removes it.
func (c Cookie) Set(w http.ResponseWriter, r *http.Request, value string, until time.Time) {
	http.SetCookie(w, &http.Cookie{
		Name: c.name(r), Value: value, Path: "/", Expires: until,
		HttpOnly: true, Secure: secure(r), SameSite: http.SameSiteLaxMode,
	})
}

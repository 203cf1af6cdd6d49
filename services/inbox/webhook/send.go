package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"syscall"
	"time"
)

const sendTimeout = 15 * time.Second

// signature covers the ID and the time too, so a message cannot be replayed later.
func signature(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// send makes one attempt. It uses a bare transport, which follows no redirect,
// asks no proxy, and keeps the URL out of its errors.
func (to receiver) send(ctx context.Context, d Delivery) error {
	body, err := json.Marshal(map[string]any{"type": d.Type, "timestamp": d.CreatedAt, "data": d.Data})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, sendTimeout, fmt.Errorf("it did not answer within %s", sendTimeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("its URL is not valid")
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"Regent"},
		"Webhook-Id": {d.ID}, "Webhook-Timestamp": {now}, "Webhook-Signature": {signature(to.Key, d.ID, now, body)},
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	dialer := &net.Dialer{Timeout: sendTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		at, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return permit(request.URL.Scheme, at.Addr())
	}}
	transport := &http.Transport{DialContext: dialer.DialContext, TLSHandshakeTimeout: sendTimeout, DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	switch reply.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("it answered %d, and redirects are not followed", reply.StatusCode)
	}
	return fmt.Errorf("it answered %d", reply.StatusCode)
}

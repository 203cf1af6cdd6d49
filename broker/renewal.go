package broker

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/regent/regent/broker/link"
)

const (
	// callTimeout is how long a silent main holds up a renewal or a return.
	callTimeout = 3 * time.Second
	// returnEvery is how often an expired machine looks for an owner's answer.
	returnEvery = 2 * time.Second
)

// renewal keeps the machine's certificate valid.
type renewal struct {
	store *store
	ca    *x509.Certificate
	log   *slog.Logger
}

func (r renewal) nextKey(_ context.Context, currentID string) ([]byte, error) {
	id, err := r.store.changeIdentity(func(id *identity) error {
		if next, err := id.Next.pair(); err == nil && keyID(next) == currentID {
			id.Current, id.Next = id.Next, credential{}
		}
		return id.Next.ensureKey()
	})
	if err != nil {
		return nil, err
	}
	return id.Next.request()
}

// certify saves the next key's certificate and shows it to every main, which
// retires the old one. The links stay as they are, so no stream is cut.
func (r renewal) certify(ctx context.Context, certificate []byte) (done struct{}, err error) {
	var pair tls.Certificate
	_, err = r.store.changeIdentity(func(id *identity) (err error) {
		id.Next.Certificate = certificate
		pair, err = id.Next.pair()
		return err
	})
	if err != nil {
		return done, err
	}
	r.log.Info("renewed the certificate", "expires", pair.Leaf.NotAfter)
	roster, err := load[link.Roster](r.store, rosterKey)
	var showing sync.WaitGroup
	for _, m := range roster.Mains {
		showing.Go(func() { _ = r.call(ctx, m, link.SelfPath, nil, &struct{}{}, pair) }) // else the next link shows it
	}
	showing.Wait()
	return done, err
}

// keepReturning asks to return whenever the certificate has expired.
func (r renewal) keepReturning(ctx context.Context) {
	for logged := ""; ctx.Err() == nil; {
		if err := r.returnIfExpired(ctx); err == nil {
			logged = ""
		} else if err.Error() != logged && ctx.Err() == nil {
			logged = err.Error()
			r.log.Warn("the certificate has expired", "return", err)
		}
		// Not one long timer, which would stand still while a laptop sleeps.
		sleep(ctx, returnEvery)
	}
}

func (r renewal) returnIfExpired(ctx context.Context) error {
	pairs, err := r.store.certified()
	if err != nil || time.Now().Before(pairs[0].Leaf.NotAfter) {
		return err
	}
	roster, failures := load[link.Roster](r.store, rosterKey)
	for _, m := range roster.Mains {
		for _, pair := range pairs {
			answer, err := r.askToReturn(ctx, m, pair)
			switch {
			case err != nil:
				failures = errors.Join(failures, fmt.Errorf("main %s: %w", m.Name, err))
			case answer.State == link.Allowed:
				return r.resume(answer.Certificate)
			case answer.State == link.Denied:
				return errors.New("an owner denied it; `regent machine renew` lets it ask again")
			default:
				return errors.New("waiting for an owner to allow it in `regent inbox`")
			}
		}
	}
	return failures
}

// askToReturn reads first, so that a machine that only waits writes nothing.
func (r renewal) askToReturn(ctx context.Context, m link.Main, pair tls.Certificate) (answer link.Return, err error) {
	if err := r.call(ctx, m, link.ReturnsPath+"/"+keyID(pair), nil, &answer); err != nil || answer.State == link.Waiting || answer.State == link.Denied {
		return answer, err
	}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, pair.PrivateKey)
	if err == nil {
		err = r.call(ctx, m, link.ReturnsPath, link.ReturnRequest{Request: request}, &answer)
	}
	return answer, err
}

// resume makes the key that was certified again the only one, as the leader has.
func (r renewal) resume(certificate []byte) error {
	_, err := r.store.changeIdentity(func(id *identity) (err error) {
		for _, key := range [][]byte{id.Next.Key, id.Current.Key} {
			resumed := credential{key, certificate}
			if _, err = resumed.pair(); err == nil {
				id.Current, id.Next = resumed, credential{}
				break
			}
		}
		return err
	})
	return err
}

// call gets a path from m, or posts in to it.
func (r renewal) call(ctx context.Context, m link.Main, path string, in, out any, shown ...tls.Certificate) error {
	method, body := http.MethodGet, &bytes.Buffer{}
	if in != nil {
		method = http.MethodPost
		if err := json.NewEncoder(body).Encode(in); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, "https://"+m.Address+path, body)
	if err != nil {
		return err
	}
	transport := &http.Transport{TLSClientConfig: tlsTo(m, r.ca, shown...), DisableKeepAlives: true}
	reply, err := (&http.Client{Transport: transport, Timeout: callTimeout}).Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return refusal(reply)
	}
	return json.NewDecoder(io.LimitReader(reply.Body, 16<<10)).Decode(out)
}

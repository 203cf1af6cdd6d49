// Package uitest drives a real headless Chromium that can reach only loopback.
//
// A console error, such as a breach of the content security policy, fails the
// test. With REGENT_SCREENSHOTS set to a folder, Inspect saves pictures there.
package uitest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

const patience = time.Minute

// Browser is one tab, with a virtual authenticator that holds passkeys.
type Browser struct {
	// Downloads is the folder that files are saved in.
	Downloads string

	t      *testing.T
	ctx    context.Context
	screen Screen
	// awaited is the error that Objects waits for, until it has come.
	awaited atomic.Pointer[objection]
}

type objection struct {
	text string
	came chan struct{}
}

// Hosts says at which loopback HOST:PORT the names that match a pattern are found.
type Hosts struct{ Pattern, Address string }

// Start returns a browser that ends with the test.
func Start(t *testing.T, screen Screen, hosts ...Hosts) *Browser {
	t.Helper()
	var mapped strings.Builder
	for _, h := range hosts {
		fmt.Fprintf(&mapped, "MAP %s %s, ", h.Pattern, h.Address)
	}
	downloads := t.TempDir()
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("ignore-certificate-errors", true), // of a main's own address
		chromedp.Flag("host-resolver-rules", mapped.String()+"MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
	)...)
	ctx, stopTab := chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		stopTab()
		stopBrowser()
		listening.Wait()
	})
	b := &Browser{Downloads: downloads, t: t, ctx: ctx}
	require.NoError(t, chromedp.Do(ctx), "start Chromium")
	console := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range console {
			// A page that is sent with a 4xx is logged too, and is no fault.
			if err != nil || message.Source == "network" || message.Type != "error" && !message.IsException() {
				continue
			}
			if o := b.awaited.Load(); o != nil && strings.Contains(message.String(), o.text) {
				b.awaited.Store(nil)
				close(o.came)
			} else {
				t.Errorf("the console says: %s", message)
			}
		}
	})
	call(b, webauthn.Enable, webauthn.EnableParams{})
	call(b, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: "ctap2", Transport: "internal", HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}})
	call(b, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads})
	b.screen = screen
	b.emulate(screen)
	return b
}

func call[P, R any](b *Browser, command cdp.Command[P, R], params P) R {
	b.t.Helper()
	result, err := chromedp.Call(b.ctx, command, params)
	require.NoError(b.t, err)
	return result
}

func run[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return result
}

// Eval returns the value of a script, once it has one.
func Eval[T any](b *Browser, script string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// Objects runs a script, and waits for the one console error with which the
// browser refuses what it tries.
func (b *Browser) Objects(text, script string) {
	b.t.Helper()
	o := &objection{text, make(chan struct{})}
	b.awaited.Store(o)
	Eval[bool](b, script+"; true")
	select {
	case <-o.came:
	case <-time.After(patience):
		b.t.Fatalf("the browser had nothing to say of %s", text)
	}
}

// Open goes to a URL.
func (b *Browser) Open(url string) {
	b.t.Helper()
	run(b, chromedp.Navigate(url))
}

// Await waits until a script is true, on this page or one that follows it.
func (b *Browser) Await(what, script string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if done, _ := chromedp.Run(ctx, chromedp.Evaluate[bool]("!!("+script+")")); done { // it fails between pages
			return
		} else if ctx.Err() != nil {
			b.t.Fatalf("gave up waiting until %s, at %s, which reads:\n%s", what, Eval[string](b, "location.href"), b.Text("body"))
		}
		time.Sleep(pause)
	}
}

// Cookies returns those that the present page was asked for with.
func (b *Browser) Cookies() []*network.Cookie {
	b.t.Helper()
	return call(b, network.GetCookies, network.GetCookiesParams{}).Cookies
}

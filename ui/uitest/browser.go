// Package uitest drives a real headless Chromium that can reach only loopback.
//
// A console error, such as a breach of the content security policy, fails the
// test. With REGENT_SCREENSHOTS set to a folder, Inspect saves pictures there.
package uitest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

const patience = time.Minute

// Browser is one tab, with a virtual authenticator that holds passkeys. It
// answers yes to every confirmation.
type Browser struct {
	t   *testing.T
	ctx context.Context
}

// Start returns a browser that ends with the test.
func Start(t *testing.T) *Browser {
	t.Helper()
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
	)...)
	ctx, stopTab := chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		stopTab()
		stopBrowser()
		listening.Wait()
	})
	b := &Browser{t, ctx}
	require.NoError(t, chromedp.Do(ctx), "start Chromium")
	console, dialogs := chromedp.Console(ctx), chromedp.Events(ctx, page.JavascriptDialogOpening)
	listening.Go(func() {
		for message, err := range console {
			// A page that is sent with a 4xx is logged too, and is no fault.
			if err == nil && message.Source != "network" && (message.Type == "error" || message.IsException()) {
				t.Errorf("the console says: %s", message)
			}
		}
	})
	listening.Go(func() {
		for _, err := range dialogs {
			if err == nil {
				_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true}) // or the test times out
			}
		}
	})
	call(b, webauthn.Enable, webauthn.EnableParams{})
	call(b, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: "ctap2", Transport: "internal", HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}})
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

// Open goes to a URL.
func (b *Browser) Open(url string) {
	b.t.Helper()
	run(b, chromedp.Navigate(url))
}

// Type replaces the text of the field with this label.
func (b *Browser) Type(label, text string) {
	b.t.Helper()
	field := fmt.Sprintf(`[...document.querySelectorAll("label")].find(l => l.firstElementChild.innerText == %q).control`, label)
	Eval[bool](b, `(input => (input.value = "", input.focus(), true))(`+field+`)`)
	call(b, input.InsertText, input.InsertTextParams{Text: text})
}

// Press clicks the first button or link with this name, and waits for the next page.
func (b *Browser) Press(name string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	_, err := chromedp.RunResponse(ctx, chromedp.Click(fmt.Sprintf(`(//button|//a)[normalize-space()=%q or @aria-label=%[1]q][1]`, name)))
	require.NoError(b.t, err, "press %s", name)
}

// Text returns what the first match of a CSS selector reads.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	return Eval[string](b, fmt.Sprintf(`document.querySelector(%q).innerText`, selector))
}

// Want fails the test unless the page shows text.
func (b *Browser) Want(text string) {
	b.t.Helper()
	require.Contains(b.t, b.Text("body"), text)
}

// Cookies returns those that the present page was asked for with.
func (b *Browser) Cookies() []*network.Cookie {
	b.t.Helper()
	return call(b, network.GetCookies, network.GetCookiesParams{}).Cookies
}

// Inspect looks at the page on a dark phone and a light desktop, and fails the
// test if it is wider than either.
func (b *Browser) Inspect(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		width int64
		theme string
	}{{390, "dark"}, {1100, "light"}} {
		run(b, chromedp.EmulateViewport(screen.width, 800))
		call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.theme}}})
		require.LessOrEqual(b.t, Eval[int64](b, `document.documentElement.scrollWidth`), screen.width, "%s overflows sideways", name)
		if dir := os.Getenv("REGENT_SCREENSHOTS"); dir != "" {
			require.NoError(b.t, os.WriteFile(filepath.Join(dir, name+"-"+screen.theme+".png"), run(b, chromedp.FullScreenshot(100)), 0o600))
		}
	}
}

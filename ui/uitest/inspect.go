package uitest

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Screen is what a page is looked at on.
type Screen struct {
	Width int64
	Theme string
}

// Between them, the screens have both widths and both themes.
var (
	Phone   = Screen{390, "dark"}
	Desktop = Screen{1280, "light"}
)

// axe is where `make test` has npm put it, as seen from package ui.
const axe = "node_modules/axe-core/axe.min.js"

// The rules of WCAG 2.2 AA, and those of them that a theme or a width decides.
const (
	allRules    = `["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]`
	visualRules = `["color-contrast", "link-in-text-block", "target-size", "scrollable-region-focusable"]`
)

const violations = `axe.run({runOnly: %s, resultTypes: ["violations"], preload: false})
	.then(result => result.violations.flatMap(v => v.nodes.map(node => v.id + ": " + node.html + " " + node.failureSummary)))`

func (b *Browser) emulate(screen Screen) {
	b.t.Helper()
	run(b, chromedp.EmulateViewport(screen.Width, 800))
	call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.Theme}}})
}

// Inspect looks at the page on each screen. It fails the test if the page is too
// wide, breaks a rule of WCAG 2.2 AA that axe knows, or has taken a name for markup.
func (b *Browser) Inspect(name string) {
	b.t.Helper()
	source, err := os.ReadFile(axe)
	require.NoError(b.t, err, "run `npm ci` in ui")
	Eval[bool](b, string(source)+"\n;scrollTo(0, 0); true")
	assert.Zero(b.t, Eval[int](b, `document.querySelectorAll("b, img:not(.brand img)").length`), "%s has an element that no template has", name)
	other := map[Screen]Screen{Phone: Desktop, Desktop: Phone}[b.screen]
	for i, screen := range []Screen{other, b.screen} {
		b.emulate(screen)
		assert.LessOrEqual(b.t, Eval[int64](b, `document.documentElement.scrollWidth`), screen.Width, "%s overflows sideways", name)
		assert.Empty(b.t, Eval[[]string](b, fmt.Sprintf(violations, []string{visualRules, allRules}[i])), "%s, %v", name, screen)
		if dir := os.Getenv("REGENT_SCREENSHOTS"); dir != "" {
			require.NoError(b.t, os.WriteFile(filepath.Join(dir, name+"-"+screen.Theme+".png"), run(b, chromedp.FullScreenshot(100)), 0o600))
		}
	}
}

package uitest

import (
	"fmt"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// field is a script for the control with this label.
func field(label string) string {
	return fmt.Sprintf(`[...document.querySelectorAll("label")].find(l => l.firstElementChild.textContent == %q).control`, label)
}

// Type replaces the text of the field with this label.
func (b *Browser) Type(label, text string) {
	b.t.Helper()
	b.Await("there is a field "+label, `(input => (input.value = "", input.focus(), document.activeElement == input))(`+field(label)+`)`)
	b.Insert(text)
}

// Insert types text where the focus is.
func (b *Browser) Insert(text string) {
	b.t.Helper()
	call(b, input.InsertText, input.InsertTextParams{Text: text})
}

// Value returns what the field with this label holds.
func (b *Browser) Value(label string) string {
	b.t.Helper()
	return Eval[string](b, field(label)+".value")
}

// Choose picks an option of the field with this label.
func (b *Browser) Choose(label, option string) {
	b.t.Helper()
	b.Await(label+" offers "+option, fmt.Sprintf(`(select => (select.value = %q, select.value == %[1]q))(%s)`, option, field(label)))
}

// Keys presses keys, such as those of package kb.
func (b *Browser) Keys(keys string, modifiers ...chromedp.Modifier) {
	b.t.Helper()
	run(b, chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
}

// Press clicks the last visible control with this name, and waits for what that
// sets off: the next page, or the answer to a form.
func (b *Browser) Press(name string) {
	b.t.Helper()
	// One script, since a live page may replace the control at any time.
	b.Await("there is "+name+" to press", fmt.Sprintf(`(() => {
		const pressed = [...document.querySelectorAll("a, button, summary, label > span")]
			.findLast(e => e.checkVisibility() && (e.ariaLabel == %q || e.textContent.trim() == %[1]q))
		if (!pressed || document.readyState != "complete") return false
		pressed.scrollIntoView({block: "center"})
		const {x, y, width, height} = pressed.getClientRects()[0]
		if (!pressed.contains(document.elementFromPoint(x + width / 2, y + height / 2))) return false
		addEventListener("submit", event => window.leaving = !event.defaultPrevented || !document.getElementById("app"), {once: true})
		addEventListener("click", event => window.leaving = pressed.matches("a:not([download])") && !event.defaultPrevented, {once: true})
		pressed.focus()
		pressed.click()
		return true
	})()`, name))
	b.Await("the answer to "+name+" has come", `document.readyState == "complete" && !window.leaving && !("loading" in document.documentElement.dataset)`)
}

// Text returns what the first match of a CSS selector reads.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	return Eval[string](b, fmt.Sprintf(`document.querySelector(%q).innerText`, selector))
}

// Want waits until the page shows text.
func (b *Browser) Want(text string) {
	b.t.Helper()
	b.Await("the page shows "+text, fmt.Sprintf(`document.readyState == "complete" && document.body.innerText.replaceAll("\u00a0", " ").includes(%q)`, text))
}

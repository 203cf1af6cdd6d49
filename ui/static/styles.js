// xterm.js writes <style> elements and style attributes, which the content security
// policy forbids. This gives it the same through the CSS object model, which is allowed.

const create = document.createElement.bind(document);

function sheetElement() {
  const sheet = new CSSStyleSheet();
  document.adoptedStyleSheets.push(sheet);
  return Object.defineProperty(create("template"), "textContent", { set: (css) => sheet.replaceSync(css) });
}

/**
 * @this {HTMLElement}
 * @param {string} name
 * @param {string} value
 */
function setAttribute(name, value) {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
}

Object.assign(document, {
  createElement: (/** @type {string} */ tag) => (tag === "style" ? sheetElement() : Object.assign(create(tag), tag === "span" && { setAttribute })),
});

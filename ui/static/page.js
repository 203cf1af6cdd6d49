// Reading a page that the server has sent, and patching the present one to match.

/** @typedef {{createPolicy(name: string, rules: {createHTML(html: string): string}): {createHTML(html: string): string}}} Policies */
// The content security policy allows this one, and it is given only the server's own pages.
const policy = /** @type {{trustedTypes?: Policies}} */ (window).trustedTypes?.createPolicy("page", { createHTML: (html) => html });

/** @param {string} id */
export const byID = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Returns the page in a reply, if it is one. The front door refuses in JSON.
 * @param {Response} reply
 */
export async function read(reply) {
  if (!reply.headers.get("Content-Type")?.startsWith("text/html")) return null;
  const html = await reply.text();
  const page = new DOMParser().parseFromString(policy?.createHTML(html) ?? html, "text/html");
  tellTimes(page);
  return page;
}

/**
 * The class keeps a new banner from being taken for a paragraph further down, which would drop all between.
 * @param {Node} node
 */
const keyOf = (node) => node.nodeName + (node instanceof Element ? (node.getAttribute("id") ?? node.getAttribute("data-key") ?? node.classList[0] ?? "") : "");

/** When a row with buttons last pushed others aside. */
export let shiftedAt = 0;

/**
 * Makes old like fresh, and keeps the focus, what is typed, and what is unfolded.
 * @param {Node} old
 * @param {Node} fresh
 */
export function patch(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("[data-keep]") && fresh.matches("[data-keep]")) return;
  for (const { name } of [...old.attributes]) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  const children = [...fresh.childNodes];
  const wanted = new Set(children.map(keyOf));
  for (const child of [...old.childNodes]) if (!wanted.has(keyOf(child))) child.remove();
  let next = old.firstChild;
  for (const child of children) {
    let match = next;
    while (match && keyOf(match) !== keyOf(child)) match = match.nextSibling;
    if (!match) {
      if (child instanceof HTMLTableRowElement && child.querySelector("form")) shiftedAt = Date.now();
      old.insertBefore(child, next);
      continue;
    }
    while (next && next !== match) next = drop(next); // moving the match would take its focus
    patch(match, child);
    next = match.nextSibling;
  }
  while (next) next = drop(next);
}

/** @param {ChildNode} node */
function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const absolute = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const units = [["day", 86400], ["hour", 3600], ["minute", 60]];

/**
 * Puts times in the visitor's terms.
 * @param {Document} page
 */
export function tellTimes(page) {
  for (const time of page.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const seconds = (at.getTime() - Date.now()) / 1000;
    const [unit, length] = units.find(([, length]) => Math.abs(seconds) >= length) ?? ["second", 1];
    const ago = seconds > -60 && seconds < 1 ? "just now" : relative.format(Math.round(seconds / length), unit).replace(".", "");
    time.title = absolute.format(at);
    const words = time.dataset.style === "ago" ? ago : time.title;
    if (time.textContent !== words) time.textContent = words;
  }
}

let fading = 0;

/**
 * Shows a brief notice.
 * @param {string} message
 */
export function toast(message) {
  byID("toast").textContent = message;
  clearTimeout(fading);
  fading = setTimeout(() => byID("toast").replaceChildren(), 8000);
}

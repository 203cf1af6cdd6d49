// What helps with typing: the palette, suggested names, and a form's preview.
import { byID, patch, read } from "./page.js";

/**
 * Returns a function that fetches a page, and drops all but the newest answer.
 * @param {(page: Document) => void} show
 */
function newest(show) {
  let last = new AbortController();
  return async (/** @type {string} */ url) => {
    last.abort();
    last = new AbortController();
    const page = await fetch(url, { signal: last.signal }).then(read).catch(() => null);
    if (page) show(page);
  };
}

const palette = /** @type {HTMLDialogElement} */ (byID("palette"));
const query = /** @type {HTMLInputElement} */ (palette.querySelector("[name=q]"));
const search = newest((page) => byID("matches").replaceChildren(page.querySelector(".matches") ?? "The search failed."));

/** @param {Event} event */
function openPalette(event) {
  event.preventDefault();
  query.value = "";
  palette.showModal();
  void search("/jump");
}

query.addEventListener("input", () => search(`/jump?q=${encodeURIComponent(query.value)}`));
byID("jump").addEventListener("click", openPalette);
addEventListener("keydown", (event) => {
  if ((event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "k" && !event.defaultPrevented) openPalette(event);
});
palette.addEventListener("click", ({ target }) => target === palette && palette.close());
palette.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return void (event.key.length === 1 && query.focus());
  event.preventDefault();
  const stops = [query, ...palette.querySelectorAll("a")];
  stops.at((stops.findIndex((stop) => stop === document.activeElement) + step) % stops.length)?.focus();
});

// Names are fetched when they are wanted, so that no page grows with the fleet.
addEventListener("focusin", async ({ target }) => {
  const list = target instanceof HTMLInputElement && target.list;
  if (!list || list.options.length > 0) return;
  /** @type {{items?: {name: string, revoked_at?: string}[]}} */
  const known = await fetch(`/api/v1/${list.dataset.list}?limit=1000`).then((reply) => reply.json()).catch(() => ({}));
  list.replaceChildren(...(known.items ?? []).filter((item) => !item.revoked_at).map((item) => new Option(item.name)));
});

const zone = document.querySelector("input[name=timezone]");
if (zone instanceof HTMLInputElement) zone.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;

const preview = document.getElementById("preview");
const cron = document.querySelector("input[name=cron]");
if (preview && cron instanceof HTMLInputElement && zone instanceof HTMLInputElement) {
  const show = newest((page) => patch(preview, page.getElementById("preview") ?? preview));
  const follow = () => cron.value && show(`${preview.dataset.source}?${new URLSearchParams({ cron: cron.value, timezone: zone.value })}`);
  for (const input of [cron, zone]) input.addEventListener("input", follow);
  void follow();
}

// Keeps the page current. The server says when to ask again; an unchanged page answers 304.
import { byID, patch, read, tellTimes, toast } from "./page.js";

const root = document.documentElement;
/** Longer than the server's pulse, and than its wait for a silent database. */
const patience = 6000;
/** A failover is over sooner, and so never shows as an outage. */
const staleAfter = 3000;

let tag = "";
let confirmedAt = Date.now();
let knownLeader = { ...byID("standing").dataset };

/** Whether the visitor is in the middle of typing something to send. */
function typing() {
  const fields = /** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll("form[method=post] .field :is(input, textarea)"));
  return [...fields].some((field) => field.value || field === document.activeElement);
}

async function ask() {
  const still = "still" in byID("app").dataset;
  const reply = await fetch(still ? "/standing" : location.href, {
    headers: { "Regent-Script": "1", "If-None-Match": tag },
    signal: AbortSignal.timeout(patience),
  });
  const onward = reply.headers.get("Location"); // to sign in, which would lose a half-typed form
  if (onward && "loading" in root.dataset) return; // the visitor is signing out
  if (onward && !still && !typing()) return location.assign(onward);
  if (onward) {
    doubt();
    return toast("Your login has ended. Sign in again in another tab, and carry on here.");
  }
  if (reply.status !== 304) {
    const page = await read(reply);
    const [app, standing] = ["app", "standing"].map((id) => page?.getElementById(id));
    if (!page || !app || !standing) throw new Error("no main answers");
    tag = reply.headers.get("ETag") ?? "";
    announce({ ...standing.dataset });
    // It needs another script, or this main has been upgraded.
    const outdated = [...page.scripts].some(({ src }) => ![...document.scripts].some((has) => has.src === src));
    const readOnly = standing.childElementCount > 0; // and so without the form
    if (still || "still" in byID("app").dataset) {
      patch(byID("standing"), standing);
    } else if (reply.status >= 500 || ((outdated || readOnly) && typing())) {
      patch(byID("standing"), standing);
      tag = "";
      return doubt();
    } else if (outdated) {
      return location.reload();
    } else {
      patch(byID("app"), app);
    }
  }
  confirmedAt = Date.now();
  delete root.dataset.stale;
}

/** @param {DOMStringMap} now */
function announce(now) {
  if (!now.leader) return;
  if (now.leader !== knownLeader.leader) toast(`Main ${now.leader} has taken over as the leader, in epoch ${now.epoch}.`);
  knownLeader = now;
}

/** Marks the content as out of date, once it is. */
function doubt() {
  const { still, failed } = byID("app").dataset;
  if (Date.now() - confirmedAt < staleAfter || still !== undefined || failed !== undefined) return;
  root.style.setProperty("--known", JSON.stringify(new Date(confirmedAt).toLocaleTimeString("en-GB")));
  root.dataset.stale = "";
}

/** @type {Promise<void> | undefined} */
let queued;
let asking = Promise.resolve();

/** Asks once more after the present request, however often it is called meanwhile. */
export function refresh() {
  return (queued ??= asking = asking.then(async () => {
    queued = undefined;
    try {
      await ask();
    } catch {
      doubt();
      if (Date.now() - confirmedAt >= staleAfter) toast("No main answers. Check your connection, and that the mains are running. Trying again…");
    }
    tellTimes(document);
  }));
}

/** @type {EventSource | undefined} */
let events;
let heardAt = 0;

/** A hidden tab lets go of its stream, since a browser allows only six to one host. */
function listen() {
  events?.close();
  if (document.hidden) return;
  heardAt = Date.now();
  events = new EventSource(`/events?section=${encodeURIComponent(byID("app").dataset.section ?? "")}`);
  events.onmessage = () => {
    heardAt = Date.now();
    void refresh();
  };
}

setInterval(() => {
  if (document.hidden || (events?.readyState === EventSource.OPEN && Date.now() - heardAt < patience)) return;
  void refresh();
  if (events?.readyState === EventSource.CLOSED || Date.now() - heardAt >= patience) listen(); // a frozen main closes nothing
}, 1000);
document.addEventListener("visibilitychange", listen);
addEventListener("pagehide", () => events?.close());
tellTimes(document);
listen();

// Sends forms without leaving the page, so that a refusal or an outage loses nothing that was typed.
import { refresh } from "./live.js";
import { byID, patch, read, shiftedAt, toast } from "./page.js";

const root = document.documentElement;
/** How long a hand takes to see that its target has moved. */
const reaction = 700;
const unsure = "No answer came, so this may or may not have been done. Send it again: it acts only once.";

/**
 * The keys of forms that may have acted, by address. They are kept here since a
 * button leaves the page while no main leads, and comes back new.
 * @type {Map<string, string>}
 */
const unsettled = new Map();

/**
 * @param {HTMLFormElement} form
 * @param {Element | string} problem
 */
function complain(form, problem) {
  const alert = form.querySelector(".alert");
  if (!(alert instanceof HTMLElement)) return toast(typeof problem === "string" ? problem : (problem.textContent ?? ""));
  alert.replaceChildren(...(typeof problem === "string" ? [problem] : problem.childNodes));
  alert.hidden = false;
  alert.scrollIntoView({ block: "nearest" });
}

/**
 * Returns whether the browser is leaving the page.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 */
async function send(form, submitter) {
  const body = new URLSearchParams([...new FormData(form, submitter)].map(([name, value]) => [name, String(value)]));
  const action = form.getAttribute("action") ?? "";
  const earlier = unsettled.get(action);
  const key = earlier ?? crypto.randomUUID();
  unsettled.set(action, key);
  body.set("key", key);
  const reply = await fetch(action, { method: "POST", body, headers: { "Regent-Script": "1" } });
  const onward = reply.headers.get("Location");
  if (onward === location.pathname + location.search && !action.startsWith("/preferences")) {
    unsettled.delete(action);
    if (!submitter?.hasAttribute("name")) form.reset(); // a key of the bar leaves the line as it is
    await refresh();
  } else if (onward?.startsWith("/login?") && form.querySelector(".alert, .field")) {
    complain(form, "Your login has ended. Sign in again in another tab, and then send this again.");
  } else if (onward) {
    location.assign(onward);
    return true;
  } else {
    const page = await read(reply);
    const app = page?.getElementById("app");
    if (reply.ok && app) { // something that is shown once
      byID("content").replaceChildren();
      patch(byID("app"), app);
      byID("main").focus();
    } else {
      complain(form, page?.getElementById("problem") ?? unsure);
      // A field that is refused says nothing of an earlier sending.
      if (reply.status === 409 || (reply.status === 422 && !earlier)) unsettled.delete(action);
    }
  }
  return false;
}

addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if ("loading" in root.dataset) return;
  root.dataset.loading = "";
  const leaving = await send(form, event.submitter).catch(() => complain(form, unsure));
  if (!leaving) delete root.dataset.loading;
});

// A pointer's click may be meant for what was there before. The keyboard's stays with its button.
addEventListener("click", (event) => {
  if (event.detail === 0 || !(event.target instanceof HTMLElement) || !event.target.matches("form button:not([name])")) return;
  if (event.detail > 1) {
    event.preventDefault(); // the second half of a double click would meet a form that is ready again
  } else if (event.target.closest("tr") && Date.now() - shiftedAt < reaction) {
    event.preventDefault();
    toast("The list has just moved, so nothing was done. Look again.");
  }
});
addEventListener("pageshow", () => delete root.dataset.loading);

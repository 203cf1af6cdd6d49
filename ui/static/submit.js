// Sends forms without leaving the page, so that a refusal or an outage loses nothing that was typed.
import { refresh } from "./live.js";
import { byID, patch, read, toast } from "./page.js";

const root = document.documentElement;
const unsure = "No answer came, so this may or may not have been done. Send it again: it acts only once.";

/** @param {HTMLFormElement} form */
function renewKey(form) {
  form.querySelector("[name=key]")?.setAttribute("value", crypto.randomUUID());
}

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
  const reply = await fetch(action, { method: "POST", body, headers: { "Regent-Script": "1" } });
  const onward = reply.headers.get("Location");
  if (onward === location.pathname + location.search && !action.startsWith("/preferences")) {
    await refresh();
    form.reset();
    renewKey(form);
  } else if (onward?.startsWith("/login?") && form.querySelector(".alert")) {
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
      if (reply.status === 409 || reply.status === 422) renewKey(form); // only these settle that it did not act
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

// The second half of a double click would meet a form that is ready again.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target instanceof HTMLElement && event.target.matches("form button:not([name])")) event.preventDefault();
});
addEventListener("pageshow", () => delete root.dataset.loading);

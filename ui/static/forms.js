// What forms cannot do by themselves: passkeys and copying.

/** @param {string} message */
function complain(message) {
  const alert = document.getElementById("problem");
  if (!alert) return;
  alert.textContent = message.charAt(0).toUpperCase() + message.slice(1);
  alert.hidden = false;
}

/**
 * Runs the WebAuthn ceremony that a hidden field describes, and returns the answer as JSON.
 * @param {HTMLInputElement} field
 */
async function askAuthenticator(field) {
  if (!window.PublicKeyCredential?.parseRequestOptionsFromJSON) {
    throw new Error("this browser cannot use passkeys here");
  }
  const reply = await fetch(field.dataset.options ?? "");
  /** @type {{options: string, detail: string, verification_needed?: boolean}} */
  const body = await reply.json();
  if (body.verification_needed) location.reload(); // which leads to the verification
  if (!reply.ok) throw new Error(body.detail);
  const options = JSON.parse(body.options);
  const credential = await (field.dataset.ceremony === "create"
    ? navigator.credentials.create({ publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(options) })
    : navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options) }));
  return JSON.stringify(credential);
}

/** @type {Record<string, string>} */
const refusals = {
  NotAllowedError: "No passkey was given. Try again, or use your password.",
  InvalidStateError: "This device has a passkey for you already.",
};

for (const field of document.querySelectorAll("input")) {
  const form = field.form;
  if (!form || !field.dataset.ceremony) continue;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      field.value = await askAuthenticator(field);
      form.submit();
    } catch (error) {
      if (error instanceof Error) complain(refusals[error.name] ?? `${error.message}.`);
    }
  });
}

addEventListener("click", async ({ target }) => {
  const source = target instanceof HTMLElement && document.getElementById(target.dataset.copy ?? "");
  if (!source) return;
  await navigator.clipboard.writeText(source.innerText);
  target.textContent = "Copied";
});

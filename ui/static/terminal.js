// A session's terminal. It resumes at the byte that it had reached, and never sends a key twice.
import "./styles.js";
import { FitAddon } from "./addon-fit.mjs";
import { byID } from "./page.js";
import { Terminal } from "./xterm.mjs";

/** @typedef {{type: string, columns?: number, rows?: number, offset?: number, writer?: string, writing?: boolean}} Signal */

/** Longer than two of the machine's pulses. */
const patience = 4500;
/** Output that waits to be drawn. Past this, the terminal skips to the present screen. */
const maxBacklog = 4 << 20;

const frame = byID("console");
const [status, takeover, control] = [byID("terminal-state"), byID("takeover"), byID("control")];
const look = getComputedStyle(frame);
const terminal = new Terminal({
  fontFamily: look.getPropertyValue("--mono"), fontSize: 13, lineHeight: 1.2, scrollback: 5000, minimumContrastRatio: 4.5,
  theme: { background: look.getPropertyValue("--screen"), foreground: look.getPropertyValue("--on-screen") },
});
const fit = new FitAddon();
terminal.loadAddon(fit);
terminal.open(byID("terminal"));

const client = crypto.randomUUID();
/** @type {WebSocket | undefined} */
let socket;
let [route, offset, counting, writing, heardAt, backlog] = ["", 0, false, false, 0, 0];

/**
 * @param {string} tone
 * @param {string} words
 */
function say(tone, words) {
  status.className = `state ${tone}`;
  if (status.textContent !== words) status.textContent = words;
}

function size() {
  const room = fit.proposeDimensions();
  return { columns: Math.min(room?.cols || 80, 1000), rows: Math.min(room?.rows || 24, 1000) };
}

/** @param {Signal} signal */
function heed(signal) {
  if (signal.type === "state") {
    writing = !!signal.writing;
    terminal.resize(signal.columns ?? terminal.cols, signal.rows ?? terminal.rows);
    takeover.hidden = writing || route.endsWith("/view");
    say(writing ? "good" : "idle", writing ? "Connected" : signal.writer ? `Watching ${signal.writer} type` : "Watching");
  } else if (signal.type === "paint" || signal.type === "live") {
    [offset, counting] = [signal.offset ?? 0, signal.type === "live"];
  }
}

/** @param {Uint8Array} bytes */
function draw(bytes) {
  if (counting) offset += bytes.length;
  backlog += bytes.length;
  terminal.write(bytes, () => (backlog -= bytes.length));
  if (backlog > maxBacklog) {
    offset = 0;
    hangUp();
  }
}

function hangUp() {
  if (socket) socket.onmessage = socket.onclose = null;
  socket?.close();
  [socket, writing] = [undefined, false];
}

function connect(takingOver = false) {
  hangUp();
  [route, heardAt] = [frame.dataset.socket ?? "", Date.now()];
  const asked = route.endsWith("/view") ? { offset } : { offset, client, takeover: takingOver, ...size() };
  socket = new WebSocket(`${location.origin.replace("http", "ws")}${route}?${Object.entries(asked).map((pair) => pair.join("=")).join("&")}`);
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) => {
    heardAt = Date.now();
    if (typeof data === "string") heed(JSON.parse(data));
    else draw(new Uint8Array(data));
  };
  socket.onclose = ({ code }) => {
    hangUp();
    if (code < 4000) return say("warn", offset > 0 ? "Reconnecting… Keys are dropped until then." : "Connecting…");
    clearInterval(watching);
    say("bad", "You may no longer use this session.");
  };
}

const watching = setInterval(() => {
  if (!frame.isConnected) { // the session has ended
    document.querySelector("script[src$='/terminal.js']")?.remove(); // so that the page is loaded afresh if it resumes
    clearInterval(watching);
    return hangUp();
  }
  const silent = Date.now() - heardAt;
  if (silent > patience) say("warn", "Reconnecting… Keys are dropped until then.");
  if (backlog < maxBacklog / 2 && (silent > patience || route !== frame.dataset.socket || (!socket && silent > 250))) connect();
}, 50);

/** @param {Uint8Array<ArrayBuffer> | string} message */
const send = (message) => writing && socket?.send(message);

/** @param {string} text */
function type(text) {
  if (control.ariaPressed === "true" && /^[ @-~]$/.test(text)) text = String.fromCharCode(text.charCodeAt(0) & 31);
  control.ariaPressed = "false";
  send(new TextEncoder().encode(text));
}

terminal.onData(type);
terminal.onBinary((text) => send(Uint8Array.from(text, (letter) => letter.charCodeAt(0))));
terminal.attachCustomKeyEventHandler((event) => {
  if (!event.ctrlKey || (event.key !== "]" && event.code !== "BracketRight")) return true;
  event.preventDefault();
  byID("tabs").querySelector("a")?.focus();
  return false;
});
let settling = 0; // so that the program does not redraw for every size that a window passes through
new ResizeObserver(() => {
  clearTimeout(settling);
  settling = setTimeout(() => send(JSON.stringify({ type: "resize", ...size() })), 150);
}).observe(byID("terminal"));

takeover.addEventListener("click", () => {
  connect(true);
  terminal.focus();
});
for (const key of byID("keys").querySelectorAll("button")) {
  key.addEventListener("mousedown", (event) => event.preventDefault()); // so that a phone keeps its keyboard up
  key.addEventListener("click", () => {
    const { bytes } = key.dataset;
    if (bytes) type(terminal.modes.applicationCursorKeysMode ? bytes.replace("[", "O") : bytes);
    else control.ariaPressed = String(control.ariaPressed !== "true");
  });
}

terminal.textarea?.setAttribute("aria-label", "Terminal. Control and right bracket leaves it. The Text view suits a screen reader.");
connect();
if (matchMedia("(pointer: fine)").matches) terminal.focus();

// Makes a recovery kit here, so that its private key never reaches the cluster.
import { byID, toast } from "./page.js";

/**
 * Encodes a key as age writes it, in Bech32 (BIP 173).
 * @param {string} prefix
 * @param {Uint8Array} key
 */
function bech32(prefix, key) {
  const bits = [...key].map((byte) => byte.toString(2).padStart(8, "0")).join("");
  const words = (bits.match(/.{1,5}/g) ?? []).map((word) => parseInt(word.padEnd(5, "0"), 2));
  const codes = [...prefix].map((letter) => letter.charCodeAt(0));
  let sum = 1;
  for (const value of [...codes.map((code) => code >> 5), 0, ...codes.map((code) => code & 31), ...words, 0, 0, 0, 0, 0, 0]) {
    const top = sum >> 25;
    sum = [0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3].reduce((sum, term, i) => ((top >> i) & 1 ? sum ^ term : sum), ((sum & 0x1ffffff) << 5) ^ value);
  }
  const checksum = [25, 20, 15, 10, 5, 0].map((shift) => ((sum ^ 1) >> shift) & 31);
  return `${prefix}1${[...words, ...checksum].map((word) => "qpzry9x8gf2tvdw0s3jn54khce6mua7l"[word]).join("")}`;
}

/** @param {DOMStringMap} known */
async function makeKit({ cluster, signer }) {
  const pair = /** @type {CryptoKeyPair} */ (await crypto.subtle.generateKey("X25519", true, ["deriveBits"]));
  const secret = new Uint8Array(await crypto.subtle.exportKey("pkcs8", pair.privateKey)).slice(-32);
  const recipient = bech32("age", new Uint8Array(await crypto.subtle.exportKey("raw", pair.publicKey)));
  return { regent_kit: 1, cluster, signer, recipient, identity: bech32("age-secret-key-", secret).toUpperCase() };
}

/** @type {ReturnType<typeof makeKit> | undefined} */
let made; // once, so that every download is the kit that is used

byID("kit").addEventListener("click", async () => {
  const kit = await (made ??= makeKit(byID("kit").dataset)).catch(() => null);
  if (!kit) return toast("This browser cannot make the key. Run `regent backup kit --out FILE`.");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([`${JSON.stringify(kit, null, 2)}\n`], { type: "application/json" }));
  link.download = `regent-kit-${kit.recipient.slice(-6)}.json`;
  link.click();
  document.querySelector("[name=recipient]")?.setAttribute("value", kit.recipient);
});

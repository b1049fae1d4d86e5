// Keeps the page current, and says so when it cannot. The pages and their forms work without any script.

import { load, morph } from "./morph.js";

const CALM_MS = location.pathname === "/savings" ? 60000 : 15000;
/** While something is under way, the pause grows from the first of these to the second. */
const BUSY_MS = { first: 300, last: 4000 };

let pause = BUSY_MS.first;
let timer = 0;
/** Counts the refreshes, so that a slow one cannot overwrite a later one. */
let latest = 0;
let shownSince = new Date();

/** @param {string} text */
export function announce(text) {
  const announcer = document.getElementById("announcer");
  if (announcer) announcer.textContent = text;
}

/** @param {(string | Node)[]} cause Empty when the page is current. */
function showConnection(cause) {
  const time = shownSince.toLocaleTimeString([], { timeZoneName: "short" });
  const words = cause.length > 0 ? [`Out of date: this page is from ${time}. `, ...cause] : [];
  const banner = document.getElementById("connection");
  const text = words.map((word) => (word instanceof Node ? word.textContent : word)).join("");
  if (banner && banner.textContent !== text) banner.replaceChildren(...words);
  if (cause.length > 0) document.getElementById("freshness")?.replaceChildren("Out of date");
}

/** @param {Document} page */
function update(page) {
  const focused = document.activeElement;
  const control = focused?.closest("form.control");
  const state = control?.getAttribute("data-state");
  const top = focused instanceof HTMLElement && focused !== document.body ? focused.getBoundingClientRect().top : -1;
  for (const id of ["content", "freshness", "account"]) {
    const [old, fresh] = [document.getElementById(id), page.getElementById(id)];
    if (old && fresh) morph(old, fresh);
  }
  // The browser keeps the first visible element in place, but the reader is looking at the focused element.
  if (focused?.isConnected && top >= 0 && top < innerHeight && scrollY > 0) scrollBy(0, focused.getBoundingClientRect().top - top);
  // A button that has gone leaves the keyboard where it was, and not on a button with another meaning.
  const successor = focused?.isConnected ? focused : control;
  if (successor instanceof HTMLElement && successor !== document.activeElement) successor.focus({ preventScroll: true });
  if (control instanceof HTMLElement && control.dataset.state !== state) {
    announce(`${control.dataset.name}: ${control.dataset.state}`);
  }
  shownSince = new Date();
}

/** @returns {Promise<(string | Node)[] | null>} Why it failed, or null if a later refresh has begun. */
async function tryToUpdate() {
  const own = ++latest;
  const answer = await load(location.href).catch(() => null);
  if (own !== latest) return null;
  if (!answer) return ["The dashboard does not answer. Trying again."];
  if (answer.response.status === 401) {
    const link = Object.assign(document.createElement("a"), { href: location.pathname + location.search, textContent: "Sign in" });
    return ["Your session has ended. ", link];
  }
  if (!answer.response.ok || !answer.page.getElementById("content")) {
    return [answer.page.getElementById("problem")?.textContent ?? `The dashboard answers ${answer.response.status}. Trying again.`];
  }
  update(answer.page);
  return [];
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const cause = await tryToUpdate();
  if (!cause) return;
  showConnection(cause);
  schedule();
}

function schedule() {
  const isBusy = document.querySelector('[data-progress="busy"], #connection:not(:empty)');
  pause = Math.min(pause * 1.4, BUSY_MS.last);
  timer = setTimeout(refresh, isBusy ? pause : CALM_MS);
}

export function refreshNow() {
  pause = BUSY_MS.first;
  return refresh();
}

// The server shows times in the zone that this cookie names.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
// biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API is missing on plain HTTP.
document.cookie = `clusternap_zone=${zone}; path=/; max-age=31536000; samesite=lax`;
if (document.getElementById("freshness")?.dataset.zone === zone) schedule();
else refreshNow();

document.addEventListener("visibilitychange", refreshNow);
addEventListener("online", refreshNow);

// Presses without a reload, the question before ending another's hold, Copy buttons, and the filters.

import { announce, refreshNow } from "./live.js";
import { load } from "./morph.js";

const dialog = document.querySelector("dialog");

/** @param {string} name @param {string} [text] Left out, the last one is cleared. */
function showRefusal(name, text) {
  const control = document.querySelector(`form:not(#question)[data-name="${CSS.escape(name)}"]`);
  control?.querySelector("[data-local]")?.remove();
  if (!text) return;
  const label = Object.assign(document.createElement("span"), { className: "progress failed", textContent: text });
  label.dataset.local = "";
  control?.prepend(label);
  announce(`${name}: ${text}`);
  setTimeout(() => label.remove(), 30000);
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} button */
async function press(form, button) {
  const name = form.dataset.name ?? "";
  const body = new URLSearchParams([...new FormData(form, button)].map(([key, value]) => [key, String(value)]));
  dialog?.close();
  showRefusal(name);
  const answer = await load(form.action, { method: "POST", body, redirect: "manual" }).catch(() => null);
  const question = answer?.page.getElementById("question");
  if (question) {
    dialog?.replaceChildren(question);
    dialog?.showModal();
  } else if (!answer) {
    showRefusal(name, "There was no answer, so this may or may not have been done.");
  } else if (answer.response.type !== "opaqueredirect") {
    showRefusal(name, answer.page.getElementById("problem")?.textContent ?? `The dashboard answers ${answer.response.status}.`);
  } else if (form.matches(".change")) {
    form.reset();
    form.closest("details")?.removeAttribute("open");
    form.closest("details")?.querySelector("summary")?.focus();
    announce(`${name}: sent`);
  }
  await refreshNow();
}

// A press changes the buttons. A second click on the same spot was meant for the first button, and not for its successor.
const SECOND_CLICK = { ms: 3000, pixels: 8 };
let lastClick = { verb: "", x: 0, y: 0, at: -Infinity };
document.addEventListener("click", (event) => {
  const button = event.target instanceof Element ? event.target.closest("form.control button") : null;
  // A key press has no position.
  if (!(button instanceof HTMLButtonElement) || event.detail === 0) return;
  const isSameSpot = Math.hypot(event.clientX - lastClick.x, event.clientY - lastClick.y) <= SECOND_CLICK.pixels;
  const isSoon = event.timeStamp - lastClick.at < SECOND_CLICK.ms;
  if (isSameSpot && isSoon && button.value !== lastClick.verb) event.preventDefault();
  else lastClick = { verb: button.value, x: event.clientX, y: event.clientY, at: event.timeStamp };
});

document.addEventListener("submit", (event) => {
  if (event.target instanceof HTMLFormElement && event.target.matches(".control, .change, #question")) {
    event.preventDefault();
    press(event.target, event.submitter);
  }
});

dialog?.addEventListener("click", (event) => {
  if (event.target instanceof Element && event.target.closest(".cancel")) {
    event.preventDefault();
    dialog.close();
  }
});

document.addEventListener("click", async (event) => {
  const button = event.target instanceof Element ? event.target.closest("button.copy") : null;
  const code = button?.closest(".fix")?.querySelector("code");
  if (!button || !code) return;
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    getSelection()?.selectAllChildren(code);
    button.textContent = "Selected";
  }
  announce(button.textContent);
  setTimeout(() => (button.textContent = "Copy"), 2000);
});

// Dates outrank the month, so choosing a month clears them.
document.querySelector("#period [name=month]")?.addEventListener("change", () => {
  for (const date of document.querySelectorAll("#period [type=date]")) {
    if (date instanceof HTMLInputElement) date.value = "";
  }
});

// Back can show a page as it was left, with choices that were never applied to it.
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form.filters")) {
    if (form instanceof HTMLFormElement) form.reset();
  }
});

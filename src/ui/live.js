// Shows changes as they arrive. The page works without this.
import { restoreDrafts } from "./drafts.js";

const ASKS_EVERY_MS = 1500;

/** @param {string} text */
function say(text) {
  const news = document.getElementById("news");
  if (news && news.textContent !== text) Object.assign(news, { textContent: text, hidden: !text });
}

/**
 * Whether replacing the screen would take away what the user has typed or selected.
 * @param {HTMLElement} screen
 */
function isInUse(screen) {
  const isTyping = document.activeElement instanceof HTMLTextAreaElement;
  const hasTyped = [...screen.querySelectorAll("input")].some((field) => field.value !== field.defaultValue);
  return isTyping || hasTyped || Boolean(getSelection()?.toString());
}

/**
 * Keeps the open parts open, and the focus on its control if that is still there.
 * @param {HTMLElement} old
 * @param {HTMLElement} fresh
 */
function replace(old, fresh) {
  /** One with an id is known by that, and any other by its place. @param {HTMLDetailsElement} details @param {number} at */
  const name = (details, at) => details.id || at;
  const opened = new Map([...old.querySelectorAll("details")].map((details, at) => [name(details, at), details.open]));
  fresh.querySelectorAll("details").forEach((details, at) => (details.open = opened.get(name(details, at)) ?? details.open));
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  /** A button is the same one only if its whole form is. @param {Element} control */
  const identity = (control) => control.outerHTML + (control.closest("form")?.outerHTML ?? "");
  const heir = focused && [...fresh.querySelectorAll(focused.tagName)].find((it) => identity(it) === identity(focused));
  old.replaceWith(fresh);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

async function refresh() {
  const screen = document.getElementById("screen");
  const answer = await fetch("stamp");
  if (!answer.ok) throw new Error("another program has the address");
  if (!screen || (await answer.text()) === screen.dataset.stamp) return say("");
  const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  if (isInUse(screen)) return say("Something has changed. The page follows once you are done here.");
  for (const id of ["menu", "screen"]) {
    const [old, fresh] = [document.getElementById(id), page.getElementById(id)];
    if (old && fresh && old.innerHTML !== fresh.innerHTML) replace(old, fresh);
    else if (old && fresh) Object.assign(old.dataset, fresh.dataset);
  }
  restoreDrafts();
  say("");
}

async function follow() {
  if (!document.hidden) await refresh().catch(() => say("brain ui has ended, so this page is out of date."));
  setTimeout(follow, ASKS_EVERY_MS);
}

setTimeout(follow, ASKS_EVERY_MS);

// DOM helpers for every page. Text is inserted as text nodes, never as HTML.

import { sendRequest, SERVER_UNREACHABLE_MESSAGE, sleep } from "./api.js";

export const findElement = (selector, root = document) => root.querySelector(selector);
export const findElements = (selector, root = document) => [...root.querySelectorAll(selector)];

export function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

export function capitalizeSentence(text) {
  return /^[a-z]+ /.test(text) ? text[0].toUpperCase() + text.slice(1) : text;
}

/** Replaces # and b with accidental signs in "F#3" and "Bb major", but not in "Bass". */
export function formatAccidentals(text) {
  return text.replace(
    /\b([A-G])(#{1,2}|b{1,2})(?![a-z])/g,
    (_, letter, accidentals) => letter + accidentals.replaceAll("#", "♯").replaceAll("b", "♭"),
  );
}

export function showNotice(text, { failed = false } = {}) {
  const box = findElement("#notice");
  box.hidden = !text;
  box.classList.toggle("failed", failed);
  findElement("p", box).textContent = findElement(failed ? "#alert" : "#status").textContent = capitalizeSentence(text);
}

const SERVER_RESTORED_MESSAGE = "The server is back. Try that again.";
const getNoticeText = () => findElement("#notice p").textContent;
let serverPoll;

async function waitForServer() {
  while (getNoticeText() === SERVER_UNREACHABLE_MESSAGE) {
    await sleep(2000);
    if ((await sendRequest("/health").catch(() => null)) && getNoticeText() === SERVER_UNREACHABLE_MESSAGE)
      showNotice(SERVER_RESTORED_MESSAGE);
  }
}

export function showError(error) {
  showNotice(error.message, { failed: true });
  serverPoll ??= waitForServer().finally(() => (serverPoll = null));
}

/** Runs `action` with `button` marked aria-busy rather than disabled, so that it keeps keyboard focus. */
export async function runWithBusyState(button, action, onError = showError) {
  if (button.ariaBusy === "true") return;
  button.ariaBusy = "true";
  showNotice("");
  try {
    await action();
  } catch (error) {
    onError(error);
  } finally {
    button.ariaBusy = null;
  }
}

export function handleSubmit(form, action, onError) {
  form?.addEventListener("submit", (event) => {
    event.preventDefault();
    const button = event.submitter ?? findElement("button.primary", form);
    runWithBusyState(button, () => action(new FormData(form), button), onError);
  });
}

/** Delegates clicks on `selector`, so that it also covers elements inserted later. A double click counts once. */
export function handleClick(selector, action) {
  document.addEventListener("click", (event) => {
    const button = event.target.closest(selector);
    if (button && event.detail < 2) runWithBusyState(button, () => action(button.dataset, button));
  });
}

/** Wraps `fetchResult` so that only the latest call reaches `showResult`. Superseded calls settle as that call does. */
export function discardStaleResults(fetchResult, showResult) {
  let latest;
  return (...args) => {
    const current = fetchResult(...args).then(
      (result) => (latest === current ? showResult(result) : latest),
      (error) => (latest === current ? Promise.reject(error) : latest),
    );
    return (latest = current);
  };
}

// A click is lost if its button is replaced between the press and the release.
let refreshDeferredUntil = 0;
const deferRefreshFor =
  (ms) =>
  ({ key = " " }) =>
    key === " " && (refreshDeferredUntil = performance.now() + ms);
for (const name of ["pointerdown", "keydown"]) addEventListener(name, deferRefreshFor(5000), true);
// A <select> menu fires no pointerup, and on a touch screen the click follows pointerup after a delay.
for (const name of ["pointerup", "pointercancel", "keyup", "change"]) addEventListener(name, deferRefreshFor(80), true);

/** Refetches the current URL and replaces each `data-live` region with the element of the same id. */
export const refreshLiveRegions = discardStaleResults(
  async () => {
    const text = await (await sendRequest(location.href)).text();
    while (performance.now() < refreshDeferredUntil) await sleep(20);
    return new DOMParser().parseFromString(text, "text/html");
  },
  (newDocument) => {
    const focused = document.activeElement;
    for (const region of findElements("[data-live]")) {
      const replacement = newDocument.getElementById(region.id);
      if (replacement && !region.isEqualNode(replacement)) region.replaceWith(replacement);
    }
    if (!focused.isConnected) (document.getElementById(focused.id) ?? findElement("main")).focus({ preventScroll: true });
  },
);

/** Calls `update` every `getIntervalMs()` ms while the page is visible, until that is falsy. Success clears the last error. */
export async function pollWhileVisible(update, getIntervalMs) {
  for (let lastErrorText; getIntervalMs();) {
    await sleep(getIntervalMs());
    if (document.hidden) continue;
    try {
      await update();
      if ([SERVER_UNREACHABLE_MESSAGE, SERVER_RESTORED_MESSAGE, lastErrorText].includes(getNoticeText())) showNotice("");
    } catch (error) {
      showError(error);
      lastErrorText = capitalizeSentence(error.message);
    }
  }
}

/** Stores the input of `form` in sessionStorage under `key`, to survive a reload or sign-in. Returns a function that clears it. */
export function persistDraft(form, key) {
  const draft = JSON.parse(sessionStorage.getItem(key)) ?? {};
  for (const [name, value] of Object.entries(draft)) {
    const field = form.elements.namedItem(name);
    if (!field) continue;
    field.value = value;
    field.closest("details")?.setAttribute("open", "");
  }
  form.addEventListener("input", ({ target }) => {
    draft[target.name] = target.value;
    sessionStorage.setItem(key, JSON.stringify(draft));
  });
  return () => sessionStorage.removeItem(key);
}

// What every screen does: sends the token with a change, shows that it is busy, and keeps live parts up to date.
import "./frames.js";

const given = document.querySelector("meta[name=token]");
if (given) {
  // Unlike a cookie, this storage is not shared with other ports.
  localStorage.setItem("token", given.content);
  const address = new URL(location);
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

document.addEventListener("formdata", ({ target, formData }) => {
  if (target.getAttribute("method") === "post") formData.set("token", localStorage.getItem("token"));
}, true);

/** Send a form, or an object of values, without leaving the page. */
export function post(path, values, options = {}) {
  const body = new URLSearchParams(values instanceof HTMLFormElement ? new FormData(values) : values);
  body.set("token", localStorage.getItem("token"));
  return fetch(path, { method: "POST", body, ...options });
}

/** Replace the elements that a selector finds by those with their ids in some HTML of the workspace's own. */
export function swap(html, selector) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement?.id;
  for (const old of document.querySelectorAll(selector)) {
    const fresh = page.getElementById(old.id);
    if (!fresh) continue;
    for (const each of old.querySelectorAll("details[id]")) page.getElementById(each.id)?.toggleAttribute("open", each.open);
    if (fresh.isEqualNode(old) || (old.matches("[data-once]") && old.childElementCount)) continue;
    if (old.matches("[role=status]")) {  // A screen reader tells of a change only in an element that stays.
      old.replaceChildren(...fresh.childNodes);
      old.dataset.live &&= fresh.dataset.live;
      continue;
    }
    const scrolled = [...old.querySelectorAll(".scroll")].map((each) => each.scrollLeft);
    old.replaceWith(fresh);
    fresh.querySelectorAll(".scroll").forEach((each, index) => { each.scrollLeft = scrolled[index] ?? 0; });
  }
  if (focused && document.activeElement === document.body) document.getElementById(focused)?.focus({ preventScroll: true });
}

function busy(control) {
  document.body.classList.add("loading");
  control?.setAttribute("aria-busy", "true");
}

function idle() {
  document.body.classList.remove("loading");
  for (const each of document.querySelectorAll(":is(button, a)[aria-busy]")) each.removeAttribute("aria-busy");
}

addEventListener("pageshow", idle);
addEventListener("submit", (event) => {
  if (event.submitter?.hasAttribute("aria-busy")) event.preventDefault();
  if (event.target.matches("[data-download]")) event.target.querySelector("[role=status]").hidden = false;
  else if (!event.defaultPrevented) busy(event.submitter);
});
addEventListener("click", (event) => {
  if (event.target.closest("[data-back]")) history.back();
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(event.target);
  // A row of a table leads where its first link does.
  const isPlain = !event.target.closest("a, button") && getSelection().isCollapsed;
  if (isPlain) event.target.closest("tr[data-leads]")?.querySelector("a")?.click();
  const link = event.target.closest("a[href^='/']:not([download], [target], [href*='#'])");
  if (link && !(event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) busy();
});
addEventListener("change", ({ target }) => {
  if (target.matches("[data-submit]")) target.form.requestSubmit();
});
addEventListener("keydown", (event) => {
  const menu = document.querySelector(".menu[open]");
  if (event.key === "Escape" && menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});

// A part with `data-live="SECONDS"` and an id is read again that often, from this address or its `data-source`.
// With `data-once` it is only filled while it is empty, so that it may hold a form.
let isPressed = false;
addEventListener("pointerdown", () => { isPressed = true; });
for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, () => { isPressed = false; });

function isInUse() {
  const focused = document.activeElement;
  const wouldLoseFocus = focused?.closest("[data-live]:not([data-once])") && (!focused.id || focused.matches("input, textarea, select"));
  return isPressed || wouldLoseFocus || !getSelection().isCollapsed || document.body.matches(".loading");
}

async function refresh(part) {
  const banner = document.getElementById("offline");
  try {
    const reply = await fetch(part.dataset.source ?? location.href);
    const html = await reply.text();
    if (reply.ok && !isInUse()) swap(html, "[data-live]");
    const cause = new DOMParser().parseFromString(reply.ok ? "" : html, "text/html").querySelector("main p");
    banner.textContent = `This page is out of date. ${cause?.textContent ?? ""}`;
    banner.hidden = reply.ok;
  } catch {
    banner.textContent = "The server does not answer, so this page is out of date. Runs go on without it.";
    banner.hidden = false;
  }
}

// A large library is read less often, so that looking at it leaves the machine to the runs.
(function follow(took) {
  const part = document.querySelector("[data-live]");
  setTimeout(async () => {
    const began = performance.now();
    if (part && !document.hidden) await refresh(part);
    follow(performance.now() - began);
  }, Math.max(1000 * (part?.dataset.live ?? 1), 3 * took));
})(0);

// A job's editor. The server makes each change to the text, and answers with the page as it is then.
import { post, swap } from "./workspace.js";

const PLACES = `[data-in-rows] { outline: 2px solid #2563c9 !important; outline-offset: 1px !important }
[data-in-field] { background: #ffe58a !important; color: #1b2028 !important; box-shadow: 0 0 0 1px #c98a00 !important }`;
const byId = (id) => document.getElementById(id);
const editor = byId("editor"), form = byId("job"), text = byId("text");
let turn = Promise.resolve(), typing, isLeaving = false, checked = text.value;

function numberLines() {
  const count = text.value.split("\n").length, gutter = byId("gutter");
  const wrong = new Set([...document.querySelectorAll("[data-line]")].map((each) => Math.min(each.dataset.line, count)));
  text.rows = count;
  text.setAttribute("aria-invalid", wrong.size > 0);
  while (gutter.children.length > count) gutter.lastChild.remove();
  for (let n = gutter.children.length; n < count; n++) gutter.appendChild(document.createElement("div")).append(n + 1);
  [...gutter.children].forEach((each, at) => each.classList.toggle("wrong", wrong.has(at + 1)));
}

function showPlaces() {
  const page = byId("page")?.contentDocument, { framed = "", marked = "{}" } = byId("preview").dataset;
  if (!page) return;
  const rows = new Set(framed.split(" ")), fields = JSON.parse(marked);
  for (const each of Document.prototype.querySelectorAll.call(page, "[data-n]")) {
    each.toggleAttribute("data-in-rows", rows.has(each.dataset.n));
    each.toggleAttribute("data-in-field", each.dataset.n in fields);
  }
}

function prepare() {
  const page = byId("page").contentDocument;
  const style = Document.prototype.createElement.call(page, "style");
  Document.prototype.querySelector.call(page, "head").append(Object.assign(style, { textContent: PLACES }));
  showPlaces();
  const first = Document.prototype.querySelector.call(page, "[data-in-rows], [data-in-field]");
  if (first) page.defaultView.scrollBy(0, first.getBoundingClientRect().top - 48);
}

function show(view) {
  editor.dataset.view = view;
  for (const each of editor.querySelectorAll("[data-show]")) each.setAttribute("aria-pressed", each.dataset.show === view);
}

function take(html, page, sent, action) {
  const focused = document.activeElement, typed = focused.matches("input[data-typed], #address") && focused.value;
  swap(html, "[data-part]");
  if (typed !== false && action !== "look" && byId(focused.id)) {  // What is being typed outlasts the answer to an earlier change.
    Object.assign(byId(focused.id), { value: typed }).setAttribute("data-typed", "");
  }
  const viewer = page.getElementById("viewer");
  const isOther = viewer.dataset.source !== byId("viewer").dataset.source || !byId("page");
  if (isOther && !viewer.hasAttribute("data-unreadable")) byId("viewer").replaceWith(viewer);
  checked = page.getElementById("text").value;
  if (text.value === sent && sent !== checked) text.value = checked;
  numberLines();
  showPlaces();
  if (action !== "check") document.querySelector("#notices > *, #tried > *")?.scrollIntoView({ block: "nearest" });
}

async function send(values) {
  const sent = text.value, banner = byId("offline");
  try {
    const reply = await post("/job/change", { ...Object.fromEntries(new FormData(form)), view: editor.dataset.view, ...values });
    if ((isLeaving = reply.redirected)) return location.replace(reply.url);
    const html = await reply.text(), page = new DOMParser().parseFromString(html, "text/html");
    banner.hidden = Boolean(page.getElementById("editor"));
    banner.textContent = `Nothing was done, and your text is still here. ${page.querySelector("main p")?.textContent ?? ""}`;
    if (banner.hidden) take(html, page, sent, values.do);
    if (reply.ok && values.purpose === "rows") form.elements.purpose.value = "text";
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    banner.textContent = "The server does not answer, so nothing was done. Your text is still here.";
    banner.hidden = false;
  }
}

/** Changes go one at a time, since each is made to the text that the one before it gave. */
function change(values, control) {
  clearTimeout(typing);
  control?.setAttribute("aria-busy", "true");
  const mine = turn = turn.then(() => isLeaving || send(values)).catch(reportError).finally(() => {
    control?.removeAttribute("aria-busy");
    if (turn === mine) editor.removeAttribute("data-waiting");
  });
  editor.setAttribute("data-waiting", "");
}

function valuesOf(control) {
  control.removeAttribute("data-typed");
  const { do: action, key = "", position = "" } = control.dataset;
  return { do: action, part: key, position, value: control.value };
}

editor.addEventListener("input", ({ target }) => {
  if (target !== text) return target.matches("input[data-do]") && target.setAttribute("data-typed", "");
  numberLines();
  clearTimeout(typing);
  typing = setTimeout(() => change({ do: "check" }), 400);
});
editor.addEventListener("change", ({ target }) => target.matches("[data-do]") && change(valuesOf(target)));
// A field that was drawn anew while it was typed in has no change to tell of.
editor.addEventListener("focusout", ({ target }) => setTimeout(() => {
  if (target.isConnected && target.matches("[data-do][data-typed]")) change(valuesOf(target));
}));
editor.addEventListener("submit", (event) => {
  if (!event.target.dataset.do) return;
  event.preventDefault();
  change({ do: event.target.dataset.do, value: event.target.elements.value.value }, event.submitter);
});
editor.addEventListener("click", ({ target }) => {
  isLeaving ||= Boolean(target.closest("[data-discard]"));
  const button = target.closest("button:not([aria-busy])");
  if (button?.dataset.do) change(valuesOf(button), button.dataset.do === "remove" ? null : button);
  if (button?.dataset.show) show(button.dataset.show);
  if (button?.dataset.line) {
    const lines = text.value.split("\n"), at = Math.min(button.dataset.line, lines.length) - 1;
    const start = lines.slice(0, at).reduce((sum, line) => sum + line.length + 1, 0);
    show("yaml");
    text.focus({ preventScroll: true });
    text.setSelectionRange(start, start + lines[at].length);
    byId("gutter").children[at].scrollIntoView({ block: "center" });
  }
});
editor.addEventListener("pointed", ({ detail }) => change({ do: "point", value: detail.n, purpose: form.elements.purpose.value }));
editor.addEventListener("ready", prepare);
addEventListener("keydown", (event) => {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  document.activeElement.blur();
  byId("save").click();
});
addEventListener("beforeunload", (event) => {
  if (!isLeaving && (text.value !== checked || byId("state").hasAttribute("data-changed"))) event.preventDefault();
});

numberLines();
if (byId("page")?.hasAttribute("data-ready")) prepare();

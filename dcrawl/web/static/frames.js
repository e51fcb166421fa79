// An archived page runs no script, so all that happens in its frame is done from here.
//
// With data-frame="point", choosing an element sends the frame a `pointed` event, whose detail has its number `n`, its
// `tag` and its `text`. The arrow keys move among the elements, and Enter chooses. With data-frame="select", selecting
// words sends `selected`, whose detail has their `text`. Each frame sends `ready` when its page can be read.
// The element whose id is the frame's and "-unmarked" is shown if nothing in the page is highlighted.

const POINTER = "[data-pointer] { outline: 2px dashed #1d5fc4 !important; outline-offset: 1px !important; cursor: crosshair }";
const prepared = new WeakSet();

function send(frame, name, detail) {
  frame.dispatchEvent(new CustomEvent(name, { detail, bubbles: true }));
}

const find = (page, selector) => [...page.querySelectorAll(selector)];

/** Show what is highlighted, even if the page hides it. Says whether any is to be seen. */
function reveal(page) {
  const marks = find(page, "[data-mark], [data-row]");
  // Many pages hide their body until a script has run.
  for (const mark of [page.body, ...marks.slice(0, 200)]) {
    for (let each = mark; each; each = each.parentElement) {
      if (each.localName === "details") each.open = true;
      each.hidden = false;
      const style = getComputedStyle(each), force = (name, value) => each.style.setProperty(name, value, "important");
      if (style.display === "none") force("display", "revert");
      if (style.visibility !== "visible") force("visibility", "visible");
      if (style.opacity === "0") force("opacity", "1");
      if (style.overflowY !== "visible" && style.height === "0px") ["height", "max-height"].forEach((name) => force(name, "revert"));
    }
  }
  const first = marks.find((each) => each.matches("[data-mark]")) ?? marks[0], height = page.defaultView.innerHeight;
  if (first?.getBoundingClientRect().top > height / 2) {
    const [left, top] = [scrollX, scrollY];  // The workspace's page would move too.
    first.style.scrollMarginTop = `${height / 3}px`;
    first.scrollIntoView({ behavior: "instant" });
    scrollTo(left, top);
  }
  return marks.some((each) => each.matches("[data-mark]") && each.getClientRects().length);
}

function allowPointing(frame, page) {
  page.head.append(Object.assign(page.createElement("style"), { textContent: POINTER }));
  let current = null;
  const pointAt = (element) => {
    if (!element) return;
    current?.removeAttribute("data-pointer");
    (current = element).setAttribute("data-pointer", "");
  };
  const choose = () => current && send(frame, "pointed", {
    n: Number(current.dataset.n), tag: current.localName, text: current.innerText.trim().slice(0, 200),
  });
  page.addEventListener("mouseover", ({ target }) => pointAt(target.closest("[data-n]")));
  page.addEventListener("click", (event) => {
    event.preventDefault();
    pointAt(event.target.closest("[data-n]"));
    choose();
  });
  page.addEventListener("keydown", (event) => {
    const all = find(page, "body [data-n]").filter((each) => each.checkVisibility());
    const at = all.indexOf(current), outer = current?.parentElement?.closest("[data-n]");
    const after = all.slice(at + 1).find((each) => !current?.contains(each));
    const moves = { ArrowDown: after, ArrowUp: all[at - 1], ArrowRight: all[at + 1], ArrowLeft: outer };
    if (event.key === "Enter") choose();
    else if (event.key in moves) pointAt(moves[event.key]);
    else return;
    event.preventDefault();
    current?.scrollIntoView({ block: "nearest" });
  });
}

function prepare(frame) {
  const page = frame.contentDocument;
  const isThere = page && page.URL !== "about:blank" && page.readyState === "complete";
  isThere ? frame.removeAttribute("aria-busy") : frame.setAttribute("aria-busy", "true");
  if (!isThere || prepared.has(page)) return;
  prepared.add(page);
  frame.classList.toggle("themed", page.documentElement.id === "themed");  // A site's own page stays light.
  const isMarked = reveal(page), lacking = document.getElementById(`${frame.id}-unmarked`);
  if (lacking) lacking.hidden = isMarked;
  if (frame.dataset.frame === "point") allowPointing(frame, page);
  if (frame.dataset.frame === "select") {
    page.addEventListener("selectionchange", () => {
      const text = page.getSelection().toString().trim();
      if (text) send(frame, "selected", { text });
    });
  }
  frame.dataset.ready = "";
  send(frame, "ready");
}

document.addEventListener("load", ({ target }) => target.matches?.("iframe[data-frame]") && prepare(target), true);
document.querySelectorAll("iframe[data-frame]").forEach(prepare);

// The steps of research: quoting what is selected, citing a claim, and not losing what was typed.
const byId = (id) => document.getElementById(id);

for (const field of document.querySelectorAll("input[name=by]")) field.value ||= localStorage.getItem("name") ?? "";

let isLeaving = false;
addEventListener("input", ({ target }) => target.closest("[data-guarded]")?.setAttribute("data-unsaved", ""));
addEventListener("submit", ({ target }) => {
  isLeaving = true;
  if (target.elements.by?.value) localStorage.setItem("name", target.elements.by.value);
});
addEventListener("pageshow", () => { isLeaving = false; });
addEventListener("beforeunload", (event) => {
  if (!isLeaving && document.querySelector("[data-unsaved]")) event.preventDefault();
});

function quote(words) {
  // The claim starts as its quotation, until it is put in other words.
  const statement = byId("statement"), line = words.replace(/\s+/g, " ");
  if (["", byId("quote").value].includes(statement.value)) statement.value = line;
  byId("quote").value = line;
}

function cite(number) {
  const answer = byId("answer"), before = answer.value.slice(0, answer.selectionEnd);
  const at = before.length - /[.!?]?$/.exec(before)[0].length, mark = `${/[^\s\]]$/.test(before.slice(0, at)) ? " " : ""}[${number}]`;
  answer.setRangeText(mark, at, at);
  answer.focus();
  answer.setSelectionRange(before.length + mark.length, before.length + mark.length);
  answer.dispatchEvent(new Event("input", { bubbles: true }));
}

addEventListener("selected", ({ detail }) => quote(detail.text));
addEventListener("click", (event) => {
  const citing = event.target.closest("[data-cite]"), view = event.target.closest("a[data-view]");
  isLeaving ||= Boolean(event.target.closest("[data-discard]"));
  if (citing) cite(citing.dataset.cite);
  if (event.target.id === "use-nearest") {
    quote(byId("nearest").textContent);
    byId("quote").focus();
  }
  if (view) {  // Only the frame changes, so that the form keeps what is in it.
    event.preventDefault();
    byId("page").removeAttribute("data-ready");
    byId("page").src = view.href;
    byId("claim").elements.view.value = view.dataset.view;
    for (const each of view.parentElement.children) each.ariaCurrent = each === view ? "page" : null;
  }
}, true);

// A report is shown without its links, but a citation still leads to its claim.
function followCitations() {
  const page = byId("report").contentDocument;
  for (const link of Document.prototype.querySelectorAll.call(page, "[data-link]")) {
    const claim = Document.prototype.getElementById.call(page, `claim-${/^\[?(\d+)\]?$/.exec(link.textContent)?.[1]}`);
    if (!claim) continue;
    const follow = () => page.defaultView.scrollBy(0, claim.getBoundingClientRect().top - 16);
    Object.assign(link, { tabIndex: 0, role: "link" }).style.cursor = "pointer";
    link.addEventListener("click", follow);
    link.addEventListener("keydown", ({ key }) => key === "Enter" && follow());
  }
}
byId("report")?.addEventListener("ready", followCitations);
if (byId("report")?.hasAttribute("data-ready")) followCitations();

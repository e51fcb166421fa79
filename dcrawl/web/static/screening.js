// Screening by keyboard. A key is applied to the work that is on the screen, and shows the next before any request is made.
import { Outbox } from "./outbox.js";

const byId = (id) => document.getElementById(id);
const given = JSON.parse(byId("given").textContent), { works, reasons, stage, by } = given;
const SAID = { include: "Included", exclude: "Excluded", unsure: "Unsure", not_retrieved: "Not retrieved", undecided: "Undecided" };
const TONES = { include: "good", exclude: "bad", unsure: "warn" };
const READ_AHEAD = 500;  // works
const undoable = [], outbox = new Outbox(given.collection, given.place, { unsealed: given.unsealed, isHeld: given.is_held }, showSaving);
let at = 0, done = given.done, hasMore = given.has_more, lastLoaded = works.at(-1)?.id, isLoading = false;

const count = (number, one) => `${number.toLocaleString("en")} ${one}${number === 1 ? "" : "s"}`;
const isOpen = (work) => work.decision === "undecided";
const said = ({ decision, reason }) => SAID[decision] + (reason ? `: ${reason}` : "");

function mark(work, { decision, reason }) {
  done += isOpen(work) - (decision === "undecided");
  Object.assign(work, { decision, reason });
}

function record(work, choice) {
  outbox.add({ work: work.id, members: work.members, stage, by, ...choice });  // If this fails, the work stays undecided.
  mark(work, choice);
}

/** The next that is undecided, which is one that was skipped once there is no other. */
function nextOpen(from) {
  const later = works.findIndex((work, place) => place >= from && isOpen(work));
  const place = later < 0 && !hasMore ? works.findIndex(isOpen) : later;
  return place < 0 ? works.length : place;
}

function decide(decision, reason = null) {
  const work = works[at];
  if (!work) return;
  if (decision === "exclude" && !reason && stage === "full_text") return byId("reason").focus();
  const before = { decision: work.decision, reason: work.reason };
  record(work, { decision, reason });
  undoable.push([at, before]);
  leaveReason();
  byId("last").textContent = `${said(work)} · ${work.title}`;
  show(given.is_history ? at + 1 : nextOpen(at + 1));
  if (!works[at] && !hasMore) outbox.seal();
}

function undo() {
  if (!undoable.length) return;
  const [place, before] = undoable.at(-1);
  record(works[place], before);
  undoable.pop();
  byId("last").textContent = `Taken back · ${works[place].title}`;
  show(place);
}

function show(place) {
  at = Math.max(0, Math.min(place, works.length));
  const work = works[at];
  byId("work").hidden = !work;
  byId("finished").hidden = Boolean(work) || hasMore;
  byId("loading").hidden = Boolean(work) || !hasMore;
  byId("controls").disabled = !work;
  byId("undo").disabled = !undoable.length;
  byId("progress").value = done;
  byId("done").textContent = done.toLocaleString("en");
  byId("left").textContent = count(works.filter(isOpen).length, "skipped work");
  byId("left").parentElement.hidden = !works.some(isOpen);
  if (work) {
    byId("work").dataset.id = work.id;
    for (const name of ["id", "title", "byline"]) byId(`work-${name}`).textContent = work[name];
    byId("work-abstract").textContent = work.abstract ?? "No source has an abstract of it.";
    byId("work-abstract").classList.toggle("soft", !work.abstract);
    byId("retracted").hidden = !work.is_retracted;
    Object.assign(byId("own"), { hidden: isOpen(work), textContent: said(work), className: `badge ${TONES[work.decision] ?? "plain"}` });
    const copies = work.documents.map((doc) => ["The collected copy", `/row?${new URLSearchParams({ c: given.collection, doc })}`]);
    byId("links").replaceChildren(...[...copies, ...work.link ? [[work.link, work.link]] : []].map(([label, href]) => (
      Object.assign(document.createElement("a"), { textContent: label, href, target: "_blank", rel: "noopener noreferrer" })
    )));
    if (byId("work").getBoundingClientRect().top < 0) byId("work").scrollIntoView();
  }
  showSaving();
  if (hasMore && works.length - at < READ_AHEAD) loadMore();
}

function take(more) {
  const known = new Set(works.map((work) => work.id)), unsent = outbox.unsent.filter((each) => each.stage === stage && each.by === by);
  works.push(...more.filter((work) => !known.has(work.id)));
  for (const each of unsent) works.filter((work) => work.id === each.work).forEach((work) => mark(work, each));
}

async function loadMore() {
  if (isLoading) return;
  isLoading = true;
  try {
    const query = new URLSearchParams(location.search);
    query.set("after", lastLoaded);
    const more = await (await fetch(`/screening/works?${query}`)).json();
    take(more.works);
    [hasMore, lastLoaded] = [more.has_more, more.works.at(-1)?.id];
  } catch {
    await new Promise((resume) => { setTimeout(resume, 3000); });
  }
  isLoading = false;
  show(at);
}

function showSaving() {
  const { unsent, unsealed, isHeld } = outbox, fault = outbox.fault ?? outbox.sealFault;
  byId("saving").textContent = unsent.length ? `Saving ${count(unsent.length, "decision")}…`
    : unsealed ? `Saved. ${count(unsealed, "decision")} to be sealed.` : "All decisions are sealed.";
  byId("seal").hidden = !unsealed || isHeld;
  byId("held").hidden = !isHeld;
  byId("fault").hidden = !fault;
  const kept = outbox.fault && unsent.length ? ` This browser keeps ${count(unsent.length, "decision")}, and goes on trying to send them.` : "";
  if (fault && byId("cause").textContent !== fault + kept) byId("cause").textContent = fault + kept;
}

function offer(reason) {
  const button = byId("reason-button").content.firstElementChild.cloneNode(true), number = byId("reasons").childElementCount + 1;
  button.dataset.reason = button.lastElementChild.textContent = reason;
  if (number > 9) button.firstElementChild.remove();
  else button.dataset.key = button.ariaKeyShortcuts = button.firstElementChild.textContent = number;
  byId("reasons").append(button);
}

/** As it is spelt in the list, to which a new one is added. */
function typedReason() {
  const typed = byId("reason").value.trim(), fold = (text) => text.toLowerCase().replace(/\s+/g, " ").replace(/\.+$/, "");
  const known = /^\d$/.test(typed) ? reasons[typed - 1] : reasons.find((each) => fold(each) === fold(typed));
  if (known || !/\p{L}|\d\d/u.test(typed)) return known ?? null;
  reasons.push(typed);
  offer(typed);
  return typed;
}

function leaveReason() {
  byId("reason").value = "";
  if (document.activeElement === byId("reason")) byId("main").focus({ preventScroll: true });
}

const ACTIONS = { undo, previous: () => show(at - 1), next: () => show(at + 1), seal: () => outbox.seal(), type: () => byId("reason").focus() };

addEventListener("click", ({ target, detail }) => {
  const { decision, reason, act } = target.closest("button, [data-act]")?.dataset ?? {};
  // Neither the second half of a double click, nor Space pressed to scroll, may judge the next work.
  if (decision && detail) byId("main").focus({ preventScroll: true });
  if (decision && detail < 2) decide(decision, reason ?? (decision === "exclude" ? typedReason() : null));
  else if (act) ACTIONS[act]();
});

addEventListener("keydown", (event) => {
  if (event.target.id === "reason" && event.key === "Escape") leaveReason();
  if (event.repeat && event.key === "Enter") event.preventDefault();
  if (event.target.matches("input:not([type=checkbox]), select, textarea") || event.altKey || !byId("shortcuts").checked) return;
  // On a keyboard of another script, or one whose digits need Shift, a key is known by its place.
  const key = (/^([a-z\d]|Arrow\w+)$/i.test(event.key) ? event.key : /^(?:Key|Digit)(.)$/.exec(event.code)?.[1] ?? "").toLowerCase();
  const button = key && document.querySelector(`[data-key="${key}"]`);
  if (!button || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) button.click();  // A key that is held must not judge works unseen.
});

byId("typed").addEventListener("submit", (event) => {
  event.preventDefault();
  const reason = typedReason();
  if (reason) decide("exclude", reason);
});
addEventListener("beforeunload", (event) => {
  if (outbox.fault && outbox.unsent.length) event.preventDefault();
});

localStorage.setItem("name", by);
reasons.forEach(offer);
take([]);
show(given.is_history ? 0 : nextOpen(0));
outbox.send();

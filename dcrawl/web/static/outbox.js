// Decisions on their way to the server. Each stays in this browser's storage until the server has it on disk.
import { post } from "./workspace.js";

const SEAL_AT = 200, SEAL_AFTER = 180_000, RETRY_AFTER = 3000;  // decisions; milliseconds without one; milliseconds

export class Outbox {
  /** `changed` is called whenever `unsent`, `unsealed`, `isHeld`, `fault` or `sealFault` may have. */
  constructor(collection, place, { unsealed, isHeld }, changed) {
    Object.assign(this, { collection, key: `decisions ${place}`, unsealed, isHeld, changed, fault: null, sealFault: null });
    addEventListener("pagehide", () => this.#leave());
  }

  get unsent() {
    return JSON.parse(localStorage.getItem(this.key) ?? "[]");
  }

  add(decision) {
    localStorage.setItem(this.key, JSON.stringify([...this.unsent, { ...decision, token: crypto.randomUUID() }]));
    this.send();
  }

  seal() {
    this.wantsSeal = true;
    this.send();
  }

  /** One request at a time, so that they arrive in the order in which they were made. */
  async send() {
    if (this.isSending) return;
    clearTimeout(this.timer);
    this.isSending = true;
    let hasFailed = false;
    const isSealDue = () => this.wantsSeal || (!hasFailed && !this.isHeld && this.unsealed >= SEAL_AT);
    try {
      for (let batch; (batch = this.unsent.slice(0, 500)).length || isSealDue() || this.fault;) {
        const seal = isSealDue() && batch.length === this.unsent.length;
        if (seal) this.wantsSeal = false;
        const reply = await post("/screening/decisions", this.#form(batch, seal));
        if (!reply.ok) throw new Error(causeIn(await reply.text()));
        const { unsealed, is_held: isHeld, seal_fault: sealFault } = await reply.json();
        const sent = new Set(batch.map((each) => each.token));
        localStorage.setItem(this.key, JSON.stringify(this.unsent.filter((each) => !sent.has(each.token))));
        Object.assign(this, { unsealed, isHeld, fault: null }, seal && { sealFault });
        hasFailed ||= seal && unsealed > 0;
        this.changed();
      }
    } catch (error) {
      this.fault = error instanceof TypeError ? "The server does not answer." : error.message;
    }
    this.isSending = false;
    if (this.fault) this.timer = setTimeout(() => this.send(), RETRY_AFTER);
    else if (this.isHeld) this.timer = setTimeout(() => this.seal(), 3 * RETRY_AFTER);
    else if (this.unsealed) this.timer = setTimeout(() => this.seal(), SEAL_AFTER);
    this.changed();
  }

  #form(batch, seal) {
    return { c: this.collection, decisions: JSON.stringify(batch), seal: seal ? "1" : "" };
  }

  /** A browser sends only a little for a page that is closing. The rest goes when this screen is next opened. */
  #leave() {
    const batch = this.unsent.slice(0, 50);
    if (batch.length || this.unsealed) post("/screening/decisions", this.#form(batch, true), { keepalive: true }).catch(() => {});
  }
}

function causeIn(html) {
  return new DOMParser().parseFromString(html, "text/html").querySelector("main p")?.textContent ?? "The server refused them.";
}

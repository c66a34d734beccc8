// The lists beside the text: the labels, the answers so far, and those among them that `audit` suspects.
import { byId, call, captions, count, html } from "./labels.js";

export class Lists {
  // `reopen(ids)` shows the first of these texts again, and then the others.
  constructor(reopen) {
    Object.assign(this, { reopen, panel: "labels", suspects: [], shownId: null, revision: null, asked: 0 });
    for (const button of document.querySelectorAll("[data-panel]")) {
      button.addEventListener("click", () => this.open(button.dataset.panel));
    }
    byId("history-search").addEventListener("input", () => this.loadHistory());
  }

  open(panel) {
    this.reveal(panel);
    if (panel === "history") this.loadHistory();
    if (panel === "suspects") this.loadSuspects();
  }

  reveal(panel, isPassing = false) {
    if (!isPassing) this.panel = panel;
    for (const button of document.querySelectorAll("[data-panel]")) {
      button.ariaPressed = button.dataset.panel === panel;
      byId(button.dataset.panel).hidden = button.dataset.panel !== panel;
    }
  }

  // A search for a label brings the labels forward only until the next text.
  noteQuestion(id) {
    this.shownId = id;
    this.reveal(this.panel);
    for (const line of document.querySelectorAll(".answer")) line.classList.toggle("current", line.value === id);
  }

  noteRevision(revision) {
    if (revision !== this.revision && this.panel === "history") this.loadHistory();
    this.revision = revision;
  }

  noteAnswer(id) {
    if (!this.suspicionOf(id)) return;
    this.suspects = this.suspects.filter((line) => line.id !== id);
    this.drawSuspects();
  }

  suspicionOf(id) {
    return this.suspects.find((line) => line.id === id);
  }

  async loadHistory() {
    const number = ++this.asked, query = byId("history-search").value;
    const { total, lines, message } = await call("history", { query }).catch((error) => error);
    if (number !== this.asked) return;
    const some = total > lines?.length ? `The newest ${lines.length} of ${count(total)}` : `${total} found`;
    const summary = message ?? (total ? `${some}. Choose one to change it.` : "No answers.");
    this.draw("history", summary, lines ?? [], ({ id }) => [id]);
  }

  async loadSuspects() {
    this.draw("suspects", "Judging each answer by a model that has not learned it…", []);
    const { lines, message } = await call("suspects").catch((error) => error);
    this.suspects = lines ?? [];
    this.drawSuspects(message);
  }

  drawSuspects(problem) {
    const lines = this.suspects, ids = lines.map(({ id }) => id);
    const advice = `${lines.length} left, the most doubtful first. Choose one to start there. Many are the model's own mistakes.`;
    const summary = problem ?? (lines.length ? advice : "No answer is under suspicion.");
    this.draw("suspects", summary, lines, ({ id }) => ids.slice(ids.indexOf(id)));
  }

  draw(panel, summary, lines, idsFrom) {
    byId(panel).querySelector("p").textContent = summary;
    byId(panel).querySelector("ol").replaceChildren(...lines.map((line) => {
      const doubt = line.suggested ? `, or ${captions([line.suggested])}?` : "";
      const className = line.id === this.shownId ? "answer current" : "answer";
      const button = html("button", { type: "button", className, value: line.id },
        html("span", { dir: "auto" }, line.text), html("bdi", { className: "hint" }, captions(line.labels) + doubt));
      button.addEventListener("click", () => this.reopen(idsFrom(line)));
      return html("li", {}, button);
    }));
  }
}

// The text under review: its fields, the other columns that the person wants to see, and the words that decided.
import { byId, call, captions, html } from "./labels.js";

const LONG_TEXT = 400;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

// Split `text` into strings and a <mark> for each of `words`, where it stands as a whole word.
function marked(text, words) {
  if (!words.length) return [text];
  const patterns = words.map((word) => {
    const escaped = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    return UNSPACED.test(word) ? escaped : `(?<![\\p{L}\\p{N}])${escaped}(?![\\p{L}\\p{N}])`;
  });
  const parts = text.split(new RegExp(`(${patterns.join("|")})`, "iu"));
  return parts.map((part, place) => (place % 2 ? html("mark", {}, part) : part));
}

function field(name, parts, className = "") {
  const value = html("p", { dir: "auto" }, parts);
  return name ? html("div", { className: `field ${className}` }, html("p", { className: "hint" }, name), value) : value;
}

export class TextView {
  // The choice among `columns` is kept in the browser under `storageKey`.
  constructor(columns, storageKey) {
    Object.assign(this, { columns, question: null, words: [], asking: Promise.resolve() });
    this.chosen = new Set(JSON.parse(localStorage.getItem(storageKey)));
    byId("columns").hidden = !columns.length;
    byId("columns").lastChild.append(...columns.map((column) => {
      const box = html("input", { type: "checkbox", checked: this.chosen.has(column) });
      box.addEventListener("change", () => {
        if (!this.chosen.delete(column)) this.chosen.add(column);
        localStorage.setItem(storageKey, JSON.stringify([...this.chosen]));
        this.draw();
      });
      return html("label", {}, box, " ", html("bdi", {}, column));
    }));
  }

  show(question) {
    Object.assign(this, { question, words: [] });
    byId("why").textContent = "";
    byId("text").scrollTop = 0;
    this.draw();
    // The words take many passes of the model, so the text does not wait for them, and one text is asked at a time.
    this.asking = this.asking.then(async () => {
      if (question && question === this.question) this.explain(question, await call("why", { id: question.id }));
    }).catch(() => {});
  }

  explain(question, { label, words = [], field: name, wording, remembered }) {
    if (question !== this.question || label === null) return;
    this.words = words.map(([word]) => word);
    const reasons = [
      words.length > 0 && `the words ${this.words.join(", ")}`,
      name && `mostly the field ${name}`,
      wording && !captions([label]).endsWith(wording) && `close to “${wording}”`,
      remembered && "an earlier answer",
    ].filter(Boolean);
    byId("why").textContent = byId("why").title = reasons.length ? `Why ${captions([label])}: ${reasons.join("; ")}` : "";
    this.draw();
  }

  draw() {
    const done = [["", "Every text has an answer. Save the model, or download the table."]];
    const { fields, cells } = this.question ?? { fields: done, cells: [] };
    const others = this.columns.flatMap((column, place) =>
      (this.chosen.has(column) && cells[place] ? [field(column, cells[place], "other")] : []));
    byId("text").replaceChildren(...fields.map(([name, text]) => field(name, marked(text, this.words))), ...others);
    byId("text").className = byId("text").textContent.length > LONG_TEXT ? "long" : "";
  }
}

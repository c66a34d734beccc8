// The whole taxonomy: a tree to browse, or the matches of a search.
import { byId, choice, count, html, labels, markCurrent, words } from "./labels.js";

const MAX_MATCHES = 50;
const MAX_LINES = 500;
const OPEN_AT_FIRST = 40; // a taxonomy of up to so many labels is shown whole

const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

export class Finder {
  // `ticked` is the page's set of ticked labels, and `choose(label, isOneOfSeveral)` its way to answer.
  constructor(ticked, choose) {
    Object.assign(this, { ticked, choose, lines: [], place: 0, box: byId("search"), list: byId("found") });
    this.open = new Set(labels.length <= OPEN_AT_FIRST ? labels.keys() : []);
    this.top = [...labels.keys()].filter((label) => labels[label].chain.length === 1);
    this.texts = labels.map(({ code, name, synonyms, description, chain }) => {
      const own = fold(`${code} ${name}`), path = fold(chain.map((step) => labels[step].name).join(" "));
      const named = `${own} ${fold(synonyms.join(" "))}`;
      return { code: fold(code), name: fold(name), fields: [own, named, `${named} ${path}`, `${named} ${path} ${fold(description)}`] };
    });
    this.box.placeholder = `Search ${count(labels.length)} labels  ( / )`;
    this.box.addEventListener("input", () => this.draw(0));
    this.box.addEventListener("keydown", (event) => this.onKey(event));
    this.draw(0);
  }

  type(text) {
    this.box.focus();
    this.box.value += text;
    this.draw(0);
  }

  clear() {
    this.box.blur();
    if (this.box.value) this.place = 0;
    this.box.value = "";
    this.draw(this.place);
  }

  // The best first: the very code or name, then one that starts so, then by the field that holds all the terms.
  // Among equals a leaf comes first, since coding schemes often repeat its name on the level above.
  matches(query) {
    const terms = query.split(/[\s>›]+/);
    const ranked = this.texts.flatMap(({ code, name, fields }, label) => {
      const tests = [code === query || name === query, code.startsWith(query) || name.startsWith(query),
        ...fields.map((field) => terms.every((term) => field.includes(term)))];
      return tests.includes(true) ? [{ label, rank: tests.indexOf(true) }] : [];
    });
    const isBranch = ({ label }) => labels[label].children.length > 0;
    return ranked.sort((a, b) => a.rank - b.rank || isBranch(a) - isBranch(b));
  }

  branch(members, depth) {
    return members.flatMap((label) =>
      [{ label, depth }, ...(this.open.has(label) ? this.branch(labels[label].children, depth + 1) : [])]);
  }

  draw(place = this.place) {
    const query = fold(this.box.value.trim());
    const all = query ? this.matches(query) : this.branch(this.top, 0);
    this.lines = all.slice(0, query ? MAX_MATCHES : MAX_LINES);
    this.list.replaceChildren(...this.lines.map((line) => (query ? this.drawMatch(line) : this.drawTreeLine(line))));
    this.list.hidden = !all.length;
    const more = `The first ${this.lines.length} of ${count(all.length)}. Type to narrow them down.`;
    byId("found-count").textContent = !all.length ? "No label matches." : all.length > this.lines.length ? more : "";
    this.place = place;
    if (document.activeElement === this.box) this.move(0);
    else this.list.children[place]?.classList.add("current");
  }

  drawMatch({ label }) {
    const line = choice(label, this.ticked.has(label), words(label, true));
    line.classList.add("match");
    return line;
  }

  drawTreeLine({ label, depth }) {
    const isOpen = this.open.has(label), isBranch = labels[label].children.length > 0;
    const twist = html(isBranch ? "button" : "span", { className: "twist", tabIndex: -1 }, isBranch && (isOpen ? "▼" : "▶"));
    if (isBranch) {
      Object.assign(twist, { ariaLabel: `Unfold ${labels[label].name}`, ariaExpanded: isOpen });
      twist.addEventListener("click", (event) => {
        event.stopPropagation();
        this.unfold(label, !isOpen);
      });
    }
    const line = choice(label, this.ticked.has(label), twist, words(label, false));
    line.classList.toggle("branch", isBranch);
    line.style.setProperty("--depth", Math.min(depth, 8));
    line.title = labels[label].description;
    return line;
  }

  unfold(label, isOpen) {
    if (isOpen) this.open.add(label);
    else this.open.delete(label);
    this.draw();
  }

  move(step) {
    this.place = Math.max(0, Math.min(this.place + step, this.lines.length - 1));
    markCurrent(this.list, this.place);
  }

  onKey(event) {
    const label = this.lines[this.place]?.label, isTree = !this.box.value.trim();
    const action = {
      ArrowDown: () => this.move(1),
      ArrowUp: () => this.move(-1),
      ArrowRight: isTree && (() => this.unfold(label, true)),
      ArrowLeft: isTree && (() => this.unfold(label, false)),
      Enter: () => label !== undefined && !event.repeat && this.choose(label, event.shiftKey),
      Escape: () => this.clear(),
    }[event.key];
    if (!action || event.isComposing) return;
    event.preventDefault();
    action();
  }
}

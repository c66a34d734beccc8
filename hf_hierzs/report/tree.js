// The label explorer: the overview, the tree, and the selected label. Labels are indices into `data`.
// Users' words reach the page only as text nodes, and only the lines in view are built.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const labels = data.taxonomy;
const all = labels.map((_, i) => i);
const gold = data.has_gold;
const size = gold ? data.support : data.chosen;
const value = gold ? data.values : data.mean_score.map((score) => (data.has_scores ? score : null));
const largest = size.reduce((a, b) => Math.max(a, b), 1);
const unseen = new Set(data.unseen);
const errors = (i) => data.support[i] + data.chosen[i] - 2 * data.right[i];
const moved = (i) => (data.before?.[i] == null || data.values[i] == null ? 0 : fixed(data.values[i]) - fixed(data.before[i]));
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const count = (number) => number.toLocaleString("en");
const fixed = (number) => (Number.isFinite(number) ? (number + 1e-9).toFixed(2) : "–");
const above = (i) => data.chains[i].slice(0, -1).map((label) => labels[label].name).join(" › ");
const former = new Map(Object.entries(data.former));
const formerly = (i) => former.get(labels[i].id) ?? [];
const words = labels.map((label, i) =>
  fold([above(i), label.name, label.id, label.description ?? "", ...(label.synonyms ?? []), ...formerly(i)].join(" ")));

const PAGE = 200;
// Orange to blue can be told apart with every common kind of colour blindness.
const COLOURS = [[232, 135, 58], [248, 200, 150], [232, 230, 226], [168, 204, 234], [92, 160, 220]];
const FILTERS = {
  tree: ["Whole tree", () => true],
  leaves: ["Leaves", (i) => !data.children[i].length],
  unused: ["Never chosen", (i) => !data.chosen[i]],
  ...(unseen.size && { unseen: ["Unseen", (i) => unseen.has(i)] }),
  ...(data.before && { moved: ["Changed", moved] }),
};
const ORDERS = {
  size: ["Most texts", (i) => -size[i]],
  ...(gold && { errors: ["Most errors", (i) => -errors(i)] }),
  value: [gold ? "Lowest F1" : "Lowest score", (i) => value[i] ?? 2],
  file: ["File order", (i) => i],
};

// A line's key is its chain of labels, since a label with two parents has two lines.
const state = { open: new Set(), key: "", label: 0, limit: PAGE, lines: [], boxes: new Map() };

function filled(node, attributes, children) {
  for (const [name, text] of Object.entries(attributes)) if (text != null) node.setAttribute(name, text);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS(byId("map").namespaceURI, tag), attributes, children);

function colour(share) {
  if (share == null) return "#c3c9d2";
  const step = Math.min(Math.floor(share * 4), 3);
  const mix = (start, channel) => Math.round(start + (COLOURS[step + 1][channel] - start) * (share * 4 - step));
  return `rgb(${COLOURS[step].map(mix)})`;
}

function link(i) {
  const path = above(i) && html("span", { class: "above" }, `${above(i)} › `);
  return html("a", { class: "label", href: "#labels", "data-label": i }, path, html("bdi", {}, labels[i].name));
}

function change(i) {
  const step = moved(i);
  if (!step) return null;
  const kind = gold ? (step > 0 ? "up" : "down") : "";
  return html("span", { class: `change ${kind}` }, (step > 0 ? "▲ +" : "▼ −") + (gold ? fixed : count)(Math.abs(step)));
}

// The overview

function drawMap() {
  const map = byId("map"), height = 30, boxes = [];
  state.boxes.clear();
  const place = (members, left, width, total, depth) => {
    // Texts may have several labels, so the children can add up to more than their parent.
    const scale = width / Math.max(total, members.reduce((sum, i) => sum + size[i], 0), 1);
    for (const i of [...members].sort((a, b) => size[b] - size[a])) {
      const box = { x: left, y: 1 + depth * height, width: size[i] * scale, height };
      if (box.width < 1.5) break;
      boxes.push([i, box]);
      state.boxes.set(i, box);
      if (depth < 5) place(data.children[i], left, box.width, size[i], depth + 1);
      left += box.width;
    }
  };
  place(data.top, 1, map.clientWidth - 2, 0, 0);
  map.replaceChildren(...boxes.map(([i, box]) => {
    const name = [...labels[i].name], room = Math.floor((box.width - 10) / 6.8);
    const caption = name.length <= room ? labels[i].name : `${name.slice(0, room - 1).join("")}…`;
    // The inner <svg> clips a name that is wider than its letters were reckoned to be.
    return svg("svg", { ...box, "data-label": i },
      svg("title", {}, `${labels[i].name}: ${count(size[i])} texts, ${gold ? "F1" : "score"} ${fixed(value[i])}`),
      svg("rect", { width: box.width, height, rx: 2, fill: colour(value[i]) }),
      room >= Math.min(5, name.length) && svg("text", { x: 6, y: 19 }, caption));
  }));
  map.style.height = `${Math.max(0, ...boxes.map(([, box]) => box.y + height + 1))}px`;
  outline();
}

function outline() {
  byId("map").querySelector(".selected")?.remove();
  const box = state.boxes.get(state.label);
  if (box) byId("map").append(svg("rect", { ...box, rx: 2, class: "selected" }));
}

// The tree

const searching = () => byId("search").value.trim() !== "" || byId("show").value !== "tree";

function listLines() {
  const rank = ORDERS[byId("order").value][1];
  const sorted = (members) => [...members].sort((a, b) => rank(a) - rank(b));
  if (searching()) {
    // A path may be typed or pasted with any of the usual marks between its names.
    const terms = fold(byId("search").value).split(/[\s>›»→\/|]+/), keep = FILTERS[byId("show").value][1];
    const found = all.filter((i) => keep(i) && terms.every((term) => words[i].includes(term)));
    return sorted(found).map((i) => ({ i, key: data.chains[i].join(), depth: 0, flat: true }));
  }
  const branch = (members, prefix, depth) => sorted(members).flatMap((i) => {
    const key = prefix + i, open = data.children[i].length ? state.open.has(key) : null;
    return [{ i, key, depth, open }, ...(open ? branch(data.children[i], `${key},`, depth + 1) : [])];
  });
  return branch(data.top, "", 0);
}

function drawLine({ i, key, depth, open, flat }) {
  const paint = `background:${colour(value[i])}`;
  const attributes = {
    class: "line", role: "treeitem", tabindex: -1, "data-key": key, "aria-level": depth + 1, "aria-expanded": open,
    style: `padding-left:${6 + 18 * Math.min(depth, 12)}px`,
  };
  return html("div", attributes,
    !flat && html("span", { class: "twist" }),
    html("span", { class: "name", title: labels[i].name }, html("bdi", {}, labels[i].name),
      unseen.has(i) && html("span", { class: "tag" }, "unseen"),
      flat && above(i) && html("span", { class: "above" }, ` in ${above(i)}`)),
    change(i),
    html("span", { class: "size" },
      html("i", { style: `width:${(96 * Math.sqrt(size[i] / largest)).toFixed(1)}px;${paint}` }),
      html("b", {}, count(size[i]))),
    html("span", { class: "value", style: paint }, fixed(value[i])));
}

function drawTree() {
  state.lines = listLines();
  byId("tree").replaceChildren(...state.lines.slice(0, state.limit).map(drawLine));
  byId("more").hidden = state.lines.length <= state.limit;
  const found = searching() ? `${count(state.lines.length)} of ${count(all.length)} labels` : "Label";
  byId("found").textContent = found;
  byId("status").textContent = searching() ? found : "";
  mark();
}

// One line at a time is in the tab order: the selected one, or else the first.
function mark() {
  const tree = byId("tree"), line = tree.querySelector(`[data-key="${state.key}"]`);
  filled(tree.querySelector('[tabindex="0"]') ?? html("i", {}), { tabindex: -1, "aria-selected": false }, []);
  if (tree.firstChild) filled(line ?? tree.firstChild, { tabindex: 0, "aria-selected": Boolean(line) }, []);
  return line;
}

function select(key, focus = true) {
  const position = state.lines.findIndex((line) => line.key === key);
  Object.assign(state, { key, label: state.lines[position].i });
  if (position >= state.limit) {
    state.limit = position + PAGE;
    drawTree();
  }
  const line = mark();
  if (focus) line.focus();
  else byId("scroller").scrollTop = line.offsetTop - byId("tree").offsetTop - 200;
  outline();
  drawDetail(state.label);
}

function toggle(key) {
  if (!state.open.delete(key)) state.open.add(key);
  drawTree();
  select(key);
}

function reveal(i, focus) {
  const chain = data.chains[i];
  byId("search").value = "";
  byId("show").value = "tree";
  chain.slice(1).forEach((_, end) => state.open.add(chain.slice(0, end + 1).join()));
  drawTree();
  select(chain.join(), focus);
}

function refilter() {
  state.limit = PAGE;
  drawTree();
  byId("scroller").scrollTop = 0;
}

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const { lines } = state, at = lines.findIndex((line) => line.key === event.target.dataset.key);
  const { key, open, depth } = lines[at];
  const go = (position) => select(lines[Math.max(0, Math.min(position, lines.length - 1))].key);
  const action = {
    ArrowDown: () => go(at + 1),
    ArrowUp: () => go(at - 1),
    PageDown: () => go(at + 12),
    PageUp: () => go(at - 12),
    Home: () => go(0),
    End: () => go(Math.min(lines.length, state.limit) - 1),
    ArrowRight: () => (open === false ? toggle(key) : open && go(at + 1)),
    ArrowLeft: () => (open ? toggle(key) : depth && select(key.slice(0, key.lastIndexOf(",")))),
    Enter: () => (open == null ? go(at) : toggle(key)),
  }[event.key === " " ? "Enter" : event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

// The selected label

function drawText(number) {
  const row = data.rows[number];
  const listed = (items) => (items.length ? items.flatMap((item, n) => [n > 0 && ", ", ...item]) : "none");
  const chosen = row.chosen.map(([i, score]) => [link(i), data.has_scores && ` ${fixed(score)}`]);
  return html("li", {}, html("p", { dir: "auto" }, row.text), html("p", { class: "verdict" },
    html("span", {}, `Row ${number}`),
    gold && html("span", {}, "Gold: ", listed(row.gold.map((i) => [link(i)]))),
    html("span", {}, "Chosen: ", listed(chosen))));
}

function drawDetail(i) {
  const label = labels[i], right = data.right[i], chosen = data.chosen[i], support = data.support[i];
  const figures = gold
    ? { F1: [fixed(value[i]), " ", change(i)], Precision: fixed(right / chosen), Recall: fixed(right / support),
        "Gold texts": count(support), Chosen: count(chosen) }
    : { Texts: [count(chosen), " ", change(i)], "Mean score": fixed(value[i]) };
  const examples = data.examples[i] ?? {};
  const counted = (kind, total) =>
    count(total) + (examples[kind]?.length < total ? ` (a sample of ${examples[kind].length})` : "");
  const kinds = {
    missed: `Missed: ${counted("missed", support - right)}`,
    wrong: `Wrongly chosen: ${counted("wrong", chosen - right)}`,
    right: `Right: ${counted("right", right)}`,
    sure: data.has_scores ? "Highest scores" : `Texts: ${counted("sure", chosen)}`,
    unsure: "Lowest scores",
  };
  const mixUps = (heading, found) => !found ? [] : [html("h4", {}, heading),
    ...found.map(([other, times]) => html("p", { class: "mix-up" }, link(other), html("span", {}, count(times))))];
  byId("detail").replaceChildren();
  byId("detail").scrollTop = 0;
  filled(byId("detail"), {}, [
    html("p", { class: "hint" }, above(i)),
    html("h3", {}, html("bdi", {}, label.name), unseen.has(i) && html("span", { class: "tag" }, "unseen")),
    label.description ? html("p", { dir: "auto" }, label.description) : html("p", { class: "hint" }, "No description"),
    label.synonyms && html("p", { class: "hint" }, `Synonyms: ${label.synonyms.join(", ")}`),
    !label.id.endsWith(label.name) && html("p", { class: "hint" }, `Id: ${label.id}`),
    formerly(i).length > 0 && html("p", { class: "hint" }, `Formerly: ${formerly(i).join(", ")}`),
    html("dl", {}, Object.entries(figures).map(([name, text]) =>
      html("div", {}, html("dt", { class: "hint" }, name), html("dd", {}, text)))),
    mixUps("Loses texts to", data.lost_to[i]),
    mixUps("Takes texts from", data.taken_from[i]),
    Object.keys(kinds).filter((kind) => examples[kind]).map((kind) => html("details", { open: "", "data-kind": kind },
      html("summary", {}, kinds[kind]), html("ol", { class: "texts" }, examples[kind].map(drawText)))),
  ]);
}

// Wiring

for (const [id, choices] of [["show", FILTERS], ["order", ORDERS]]) {
  byId(id).append(...Object.entries(choices).map(([key, [name]]) => html("option", { value: key }, name)));
  byId(id).addEventListener("change", refilter);
}
byId("scale")?.style.setProperty("background", `linear-gradient(90deg,${COLOURS.map((rgb) => `rgb(${rgb})`)})`);
byId("search").addEventListener("input", refilter);
byId("search").addEventListener("keydown", (event) => {
  if (!["ArrowDown", "Enter"].includes(event.key) || !state.lines.length) return;
  event.preventDefault();
  select(state.lines[0].key);
});
byId("more").addEventListener("click", () => {
  const next = state.lines[state.limit].key;
  state.limit += PAGE;
  drawTree();
  select(next);
});
byId("tree").addEventListener("keydown", onKey);
byId("tree").addEventListener("click", ({ target }) => {
  const line = target.closest(".line"), open = line?.getAttribute("aria-expanded");
  if (!line) return;
  // The first click on an open branch only selects it, so that looking at a parent does not hide its children.
  const folds = open === "false" || (open && (target.matches(".twist") || line.dataset.key === state.key));
  (folds ? toggle : select)(line.dataset.key);
});
document.addEventListener("click", (event) => {
  const source = event.target.closest("[data-label], [data-show]");
  if (!source) return;
  event.preventDefault();
  if (source.dataset.show) {
    byId("search").value = "";
    byId("show").value = source.dataset.show;
    refilter();
    byId("show").focus();
  } else {
    reveal(Number(source.dataset.label), true);
  }
  byId("labels").scrollIntoView({ block: "nearest" });
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").select();
  byId("search").focus();
});
addEventListener("resize", drawMap);

// Start where a rewording could do most: the leaf with the most errors, or without gold labels the most texts.
const weight = (i) => (data.children[i].length ? -1 : gold ? errors(i) : size[i]);
drawMap();
reveal(all.reduce((best, i) => (weight(i) > weight(best) ? i : best)), false);

// The server, the taxonomy, and how a label is drawn. Labels are indices into `labels`.
// Users' words reach the page only as text.

const OFFLINE = "The server does not answer. Earlier answers are on disk: start `hierzs review` again, and go on here.";

export const labels = [];
export const indexOf = new Map();
export const byId = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString("en");

export async function post(route, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${route}`, options).catch(() => {
    throw Object.assign(new Error(OFFLINE), { isOffline: true });
  });
  if (response.ok) return response;
  const reply = await response.json().catch(() => ({}));
  throw Object.assign(new Error(reply.error ?? `The server failed (${response.status}). See its terminal.`), { reply });
}

export const call = async (route, body) => (await post(route, body)).json();

export function html(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const caption = (label) => `${labels[label].code} ${labels[label].name}`.trim();

export const captions = (ids) => ids.map((id) => caption(indexOf.get(id))).join("; ") || "no label";

// A label's code and name. In `full`, also its description, and its ancestors, each of which can be clicked.
export function words(label, full) {
  const { code, name, description, chain } = labels[label];
  const differsFromChild = (ancestor, place) => labels[ancestor].name !== labels[chain[place + 1]].name;
  const ancestors = chain.slice(0, -1).filter(differsFromChild).flatMap((ancestor, place) => {
    const step = html("bdi", { title: `Choose ${caption(ancestor)}` }, labels[ancestor].name);
    step.dataset.label = ancestor;
    return [place > 0 && " › ", step];
  });
  return html("div", { className: "words" },
    html("p", {}, code && html("bdi", { className: "code" }, code), html("bdi", { className: "name" }, name)),
    full && ancestors.length > 0 && html("p", { className: "above" }, ancestors),
    full && description && html("p", { className: "description", dir: "auto", title: description }, description));
}

// A line that chooses `label` when it is clicked. Its box ticks the label as one of several.
export function choice(label, isTicked, ...children) {
  const box = html("input", { type: "checkbox", checked: isTicked, tabIndex: -1, title: "One of several" });
  box.ariaLabel = `Tick ${caption(label)}`;
  const line = html("li", { className: "choice" }, ...children, box);
  line.dataset.label = label;
  return line;
}

export function markCurrent(list, place, isScrolled = true) {
  [...list.children].forEach((line, at) => {
    line.classList.toggle("current", at === place);
    line.ariaCurrent = at === place ? "true" : null;
  });
  if (isScrolled) list.children[place]?.scrollIntoView({ block: "nearest" });
}

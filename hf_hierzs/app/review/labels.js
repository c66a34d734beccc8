// The taxonomy, and how a label is drawn. Labels are indices into `labels`. Users' words reach the page only as text.

export const labels = [];
export const byId = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString("en");

export function html(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const caption = (label) => `${labels[label].code} ${labels[label].name}`.trim();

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

export function markCurrent(list, place) {
  [...list.children].forEach((line, at) => {
    line.classList.toggle("current", at === place);
    line.ariaCurrent = at === place ? "true" : null;
  });
  list.children[place]?.scrollIntoView({ block: "nearest" });
}

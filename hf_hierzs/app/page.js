// What Gradio's components do not do: keeping edits through a reload, and answers that need no server.
"use strict";

const TEXT = 0, BOX = 1, UPLOAD = 2, READING = [3, 4, 5, 6, 7, 12];
const EARLIER_BOXES = 10;

function stored(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

// Say whether there was room. If not, the key is left empty, since an outdated value would pass for the last one.
function store(key, value) {
  try {
    localStorage.removeItem(key);
    localStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

// An upload, and the way to read it, do not outlast a reload: a refused file could otherwise replace the box later.
const withoutUpload = (values) =>
  values.map((value, place) => (values[UPLOAD] && [UPLOAD, ...READING].includes(place) ? "" : value));

window.hierzs = {
  // Edits are kept for each starting taxonomy, so a page that is started with another one shows that one.
  key: null,
  values: null,
  // What the box held before an upload, or an edit in another tab, replaced it. The latest is last.
  earlier: [],

  restore(start, values) {
    this.key = `hierzs-app-${start}`;
    const kept = stored(this.key) ?? [];
    this.values = withoutUpload(values.map((value, place) => kept[place] ?? value));
    this.earlier = stored(`${this.key}-earlier`) ?? [];
    return [...this.values, this.undoButton()];
  },

  // Only what has changed in this tab is written, so that an older tab does not take back a newer one's edits.
  keep(shown) {
    if (!this.key) return "";
    const values = withoutUpload(shown), before = this.values, kept = stored(this.key) ?? before;
    if (values[BOX] !== before[BOX] && kept[BOX] !== before[BOX]) this.setAside(kept[BOX]);
    if (values[BOX] !== before[BOX] && shown[UPLOAD]) this.setAside(before[BOX]);
    this.values = values;
    const merged = values.map((value, place) => (value === before[place] ? kept[place] ?? value : value));
    if (store(this.key, merged)) return "";
    return '<p class="hz-note">This browser cannot keep the edits through a reload. Copy the box to a file.</p>';
  },

  setAside(box) {
    const others = new Set([...(stored(`${this.key}-earlier`) ?? []), ...this.earlier]);
    others.delete(box);
    this.earlier = [...others, box].slice(-EARLIER_BOXES);
    store(`${this.key}-earlier`, this.earlier);
  },

  // What is undone goes to the far end of the line, so that undoing loses nothing either.
  undo(box) {
    this.earlier = [box, ...this.earlier.filter((other) => other !== box)];
    const latest = this.earlier.pop();
    store(`${this.key}-earlier`, this.earlier);
    return latest;
  },

  undoButton() {
    return { __type__: "update", visible: this.earlier.some((box) => box !== this.values[BOX]) };
  },

  startOver() {
    if (!confirm("Drop your edits, and go back to the taxonomy that this page started with?")) return;
    for (const key of [this.key, `${this.key}-earlier`]) store(key, null);
    this.key = null;
    location.reload();
  },

  // Gradio's own `input` event misses some edits, so an edit is told from an upload by where the focus is.
  forgetUpload(upload, ...reading) {
    if (upload && document.activeElement.closest("#taxonomy")) return ["", "", ...reading.map(() => "")];
  },
};

// Gradio fires no events while its connection is lost, and reloads the page when it is back.
document.addEventListener("input", ({ target }) => {
  const place = target.closest("#text") ? TEXT : target.closest("#taxonomy") && BOX;
  if (place !== null && hierzs.values) hierzs.keep(hierzs.values.with(place, target.value));
});

document.addEventListener("keyup", (event) => {
  if (event.key === "Enter" && event.shiftKey && event.target.closest("#text")) {
    document.getElementById("classify").click();
  }
});

// Gradio answers an upload over the limit with a bare "Error", so it is stopped here and told the cause.
for (const kind of ["change", "drop"]) {
  document.addEventListener(kind, (event) => {
    const file = (event.dataTransfer ?? event.target).files?.[0];
    const note = event.target.closest(".hz-upload")?.querySelector("[data-max-bytes]");
    if (!file || !note) return;
    note.hidden = file.size <= Number(note.dataset.maxBytes);
    if (note.hidden) return;
    note.querySelector("bdi").textContent = file.name;
    event.preventDefault();
    event.stopPropagation();
    event.target.value = "";
  }, true);
}

// What Gradio's components do not do: keeping edits through a reload, and answers that need no server.
"use strict";

window.hierzs = {
  // Edits are kept for each starting taxonomy, so a page that is started with another one shows that one.
  key: null,
  values: null,

  restore(start, values) {
    this.key = `hierzs-app-${start}`;
    try {
      const kept = JSON.parse(localStorage.getItem(this.key));
      this.values = kept?.length === values.length ? kept : values;
    } catch {
      this.values = values;
    }
    return this.values;
  },

  keep(values) {
    if (!this.key) return;
    this.values = values;
    try {
      localStorage.removeItem(this.key);
      localStorage.setItem(this.key, JSON.stringify(values));
      return "";
    } catch {
      return '<p class="hz-note">This browser cannot keep the edits through a reload. Copy the box to a file.</p>';
    }
  },

  // Gradio's own `input` event misses some edits, so an edit is told from an upload by where the focus is.
  forgetUpload(upload, ...reading) {
    if (upload && document.activeElement.closest("#taxonomy")) return ["", "", ...reading.map(() => "")];
  },
};

// Gradio fires no events while its connection is lost, and reloads the page when it is back.
document.addEventListener("input", ({ target }) => {
  const place = ["#text", "#taxonomy"].findIndex((box) => target.closest(box));
  if (place >= 0 && hierzs.values) hierzs.keep(hierzs.values.with(place, target.value));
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

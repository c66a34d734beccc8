// The text, its suggestions and the keys. The next text is drawn only once the server has the answer on disk.
import { Finder } from "./finder.js";
import { byId, caption, choice, count, html, labels, markCurrent, words } from "./labels.js";

const POLL_MILLISECONDS = 1000;
const UNDO_STEPS = 200;
const LONG_TEXT = 400;
const OFFLINE = "The server does not answer. Earlier answers are on disk: start `hierzs review` again, and go on here.";

// `place` is the current suggestion, and `climbed` how many levels above it the choice has been moved.
const state = { question: null, place: 0, climbed: 0, isWaiting: false, error: "", problem: "" };
const ticked = new Set();
const indexOf = new Map();
let finder, storageKey;
// What this tab shows and has done, which a reload keeps. `ahead` are the texts that undoing has stepped back from.
let tab = { id: null, steps: [], ahead: [] };

async function call(route, body) {
  const headers = { "X-Hierzs-Review": "1", "Content-Type": "application/json" };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const response = await fetch(`api/${route}`, options).catch(() => Promise.reject(new Error(OFFLINE)));
  if (response.ok) return response;
  const reply = await response.json().catch(() => ({}));
  throw Object.assign(new Error(reply.error ?? `The server failed (${response.status}). See its terminal.`), { reply });
}

// Answering

// Keys that come while a request is open are dropped, since they would answer a text that nobody has seen.
async function advance(route, body, afterwards = () => {}) {
  if (state.isWaiting) return;
  state.isWaiting = true;
  try {
    const reply = await (await call(route, body)).json();
    state.error = "";
    afterwards(reply);
    show(reply);
  } catch (error) {
    state.error = route === "answer" ? `Not saved. ${error.message}` : error.message;
    if (error.reply?.question) show(error.reply);
  } finally {
    state.isWaiting = false;
    drawProblem();
  }
}

function answer(chosen) {
  if (!state.question) return;
  const { id, earlier } = state.question, ids = chosen.map((label) => labels[label].id);
  const named = chosen.length ? chosen.map(caption).join("; ") : "no label";
  const request = { id, labels: ids, replace: earlier !== null, next: tab.ahead.at(-1) };
  advance("answer", request, () => remember(id, true, `Saved: ${named}`));
}

function skip() {
  const id = state.question?.id;
  if (id) advance("ask", { id: tab.ahead.at(-1) }, () => remember(id, false, "Skipped"));
}

function undo() {
  const step = tab.steps.at(-1);
  if (!step) return;
  advance(step.isAnswer ? "undo" : "ask", { id: step.id }, ({ question }) => {
    tab.steps.pop();
    if (tab.id && tab.id !== step.id) tab.ahead.push(tab.id);
    byId("last").textContent = step.isAnswer && !question?.earlier ? "The answer was taken back" : "";
  });
}

function remember(id, isAnswer, message) {
  tab.steps = [...tab.steps, { id, isAnswer }].slice(-UNDO_STEPS);
  tab.ahead.pop();
  byId("last").textContent = message;
}

// Once one label is ticked, every choice ticks or unticks, until they are saved together.
function choose(label, isOneOfSeveral) {
  if (!state.question || label === undefined) return;
  if (!isOneOfSeveral && !ticked.size) return answer([label]);
  if (!ticked.delete(label)) ticked.add(label);
  finder.clear();
  drawSuggestions();
}

function suggested(place) {
  const label = indexOf.get(state.question?.suggestions[place]?.id);
  return label === undefined ? label : labels[label].chain.at(place === state.place ? -1 - state.climbed : -1);
}

function move(step) {
  state.place = Math.max(0, Math.min(state.place + step, (state.question?.suggestions.length ?? 0) - 1));
  state.climbed = 0;
  drawSuggestions();
}

function climb(step) {
  if (step > 0 ? labels[suggested(state.place)]?.chain.length > 1 : state.climbed > 0) state.climbed += step;
  drawSuggestions();
}

// Drawing

function show({ question, status }) {
  Object.assign(state, { question, place: 0, climbed: 0 });
  tab.id = question?.id;
  sessionStorage.setItem(storageKey, JSON.stringify(tab));
  ticked.clear();
  const text = question?.text ?? "Every text has an answer. Save the model, or download the table.";
  Object.assign(byId("text"), { textContent: text, className: text.length > LONG_TEXT ? "long" : "", scrollTop: 0 });
  byId("work").classList.toggle("done", !question);
  byId("earlier").textContent = earlierAnswer(question);
  byId("undo").disabled = !tab.steps.length;
  finder.clear();
  drawSuggestions();
  drawStatus(status);
}

function earlierAnswer(question) {
  if (question?.lost) return `The earlier answer is no longer in the taxonomy: ${question.lost}`;
  if (!question?.earlier) return "";
  return `Its answer so far: ${question.earlier.map((id) => caption(indexOf.get(id))).join("; ") || "no label"}`;
}

function drawSuggestions() {
  byId("suggestions").replaceChildren(...(state.question?.suggestions ?? []).map(({ id, score }, place) => {
    const label = suggested(place), isOwn = label === indexOf.get(id);
    return choice(label, ticked.has(label), html("kbd", {}, `${place + 1}`), words(label, true),
      html("span", { className: "score", title: "The model's score" }, isOwn && score.toFixed(2)));
  }));
  markCurrent(byId("suggestions"), state.place);
  byId("several").hidden = !ticked.size;
  byId("ticked").replaceChildren(...[...ticked].map((label) => {
    const chip = html("button", { type: "button", title: "Untick" }, `${caption(label)} ×`);
    chip.dataset.label = label;
    return chip;
  }));
}

function drawStatus({ answered, total, lost, estimate, learning, learned, problem, labelling }) {
  const percent = (share) => `${Math.round(100 * share)}%`;
  const answers = (number) => `${count(number)} answer${number === 1 ? "" : "s"}`;
  byId("answered").textContent = count(answered);
  byId("total").textContent = `of ${count(total)} answered${lost ? `, ${count(lost)} to answer again` : ""}`;
  byId("learning").textContent = `Learned from ${answers(learned)}${learning ? ", learning…" : ""}`;
  if (estimate.right === null) {
    byId("accuracy").replaceChildren("Accuracy is not known yet");
    byId("checks").textContent = `${estimate.checks} of the 5 random checks that it needs`;
  } else {
    byId("accuracy").replaceChildren("Accuracy: about ", html("b", {}, percent(estimate.right)),
      ` (${percent(estimate.low)} to ${percent(estimate.high)})`);
    byId("checks").textContent =
      `First suggestion: ${percent(estimate.suggestion_right)}, in ${estimate.checks} random checks`;
  }
  if (labelling.total && byId("download").disabled) {
    byId("notice").textContent = `Labelling the other texts: ${count(labelling.done)} of ${count(labelling.total)}…`;
  }
  state.problem = problem;
  drawProblem();
}

function drawProblem() {
  byId("problem").textContent = state.error || state.problem;
}

// The model and the table

// These take a while, and the keys go on working meanwhile.
async function produce(button, work) {
  button.disabled = true;
  byId("notice").textContent = "Learning the latest answers…";
  try {
    byId("notice").replaceChildren(...await work());
  } catch (error) {
    byId("notice").textContent = "";
    state.error = error.message;
    drawProblem();
  } finally {
    button.disabled = false;
  }
}

async function saveModel() {
  const { folder } = await (await call("save", {})).json();
  return ["The model is saved. To use it, give a command ", html("code", {}, `--model ${folder}`)];
}

async function download() {
  const format = byId("format").value;
  const href = URL.createObjectURL(await (await call("download", { format })).blob());
  const name = `${byId("title").textContent.split(".")[0]}-labelled.${format}`;
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return [`Downloaded ${name}. Its column labelled_by tells your answers from the model's.`];
}

// Wiring

function onKey(event) {
  const isForControl = event.target.matches("#search, select") ||
    (event.target.matches("button") && ["Enter", " "].includes(event.key));
  if (isForControl || event.altKey || event.ctrlKey || event.metaKey) return;
  // A digit is known by its key's place, since Shift changes its character, and some keyboards need Shift for it.
  const digit = /^Digit[1-5]$/.test(event.code) ? event.code.at(-1) : /^[1-5]$/.exec(event.key)?.[0];
  const action = digit ? () => choose(suggested(digit - 1), event.shiftKey && event.key !== digit) : {
    enter: () => (ticked.size ? answer([...ticked]) : choose(suggested(state.place), event.shiftKey)),
    " ": () => choose(suggested(state.place), true),
    arrowdown: () => move(1),
    arrowup: () => move(-1),
    arrowleft: () => climb(1),
    arrowright: () => climb(-1),
    escape: () => [...ticked].forEach((label) => choose(label, true)),
    n: () => answer([]),
    s: skip,
    u: undo,
    "/": () => byId("search").focus(),
  }[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action();
}

function onClick(event) {
  // A clicked button would keep the focus, and with it the next Enter.
  if (event.detail) event.target.closest("button")?.blur();
  const source = event.target.closest("[data-label]");
  const isSelecting = source?.contains(getSelection().anchorNode) && !getSelection().isCollapsed;
  // The second click of a double click would answer the next text.
  if (!source || event.detail > 1 || (isSelecting && !event.shiftKey)) return;
  choose(Number(source.dataset.label), event.shiftKey || event.target.type === "checkbox");
}

async function poll() {
  try {
    drawStatus(await (await call("status")).json());
  } catch (error) {
    state.problem = error.message;
    drawProblem();
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

const setup = await (await call("setup")).json();
setup.labels.forEach((label, index) => {
  labels.push(label);
  indexOf.set(label.id, index);
});
finder = new Finder(ticked, choose);
storageKey = JSON.stringify([setup.texts, setup.answers]);
tab = JSON.parse(sessionStorage.getItem(storageKey)) ?? tab;
document.title = `${setup.texts} · hierzs review`;
byId("title").textContent = setup.texts;
byId("saved").textContent = `Saved to ${setup.answers}`;

const buttons = {
  none: () => answer([]),
  skip,
  undo,
  confirm: () => answer([...ticked]),
  save: () => produce(byId("save"), saveModel),
  download: () => produce(byId("download"), download),
};
for (const [id, action] of Object.entries(buttons)) {
  byId(id).addEventListener("click", (event) => event.detail <= 1 && action());
}
byId("format").addEventListener("change", ({ target }) => target.blur());
document.addEventListener("keydown", onKey);
document.addEventListener("click", onClick);
await advance("ask", { id: tab.id });
poll();

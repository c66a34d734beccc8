// The suggestions, and answering. The next text is drawn only once the server has the answer on disk.
import { Finder } from "./finder.js";
import { listenToKeys } from "./keys.js";
import { byId, call, caption, captions, choice, html, indexOf, labels, markCurrent, post, words } from "./labels.js";
import { Lists } from "./lists.js";
import { drawStatus } from "./status.js";
import { TextView } from "./text.js";

const POLL_MILLISECONDS = 1000;
const RETRY_MILLISECONDS = 250;
// A key that comes sooner after a new text was meant for the last one.
const GLANCE_MILLISECONDS = 200;
const UNDO_STEPS = 200;

// `place` is the current suggestion, or -1 for the earlier answer; `climbed` is how many levels above it the choice
// has been moved. `error` is what became of the person's last step, and `problem` what is wrong with the server.
const state = { question: null, suggestions: [], place: 0, climbed: 0, readyAt: 0, error: "", problem: "" };
const ticked = new Set();
let releaseLock = () => {};

const setup = await call("setup");
setup.labels.forEach((label, index) => {
  labels.push(label);
  indexOf.set(label.id, index);
});
const storageKey = JSON.stringify([setup.texts, setup.answers]);
// What this tab shows and has done, which a reload keeps. `ahead` are the texts to come back to, the last one first.
const tab = JSON.parse(sessionStorage.getItem(storageKey)) ?? { id: null, steps: [], ahead: [] };
const finder = new Finder(ticked, choose), textView = new TextView(setup.columns, storageKey), lists = new Lists(reopen);

// Answering

// Keys that come while a request is open are dropped, since they would answer a text that nobody has seen.
async function advance(route, body, afterwards = () => {}) {
  if (state.readyAt === Infinity) return;
  state.readyAt = Infinity;
  try {
    const reply = await call(route, body);
    state.error = state.problem = "";
    afterwards(reply);
    show(reply);
  } catch (error) {
    if (error.isOffline) state.problem = error.message;
    state.error = [route === "answer" && "Your answer was not saved.", !error.isOffline && error.message].filter(Boolean).join(" ");
    if (error.reply?.question) show(error.reply);
  } finally {
    state.readyAt = performance.now() + GLANCE_MILLISECONDS;
    drawProblem();
  }
}

function answer(ids) {
  if (!state.question) return;
  const { id, earlier } = state.question;
  advance("answer", { id, labels: ids, replace: earlier !== null, next: tab.ahead.at(-1) }, () => {
    remember(id, true, `Saved: ${captions(ids)}`);
    lists.noteAnswer(id);
  });
}

const answerTicked = () => answer([...ticked].map((label) => labels[label].id));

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

const unansweredAhead = () => tab.ahead.filter((id) => id && !tab.reopened?.includes(id));

// Show answered texts again, and then go back to the open one. Texts that were reopened before are let go.
function reopen([id, ...following]) {
  advance("ask", { id }, () => {
    if (state.question && !state.question.earlier) tab.ahead.push(tab.id);
    tab.ahead = [...unansweredAhead(), ...following.toReversed()];
    tab.reopened = following;
    byId("last").textContent = "";
    byId("work").scrollIntoView({ block: "start" });
  });
}

function leave() {
  const ahead = unansweredAhead();
  advance("ask", { id: ahead.pop() }, () => (tab.ahead = ahead));
}

function remember(id, isAnswer, message) {
  tab.steps = [...tab.steps, { id, isAnswer }].slice(-UNDO_STEPS);
  tab.ahead.pop();
  byId("last").textContent = message;
}

// Once one label is ticked, every choice ticks or unticks, until they are saved together.
function choose(label, isOneOfSeveral) {
  if (!state.question || label === undefined) return;
  if (!isOneOfSeveral && !ticked.size) return answer([labels[label].id]);
  if (!ticked.delete(label)) ticked.add(label);
  finder.clear();
  drawSuggestions();
}

function accept(event) {
  if (ticked.size) answerTicked();
  else if (state.place < 0) answer(state.question.earlier);
  else choose(suggested(state.place), event.shiftKey);
}

function suggested(place) {
  const label = indexOf.get(state.suggestions[place]?.id);
  return label === undefined ? label : labels[label].chain.at(place === state.place ? -1 - state.climbed : -1);
}

function move(step) {
  state.place = Math.max(state.question?.earlier ? -1 : 0, Math.min(state.place + step, state.suggestions.length - 1));
  state.climbed = 0;
  drawSuggestions();
}

function climb(step) {
  if (step > 0 ? labels[suggested(state.place)]?.chain.length > 1 : state.climbed > 0) state.climbed += step;
  drawSuggestions();
}

// Drawing

function show({ question, status }) {
  // The model has learned a suspect's answer, so the label that `audit` prefers comes first.
  const rival = question?.earlier && lists.suspicionOf(question.id)?.suggested;
  const own = (question?.suggestions ?? []).filter(({ id }) => id !== rival);
  const suggestions = (rival ? [{ id: rival }, ...own] : own).slice(0, 5);
  Object.assign(state, { question, suggestions, place: question?.earlier ? -1 : 0, climbed: 0 });
  tab.id = question?.id;
  sessionStorage.setItem(storageKey, JSON.stringify(tab));
  holdLock();
  ticked.clear();
  textView.show(question);
  lists.noteQuestion(tab.id);
  byId("work").classList.toggle("done", !question);
  byId("reopened").hidden = !question?.lost && !question?.earlier;
  byId("keep").hidden = byId("leave").hidden = !question?.earlier;
  byId("earlier").textContent = earlierAnswer(question, rival);
  byId("undo").disabled = !tab.steps.length;
  if (!byId("download").disabled && !byId("save").disabled) byId("notice").textContent = "";
  finder.clear();
  drawSuggestions();
  update(status);
}

// A server that was started again does not know which texts are open, so a new tab tells it those of the others.
function holdLock() {
  releaseLock();
  const held = new Promise((resolve) => (releaseLock = resolve));
  if (tab.id) navigator.locks.request(tab.id, { mode: "shared" }, () => held);
}

function earlierAnswer(question, rival) {
  if (question?.lost) {
    return `The earlier answer is not in the taxonomy: ${question.lost}. If it was only reworded, restart with --rename.`;
  }
  if (!question?.earlier) return "";
  const doubt = rival ? `. A model that had not learned it prefers ${captions([rival])}.` : "";
  return `Its answer so far: ${captions(question.earlier)}${doubt}`;
}

function drawSuggestions() {
  byId("suggestions").replaceChildren(...state.suggestions.map(({ id, score }, place) => {
    const label = suggested(place), isOwn = label === indexOf.get(id);
    return choice(label, ticked.has(label), html("kbd", {}, `${place + 1}`), words(label, true),
      html("span", { className: "score", title: "The model's score" }, isOwn && score?.toFixed(2)));
  }));
  markCurrent(byId("suggestions"), state.place);
  byId("keep").lastChild.hidden = state.place >= 0 || ticked.size > 0;
  byId("several").hidden = !ticked.size;
  byId("ticked").replaceChildren(...[...ticked].map((label) => {
    const chip = html("button", { type: "button", title: "Untick" }, `${caption(label)} ×`);
    chip.dataset.label = label;
    return chip;
  }));
}

function update(status) {
  drawStatus(status);
  lists.noteRevision(status.revision);
  state.problem = status.problem;
  drawProblem();
}

function drawProblem() {
  byId("problem").textContent = `${state.error} ${state.problem === state.error ? "" : state.problem}`.trim();
}

// The model and the table

// These take a while, and the keys go on working meanwhile.
async function produce(button, work) {
  button.disabled = true;
  state.error = "";
  byId("notice").textContent = "Learning the latest answers…";
  try {
    byId("notice").textContent = (await work()) ?? "";
  } catch (error) {
    byId("notice").textContent = "";
    state[error.isOffline ? "problem" : "error"] = error.message;
  } finally {
    button.disabled = false;
    drawProblem();
  }
}

async function download() {
  const format = byId("format").value, name = `${setup.stem}-labelled.${format}`;
  const href = URL.createObjectURL(await (await post("download", { format })).blob());
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return `Downloaded ${name}. Its column labelled_by tells your answers from the model's.`;
}

// Wiring

function onClick(event) {
  const source = event.target.closest("[data-label]");
  const isSelecting = source?.contains(getSelection().anchorNode) && !getSelection().isCollapsed;
  // The second click of a double click would answer the next text.
  if (!source || event.detail > 1 || (isSelecting && !event.shiftKey)) return;
  choose(Number(source.dataset.label), event.shiftKey || event.target.type === "checkbox");
}

async function poll() {
  let pause = POLL_MILLISECONDS;
  try {
    const { held } = await navigator.locks.query();
    update(await call("status", { shown: held.map(({ name }) => name) }));
  } catch (error) {
    state.problem = error.message;
    if (error.isOffline) pause = RETRY_MILLISECONDS;
    drawProblem();
  }
  setTimeout(poll, pause);
}

function search(typed) {
  lists.reveal("labels", true);
  finder.type(typed);
}

document.title = `${setup.texts} · hierzs review`;
byId("title").textContent = setup.texts;
byId("saved").textContent = `Saved to ${setup.answers}`;
const buttons = {
  none: () => answer([]),
  keep: () => answer(state.question.earlier),
  leave,
  skip,
  undo,
  confirm: answerTicked,
  save: () => produce(byId("save"), async () => update(await call("save"))),
  download: () => produce(byId("download"), download),
};
for (const [id, action] of Object.entries(buttons)) {
  byId(id).addEventListener("click", (event) => event.detail <= 1 && action());
}
document.addEventListener("click", onClick);
listenToKeys({
  isReady: () => performance.now() >= state.readyAt,
  digit: (digit) => (digit ? choose(suggested(digit - 1), false) : answer([])),
  tick: (digit) => choose(suggested(digit - 1), true),
  preview: (digit) => markCurrent(byId("suggestions"), digit === null ? state.place : digit - 1, false),
  search,
  undo,
  commands: {
    Enter: accept,
    " ": () => choose(suggested(state.place), true),
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    ArrowLeft: () => climb(1),
    ArrowRight: () => climb(-1),
    Escape: () => [...ticked].forEach((label) => choose(label, true)),
    "+": skip,
    "/": () => search(""),
  },
});
await poll();
await advance("ask", { id: tab.id });
state.readyAt = 0;

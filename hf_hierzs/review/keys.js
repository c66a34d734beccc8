// The keys. Typing never answers: a letter starts a search, and a digit waits to see whether more is typed.

const TYPING_MILLISECONDS = 300;
const BOUNCE_MILLISECONDS = 200;
const ANSWERING = ["Enter", "+"];

// `actions` are the page's. `actions.isReady()` says whether the text has been in view for long enough to answer it.
export function listenToKeys(actions) {
  let pending = null, isTabbing = false;

  function takePending() {
    const taken = pending;
    clearTimeout(taken?.timer);
    pending = null;
    actions.preview(null);
    return taken;
  }

  function accept() {
    const { digit, isReady } = takePending();
    if (isReady) actions.digit(digit);
  }

  // One digit, even if its key was hit twice, is a choice. Anything else is the start of a search.
  function onDigit(digit, key) {
    const earlier = takePending();
    const typed = (earlier?.typed ?? "") + key, now = performance.now();
    const isBounce = earlier?.typed === key && now - earlier.pressedAt < BOUNCE_MILLISECONDS;
    if (earlier ? !isBounce : digit > 5) return actions.search(typed);
    const isReady = earlier?.isReady ?? actions.isReady();
    const timer = setTimeout(accept, TYPING_MILLISECONDS);
    pending = { digit, typed, isReady, timer, pressedAt: now };
    if (isReady) actions.preview(digit);
  }

  function onKey(event) {
    const { key, target } = event;
    isTabbing ||= key === "Tab";
    if (target.matches("[type=search]")) return key === "Escape" && target.blur();
    // A control that was clicked keeps the focus, but only one that was reached with Tab keeps its keys.
    if (target.matches("button, select, summary, input")) {
      if (isTabbing && (key.startsWith("Arrow") || ["Enter", " ", "Tab", "Shift"].includes(key))) return;
      target.blur();
    }
    if ((event.ctrlKey || event.metaKey) && !event.altKey) {
      if (key.toLowerCase() !== "z" || event.shiftKey) return;
      event.preventDefault();
      return event.repeat || takePending() || actions.undo();
    }
    // A digit is known by its key's place, since Shift changes its character, and some keyboards need Shift for it.
    const digit = /^\d$/.exec(key)?.[0] ?? (key === "+" ? undefined : /^Digit(\d)$/.exec(event.code)?.[1]);
    const isTyped = [...key].length === 1 || ["Dead", "Process"].includes(key);
    const command = actions.commands[key];
    if (event.altKey && (digit || !isTyped)) return;
    if (isTyped && !digit && (pending || !command)) return actions.search(takePending()?.typed ?? "");
    if (!digit && !command) return key === "Backspace" && takePending();
    event.preventDefault();
    if (event.repeat && !key.startsWith("Arrow")) return;
    if (digit && event.shiftKey && key !== digit) actions.tick(Number(digit));
    else if (digit) onDigit(Number(digit), key);
    else if (pending) key === "Enter" ? accept() : takePending();
    else if (actions.isReady() || !ANSWERING.includes(key)) command(event);
  }

  document.addEventListener("keydown", onKey);
  document.addEventListener("pointerdown", () => {
    isTabbing = false;
    takePending();
  });
}

// The figures in the header, and the notes under it. Each note stands only while it is true.
import { byId, count, html } from "./labels.js";

const percent = (share) => `${Math.round(100 * share)}%`;

export function drawStatus({ answered, total, lost, estimate, unattended, learning, learned, labelling, saved }) {
  byId("answered").textContent = count(answered);
  byId("total").textContent = `of ${count(total)} answered${lost ? `, ${count(lost)} to answer again` : ""}`;
  byId("learning").textContent =
    `Learned from ${count(learned)} answer${learned === 1 ? "" : "s"}${learning ? ", learning…" : ""}`;
  if (estimate.right === undefined) {
    byId("accuracy").replaceChildren("Accuracy: not known yet");
    byId("sample").textContent = `${estimate.size} of 5 random texts so far`;
  } else {
    byId("accuracy").replaceChildren("Accuracy ", html("b", {}, percent(estimate.right)),
      ` (${percent(estimate.low)} to ${percent(estimate.high)})`);
    byId("sample").textContent =
      `${estimate.size} random texts; top suggestion ${percent(estimate.suggestion_right)}`;
  }
  const share = unattended === null ? "none yet" : html("b", {}, `about ${percent(unattended)}`);
  byId("unattended").replaceChildren("Unattended: ", share);
  if (labelling.total && byId("download").disabled) {
    byId("notice").textContent = `Labelling the other texts: ${count(labelling.done)} of ${count(labelling.total)}…`;
  }
  const advice = saved ? `The model is saved. To use it, give a command --model ${saved}` : "";
  if (byId("model").textContent !== advice) byId("model").textContent = advice; // a selection would be lost
}

"""Measure `hierzs review` in a browser: the time from a key to the next text, and the estimate of accuracy.

    python examples/benchmarks/review.py DATA

The gold labels stand in for a person, who accepts a suggestion with its key, or searches for the label's code.
It needs Playwright and `chromium` on the PATH.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from common import MODEL, Corpus, describe_machine, heading, row, serving_command
from playwright.sync_api import sync_playwright

from hf_hierzs.app.review.answers import text_id
from hf_hierzs.files import read_table, write_table

# The clock runs in the page, from the last key event to the frame that follows the one with the next text.
STOPWATCH = """() => {
  let pressed;
  window.timings = [];
  addEventListener("keydown", (event) => { pressed = event.timeStamp; }, true);
  new MutationObserver(() => requestAnimationFrame(() => setTimeout(() => timings.push(performance.now() - pressed))))
    .observe(document.getElementById("text"), { childList: true });
}"""
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def answer(page, label, taxonomy):
    suggested = page.eval_on_selector_all("#suggestions li", "lines => lines.map((line) => +line.dataset.label)")
    if taxonomy.index[label] in suggested:
        page.keyboard.press(str(suggested.index(taxonomy.index[label]) + 1))
    else:
        page.fill("#search", label)
        page.keyboard.press("Enter")


def review(page, gold, taxonomy, answers, pause):
    """Return each answer's milliseconds, and whether the page said that the model was learning when it was given."""
    page.wait_for_selector("#suggestions li")
    page.evaluate(STOPWATCH)
    learning = []
    for done in range(answers):
        time.sleep(pause)
        learning.append("learning" in page.text_content("#learning"))
        answer(page, gold[text_id(page.text_content("#text"))], taxonomy)
        page.wait_for_function("done => timings.length > done", arg=done)
    return np.array(page.evaluate("timings")), np.array(learning)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with corpora/NAME/{taxonomy.json,SPLIT.jsonl.gz}")
    parser.add_argument("--corpus", default="jobs", help="one whose ids are codes, with one label a text")
    parser.add_argument("--answers", type=int, default=200)
    parser.add_argument("--pause", type=float, default=0.3, help="seconds before each answer")
    args = parser.parse_args()
    describe_machine()
    corpus = Corpus(args.data, args.corpus)
    rows = [example for split in ("train", "validation", "test") for example in corpus.rows(split)]
    gold = {text_id(text): labels[-1] for text, labels in rows}
    print(f"{len(corpus.taxonomy):,} labels, {len(rows):,} texts of which {len(gold):,} are distinct")

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        texts, answers = Path(folder, "texts.csv"), Path(folder, "answers.csv")
        write_table(texts, ["text"], ({"text": text} for text, _ in rows))
        flags = ["--answers", answers, "--taxonomy", corpus.folder / "taxonomy.json", "--model", MODEL]
        with serving_command("review", texts, *flags, "--depth", "leaf") as (address, _):
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
            page.goto(address)
            milliseconds, learning = review(page, gold, corpus.taxonomy, args.answers, args.pause)
            shown = [page.text_content(f"#{name}") for name in ("learning", "accuracy", "checks")]
            with page.expect_download(timeout=0) as download:
                page.click("#download")
            download.value.save_as(labelled := Path(folder, "labelled.csv"))
        given = list(read_table(answers))
        by_model = [line for line in read_table(labelled) if line["labelled_by"] == "model"]

    heading("keys", "count", "p50, ms", "p99, ms", "slowest, ms")
    for title, part in (("all", milliseconds), ("while it learns", milliseconds[learning])):
        row(title, len(part), *(f"{value:.0f}" for value in np.percentile(part, [50, 99, 100])))
    print(f"\nThe page says: {'. '.join(shown)}.")
    picked = [line["predicted_right"] == "yes" for line in given if line["sampling"] == "picked"]
    truth = np.mean([line["final_id"] == gold[text_id(line["text"])] for line in by_model])
    print(f"It is right on {truth:.0%} of the {len(by_model):,} texts that it labelled,", end=" ")
    print(f"and was right on {np.mean(picked):.0%} of the {len(picked)} picked ones.")


if __name__ == "__main__":
    main()

"""Measure `hierzs review`: the time from a key to the next text, and how true the page's figures are.

    python examples/benchmarks/review.py DATA

The gold labels stand in for a person. `keys` needs Playwright and `chromium` on the PATH.
"""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from common import MODEL, Corpus, describe_machine, heading, parser, row, serving_command, texts_of

from hf_hierzs import fit, pick
from hf_hierzs.classifier import Classifier
from hf_hierzs.files import write_table
from hf_hierzs.review.learner import TARGET_PRECISION, unattended_share

POOL, ROUND_SIZE = 1000, 100
# The clock runs in the page, from the key to the frame that follows the one with the next text.
STOPWATCH = """() => {
  let pressed;
  window.timings = [];
  addEventListener("keydown", (event) => { pressed = event.timeStamp; }, true);
  new MutationObserver(() => requestAnimationFrame(() => setTimeout(() => timings.push(performance.now() - pressed))))
    .observe(document.getElementById("last"), { childList: true });
}"""
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def keys(corpus, count):
    """Accept the first suggestion with Enter, half a second after each text shows, while the model learns."""
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        texts = Path(folder, "texts.csv")
        write_table(texts, ["text"], ({"text": text} for text, _ in corpus.rows("train")[:POOL]))
        flags = ["--answers", Path(folder, "answers.csv"), "--taxonomy", corpus.folder / "taxonomy.json"]
        with serving_command("review", texts, *flags, "--model", MODEL) as (address, _):
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
            page.goto(address)
            page.wait_for_selector("#suggestions li")
            page.evaluate(STOPWATCH)
            for done in range(count):
                time.sleep(0.5)
                page.keyboard.press("Enter")
                page.wait_for_function("done => timings.length > done", arg=done)
            milliseconds = page.evaluate("timings")
    row(corpus.name, len(corpus.taxonomy), *(f"{value:.0f}" for value in np.percentile(milliseconds, [50, 100])))


def unattended(corpus, count):
    """Answer three picked texts for each random one, and try the page's threshold on the texts that are left."""
    pool = corpus.rows("train")[:POOL]
    start = Classifier.load(MODEL, taxonomy=corpus.taxonomy).keeping_vectors({})
    classifier, answered = start, []
    while len(answered) < count:
        answered += [index for index in range(POOL) if index not in answered][: ROUND_SIZE // 4]
        answered += pick(classifier, texts_of(pool), ROUND_SIZE * 3 // 4, labeled=[pool[i][0] for i in answered])
        classifier = fit(start, train=[pool[index] for index in answered], unlabeled=texts_of(pool))
    rest = [example for index, example in enumerate(pool) if index not in answered]
    table = classifier.coverage.set_index("precision").loc[TARGET_PRECISION]
    if (shown := unattended_share(classifier, texts_of(rest))) is None:
        return row(corpus.name, len(answered), "none", "none", "")
    results = classifier(texts_of(rest), threshold=float(table.threshold))
    right = [set(r["labels"]) <= set(gold) for r, (_, gold) in zip(results, rest, strict=True) if r["paths"]]
    return row(corpus.name, len(answered), float(table.coverage), shown, float(np.mean(right)))


def main():
    arguments = parser(__doc__, ("keys", "unattended"))
    arguments.add_argument("--corpora", nargs="+", default=["clinc", "banking", "gpc"])
    args = arguments.parse_args()
    describe_machine()
    if "keys" in args.parts:
        heading("corpus", "labels", "median, ms", "slowest, ms")
        keys(Corpus(args.data, "isco"), 60)
    if "unattended" in args.parts:
        heading("corpus", "answers", "coverage of the answers", "share of the rest, as shown", "its precision")
        for name in args.corpora:
            unattended(Corpus(args.data, name), 300)


if __name__ == "__main__":
    main()

"""How `format_2/` was written.

This runs only with the package of commit 5af8124 on the path, and the fixtures are never regenerated.
"""

import json
import os
from dataclasses import replace
from pathlib import Path

from released.cases import CALLS, EXACT, EXAMPLES, FIXTURES, TASK, texts_of
from transformers import pipeline

from hf_hierzs import Taxonomy, fit

FOLDER = Path(__file__).parent / "format_2"


def models():
    taxonomy = Taxonomy.load(FIXTURES / "taxonomy.json")
    taught = Taxonomy(
        replace(label, examples=("novel chapter",), exclusions=("painting",)) if label.id == "book" else label
        for label in taxonomy.labels
    )
    plain = pipeline(TASK, model="plain", taxonomy=taxonomy, dtype="float32")
    rows = [*EXAMPLES[::2], {"text": "loan query flight", "labels": []}]
    return {
        "names-only": pipeline(TASK, model="plain", taxonomy=taught, depth="leaf", top_k=2),
        "fitted": fit(plain, train=rows, validation=EXAMPLES, unlabeled=[row["text"] for row in EXAMPLES] * 4),
    }


if __name__ == "__main__":
    os.chdir(FIXTURES)  # a model records the name that it was loaded by
    for name, classify in models().items():
        classify.save_pretrained(FOLDER / name)
        saved = pipeline(TASK, model=FOLDER / name, **EXACT)
        lines = [{"exact": saved.fingerprint}]
        for call, arguments in CALLS.items():
            lines += [{"call": call} | result for result in saved(texts_of(call), **arguments)]
        (FOLDER / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))

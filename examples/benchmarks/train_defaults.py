"""What `hierzs train` reaches with its defaults, beside `hierzs fit` on the same rows.

    python examples/benchmarks/train_defaults.py DATA --output runs --runs banking:shots5 amazon:train amazon:unseen

A run is a corpus and a file of training rows. `shots5`, `shots10` and `300`, the first so many, get no validation
data. `unseen` is `train`
without the texts that have a label of unseen.txt, which validation lacks too; neither command is told which labels
those are. Models and figures are kept in --output, so a second run only prints the table. Other flags go to `hierzs
train`. To compare settings use `--split validation`, and leave the test split for the end.
"""

import argparse
import json
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from calibration import calibration_error
from common import TASK, Corpus, describe_machine, heading, row, texts_of
from transformers import pipeline

from hf_hierzs.cli.main import main as hierzs
from hf_hierzs.data.examples import read_unseen
from hf_hierzs.fitting.thresholds import example_f1

RUNS = [
    *(f"{name}:shots{shots}" for name in ("banking", "clinc") for shots in (5, 10)),
    *(f"{name}:300" for name in ("spanish", "polish", "gpc")),
    *(f"{name}:unseen" for name in ("amazon", "wos", "debtags", "clinc")),
    *(f"{name}:train" for name in ("amazon", "wos", "debtags", "clinc", "banking", "gpc", "jobs", "polish")),
]
FIGURES = ("leaf_accuracy", "calibration_error", "example_f1", "unseen_texts", "seen_texts")


class Run:
    def __init__(self, args, name):
        self.args = args
        corpus, self.kind = name.split(":")
        self.corpus = Corpus(args.data, corpus)
        self.folder = args.output / f"{corpus}-{self.kind}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.unseen = set()
        if self.kind == "unseen":
            self.unseen = set(read_unseen(self.corpus.folder / "unseen.txt", self.corpus.taxonomy))

    def data_flags(self):
        """Write the rows that both commands get, and return the flags that name them."""
        splits = {"train": ("train" if self.kind == "300" else self.kind, None)}
        if self.kind in ("train", "unseen"):
            splits = {"train": ("train", self.args.train_rows), "validation": ("validation", self.args.validation_rows)}
        for name, (split, size) in splits.items():
            rows = [(text, labels) for text, labels in self.corpus.rows(split, size) if self.unseen.isdisjoint(labels)]
            rows = rows[:300] if self.kind == "300" else rows
            lines = (json.dumps({"text": text, "labels": labels}) + "\n" for text, labels in rows)
            (self.folder / f"{name}.jsonl").write_text("".join(lines))
        files = [f"--{name}={self.folder / name}.jsonl" for name in splits]
        return [f"--taxonomy={self.corpus.folder / 'taxonomy.json'}", *files]

    def make(self, command, flags):
        """Run the command, and return its CPU seconds."""
        arguments = [command, *self.data_flags(), f"--output={self.folder / command}", *flags]
        start = time.process_time()
        with redirect_stdout(sys.stderr):
            if status := hierzs(arguments):
                sys.exit(status)
        return time.process_time() - start

    def measure(self, model):
        taxonomy, rows = self.corpus.taxonomy, self.corpus.rows(self.args.split, self.args.test_rows)
        results = pipeline(TASK, model=model, taxonomy=taxonomy)(texts_of(rows), top_k=1)
        predicted = np.array([taxonomy.mask(result["labels"]) for result in results])
        f1 = example_f1(predicted, np.array([taxonomy.mask(labels) for _, labels in rows]))
        best_leaves = [{path["ids"][-1] for path in result["suggestions"]} for result in results]
        is_right = [not best.isdisjoint(labels) for best, (_, labels) in zip(best_leaves, rows, strict=True)]
        figures = {"leaf_accuracy": np.mean(is_right), "example_f1": f1.mean()}
        scores = [max((path["score"] for path in result["suggestions"]), default=0) for result in results]
        figures["calibration_error"] = calibration_error(np.array(scores), np.array(is_right))
        if self.unseen:
            is_seen = np.array([self.unseen.isdisjoint(labels) for _, labels in rows])
            figures |= {"unseen_texts": f1[~is_seen].mean(), "seen_texts": f1[is_seen].mean()}
        return figures

    def kept(self, name, compute, *arguments):
        file = self.folder / f"{name}.json"
        if not file.exists():
            file.write_text(json.dumps(compute(*arguments)))
        return json.loads(file.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with corpora/NAME/{taxonomy.json,SPLIT.jsonl.gz}")
    parser.add_argument("--output", type=Path, required=True, help="a folder for one choice of sizes and flags")
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=RUNS, metavar="CORPUS:ROWS")
    parser.add_argument(
        "--models", nargs="+", choices=["untrained", "fit", "train"], default=["untrained", "fit", "train"]
    )
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    for split in ("train", "validation", "test"):
        parser.add_argument(f"--{split}-rows", type=int, metavar="N", help="take a sample of this size")
    args, flags = parser.parse_known_args()
    describe_machine()
    heading("run", "model", *FIGURES, "CPU minutes")
    for name in args.runs:
        run = Run(args, name)
        for command in args.models:
            model, minutes = None, ""
            if command != "untrained":
                seconds = run.kept(f"{command}-seconds", run.make, command, flags if command == "train" else [])
                model, minutes = str(run.folder / command), f"{seconds / 60:.1f}"
            figures = run.kept(f"{command}-{args.split}", run.measure, model)
            row(name, command, *(figures.get(key, "") for key in FIGURES), minutes)


if __name__ == "__main__":
    main()

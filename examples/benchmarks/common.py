"""What the benchmarks of the pipeline share: corpora, scoring and tables."""

import argparse
import os
import platform
import random
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
import transformers

from hf_hierzs import Taxonomy
from hf_hierzs.data.examples import read_examples
from hf_hierzs.metrics import compute_metrics

TASK = "zero-shot-hierarchical-classification"
MODEL = "sentence-transformers/all-MiniLM-L6-v2"

# Each contender encodes its own labels: an engine put in the default's place would share the default's file.
os.environ["HIERZS_NO_CACHE"] = "1"


def parser(description, parts):
    """Return a parser of a data folder and of the parts to run."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with corpora/NAME/{taxonomy.json,SPLIT.jsonl.gz}")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return parser


class Corpus:
    def __init__(self, data, name):
        self.name, self.folder = name, data / "corpora" / name
        self.taxonomy = Taxonomy.load(self.folder / "taxonomy.json")

    def rows(self, split, size=None):
        """Return (text, labels) pairs: all of them, or a seeded sample."""
        examples = read_examples(self.folder / f"{split}.jsonl.gz", self.taxonomy)
        rows = list(zip(examples.texts, examples.labels, strict=True))
        return rows if size is None else random.Random(0).sample(rows, min(size, len(rows)))

    def f1(self, predictions, rows):
        labels = [p["labels"] if isinstance(p, dict) else self.taxonomy.complete(p) for p in predictions]
        return compute_metrics(labels, [gold for _, gold in rows], self.taxonomy)["example_f1"]

    def leaves(self):
        """Return the ids and the names of the leaves."""
        leaves = self.taxonomy.is_leaf.nonzero()[0]
        return [self.taxonomy.ids[i] for i in leaves], [self.taxonomy.names[i] for i in leaves]


def texts_of(rows):
    return [text for text, _ in rows]


def timed(function):
    """Return the result and the seconds it took."""
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def raced(contenders, texts, turns):
    """Return each contender's results and seconds. They take turns, as a machine's pace drifts."""
    results, seconds = {title: [] for title in contenders}, dict.fromkeys(contenders, 0.0)
    for turn in range(turns):
        part = texts[turn * len(texts) // turns : (turn + 1) * len(texts) // turns]
        for title, run in contenders.items():
            found, took = timed(partial(run, part))
            results[title] += found
            seconds[title] += took
    return results, seconds


@contextmanager
def serving_command(*arguments):
    """Start a command that serves, on a free port, and yield its address and its process."""
    command = [sys.executable, "-m", "hf_hierzs", *map(str, arguments), "--port", "0"]
    # Starting is not timed, so the command may use its label vectors from the last run.
    environment = {name: value for name, value in os.environ.items() if name != "HIERZS_NO_CACHE"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0], process
        finally:
            process.terminate()


def heading(*columns):
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells) + " |", flush=True)


def describe_machine():
    name = torch.cpu.get_capabilities().get("cpu_name", platform.processor())
    print(
        f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}, transformers {transformers.__version__}"
    )

"""What `hierzs train` reaches with its defaults, with all labels seen and with `unseen.txt` held out.

    python examples/benchmarks/train_defaults.py DATA/corpora --output runs

Models and figures are kept in --output, so a second run only prints the tables. Other flags go to `hierzs train`.
To compare settings use `--split validation`, and leave the test split for the end.
"""

import argparse
import json
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from transformers import pipeline

from hf_hierzs import Taxonomy
from hf_hierzs.cli.main import main as hierzs
from hf_hierzs.data.examples import read_examples, read_unseen
from hf_hierzs.metrics import compute_metrics

RUNS = ("untrained", "all seen", "held out")


def train(corpus, folder, flags):
    """Run the command, and return the seconds that it took: on the clock, and of CPU time."""
    files = {"taxonomy": "taxonomy.json", "train": "train.jsonl.gz", "validation": "validation.jsonl.gz"}
    arguments = [f"--{flag}={corpus / name}" for flag, name in files.items()]
    wall, cpu = time.perf_counter(), time.process_time()
    with redirect_stdout(sys.stderr):
        if status := hierzs(["train", *arguments, f"--output={folder}", *flags]):
            sys.exit(status)
    return {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}


def measure(corpus, split, model):
    taxonomy = Taxonomy.load(corpus / "taxonomy.json")
    unseen = read_unseen(corpus / "unseen.txt", taxonomy)
    examples = read_examples(corpus / f"{split}.jsonl.gz", taxonomy)
    results = pipeline("zero-shot-hierarchical-classification", model=model, taxonomy=taxonomy)(examples.texts)
    predicted = np.array([taxonomy.mask(result["labels"]) for result in results])
    gold = np.array([taxonomy.mask(labels) for labels in examples.labels])
    zero_shot = (gold & taxonomy.mask(unseen)).any(axis=1)
    part = compute_metrics(predicted[zero_shot], gold[zero_shot], taxonomy)
    return compute_metrics(predicted, gold, taxonomy, unseen) | {"unseen_example_f1": part["example_f1"]}


def kept(file, compute, *arguments):
    if not file.exists():
        file.write_text(json.dumps(compute(*arguments)))
    return json.loads(file.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, help="a folder with one folder for each corpus")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--names", nargs="+", default=["wos", "amazon", "debtags"])
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=RUNS)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    args, flags = parser.parse_known_args()
    args.output.mkdir(parents=True, exist_ok=True)
    keys = ["example_f1", "unseen_example_f1", "micro_f1", "macro_f1"]
    print("| corpus | run | Example-F1 | on texts with an unseen label | Micro-F1 | Macro-F1 | minutes (CPU) |")
    print("|---" * 7 + "|")
    for name in args.names:
        for run in args.runs:
            corpus, stem, model, minutes = args.corpora / name, f"{name}-{run.replace(' ', '-')}", None, ""
            if run != "untrained":
                model = str(args.output / stem)
                own = [f"--unseen={corpus / 'unseen.txt'}"] if run == "held out" else []
                took = kept(args.output / f"{stem}.time.json", train, corpus, model, own + flags)
                minutes = f"{took['seconds'] / 60:.1f} ({took['cpu_seconds'] / 60:.1f})"
            metrics = kept(args.output / f"{stem}.{args.split}.json", measure, corpus, args.split, model)
            print(f"| {name} | {run} | {' | '.join(f'{metrics[key]:.3f}' for key in keys)} | {minutes} |", flush=True)


if __name__ == "__main__":
    main()

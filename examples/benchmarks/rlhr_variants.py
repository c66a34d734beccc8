"""Whether any variant of RLHR beats as many more steps of flat training, when both have tuned thresholds.

    python examples/benchmarks/rlhr_variants.py DATA --preset cross-encoder --output runs

Each seed has one flat stage, from which every variant goes on with the same further texts and learning rates. To suit
a CPU, a corpus is cut to some of its labels and the first words of each text. The default is chosen by this table, so
it reads no test split: some validation texts tune the thresholds, and others are scored. Figures are kept in --output,
so a second run only prints the table.
"""

import argparse
import copy
import json
import random
import sys
import time
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import torch
from common import MODEL, Corpus, describe_machine, heading, row, texts_of

from hf_hierzs import HierarchyConfig, HierarchyTrainer, RLHRConfig, RLHRTrainer
from hf_hierzs.encoders.runtime import fastest_dtype
from hf_hierzs.fitting.thresholds import example_f1, tune_thresholds
from hf_hierzs.scoring import probabilities
from hf_hierzs.scoring.decoding import decode

# `texts` counts those of the flat stage, of the second stage, for tuning and for scoring.
PRESETS = {
    "cross-encoder": {
        "model": "cross-encoder/ms-marco-TinyBERT-L2-v2",
        "corpus": "clinc",
        "branches": 3,
        "texts": (1280, 512, 120, 330),
        "flat": {"learning_rate": 5e-4, "frozen_layers": 0.1, "per_device_train_batch_size": 16},
        "second": {"learning_rate": 1e-4},
    },
    "embedding": {
        "model": MODEL,
        "corpus": "debtags",
        "commonest": 40,
        "texts": (1280, 512, 150, 350),
        "flat": {"learning_rate": 2e-4, "frozen_layers": 4, "per_device_train_batch_size": 32},
        "second": {"learning_rate": 1e-4, "head_learning_rate": 1e-2},
    },
}
WORDS = 10
UNIFORM = {"objective": "sigmoid", "negatives": "uniform", "num_negatives": 10}
LEAVE_ONE_OUT = {"baseline": "leave-one-out"}
CONTROL = "More flat"
VARIANTS = {
    CONTROL: (HierarchyTrainer, HierarchyConfig, UNIFORM),
    "More flat, sibling negatives": (HierarchyTrainer, HierarchyConfig, UNIFORM | {"negatives": "siblings"}),
    "RLHR": (RLHRTrainer, RLHRConfig, {}),
    "RLHR, leave-one-out": (RLHRTrainer, RLHRConfig, LEAVE_ONE_OUT),
    "RLHR, leave-one-out, F1": (RLHRTrainer, RLHRConfig, LEAVE_ONE_OUT | {"reward": "f1"}),
    "RLHR, leave-one-out, F1, drift": (RLHRTrainer, RLHRConfig, LEAVE_ONE_OUT | {"reward": "f1", "drift_penalty": 0.1}),
}


class Experiment:
    def __init__(self, args):
        self.args, self.preset = args, PRESETS[args.preset]
        self.corpus = Corpus(args.data, self.preset["corpus"])
        whole = self.corpus.taxonomy
        if "branches" in self.preset:
            kept = whole.with_descendants(whole.mask([whole.ids[top] for top in whole.top[: self.preset["branches"]]]))
        else:
            counts = Counter(label for _, labels in self.corpus.rows("train") for label in labels)
            kept = whole.mask([label for label, _ in counts.most_common(self.preset["commonest"])])
        self.taxonomy = whole.subset(whole.with_ancestors(kept))

    def rows(self, split, seed):
        """Return the shortened rows that still have a label, in the seed's order."""
        rows = [
            (" ".join(text.split()[:WORDS]), [label for label in labels if label in self.taxonomy.index])
            for text, labels in self.corpus.rows(split)
        ]
        random.Random(seed).shuffle(rows)
        return [(text, labels) for text, labels in rows if labels]

    def train(self, trainer, config, model, rows, **options):
        quiet = {"save_strategy": "no", "logging_strategy": "no", "disable_tqdm": True}
        bf16 = fastest_dtype(config().device) == torch.bfloat16
        args = config(str(self.args.output), bf16=bf16, **quiet, **self.preset["flat"] | options)
        run = trainer(model, args, taxonomy=self.taxonomy, train_dataset=rows)
        with redirect_stdout(sys.stderr):
            run.train()
        return run.model

    def measure(self, model, held_out):
        """Return Example-F1 under rollback, at 0.5 and with tuned thresholds."""
        taxonomy = self.taxonomy
        tuning, (scores, gold) = (
            (probabilities(model, texts_of(rows), taxonomy), np.array([taxonomy.mask(labels) for _, labels in rows]))
            for rows in held_out
        )
        cuts = {"at 0.5": {"threshold": 0.5}, "tuned": tune_thresholds(*tuning, taxonomy)}
        return {name: 100 * example_f1(decode(scores, taxonomy, **cut), gold).mean() for name, cut in cuts.items()}

    def run(self, seed):
        first, second, tuning, scored = self.preset["texts"]
        rows, validation = self.rows("train", seed), self.rows("validation", seed)
        held_out = validation[:tuning], validation[tuning : tuning + scored]
        flat = self.train(HierarchyTrainer, HierarchyConfig, self.preset["model"], rows[:first], seed=seed, **UNIFORM)
        figures = {"Flat": self.measure(flat, held_out) | {"seconds": 0}}
        for name, (trainer, config, options) in VARIANTS.items():
            start = time.process_time()
            options = options | self.preset["second"] | {"seed": seed}
            model = self.train(trainer, config, copy.deepcopy(flat), rows[first : first + second], **options)
            figures[name] = {"seconds": time.process_time() - start} | self.measure(model, held_out)
            print(seed, name, figures[name], file=sys.stderr, flush=True)
        return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with corpora/NAME/{taxonomy.json,SPLIT.jsonl.gz}")
    parser.add_argument("--preset", choices=PRESETS, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    experiment, runs = Experiment(args), []
    for seed in args.seeds:
        file = args.output / f"{args.preset}-{seed}.json"
        if not file.exists():
            file.write_text(json.dumps(experiment.run(seed)))
        runs.append(json.loads(file.read_text()))
    describe_machine()
    heading("model", "at 0.5", "tuned", "tuned, over the control, by seed", "CPU seconds")
    for name in runs[0]:
        plain, tuned, seconds = (np.mean([run[name][key] for run in runs]) for key in ("at 0.5", "tuned", "seconds"))
        gains = ", ".join(f"{run[name]['tuned'] - run[CONTROL]['tuned']:+.1f}" for run in runs)
        row(name, f"{plain:.1f}", f"{tuned:.1f}", gains * (name != CONTROL), f"{seconds:.0f}" * bool(seconds))


if __name__ == "__main__":
    main()

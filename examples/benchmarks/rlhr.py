"""Tables 2 to 4 of Liu et al. (2021) at a size that suits a CPU, with the control that the paper lacks.

    python examples/benchmarks/rlhr.py DATA/corpora/wos --preset cross-encoder --output wos-runs
    python examples/benchmarks/rlhr.py DATA/corpora/debtags --preset embedding --output debtags-runs --plot sweep.png

Each model is trained flat, and from there either flat again (the control) or with RLHR for the same number of steps.
Its scores are kept in --output, so a second run only prints the tables. `--architecture cnn cnn-lwan zagcnn` adds
flat baselines on the same texts. Thresholds are tuned on validation texts only.
"""

import argparse
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import torch

from hf_hierzs import HierarchyConfig, HierarchyTrainer, RLHRConfig, RLHRTrainer, Taxonomy
from hf_hierzs.data.examples import read_examples, read_unseen
from hf_hierzs.encoders.runtime import fastest_dtype
from hf_hierzs.fitting.thresholds import example_f1, tune_thresholds
from hf_hierzs.metrics import compute_metrics
from hf_hierzs.models import DEFAULT_MODEL, load_matcher
from hf_hierzs.scoring import probabilities
from hf_hierzs.scoring.decoding import decode

# `validation` and `test` count the texts with an unseen label (the paper's protocol), then those of the mixed set.
PRESETS = {
    "cross-encoder": {
        "model": "cross-encoder/ms-marco-MiniLM-L6-v2",
        "words": 32,
        "texts": (1500, 600),
        "validation": (45, 40),
        "test": (100, 80),
        "config": {"frozen_layers": 0.1, "per_device_train_batch_size": 4},  # of six layers: only the embeddings
        "rates": {"learning_rate": 3e-6},
        "reward_scales": [5],
    },
    "embedding": {
        "model": DEFAULT_MODEL,
        "words": 45,
        "texts": (2400, 640),
        "validation": (100, 100),
        "test": (250, 250),
        "config": {"frozen_layers": 4, "per_device_train_batch_size": 32, "warmup_steps": 0},
        # Twenty steps at the usual tenth of the flat stage's rates would hardly move the model.
        "rates": {"learning_rate": 1e-4, "head_learning_rate": 2e-2},
        "reward_scales": [5, 1, 2, 10, 30],
    },
}
DECODINGS = ("flat", "top-down", "rollback")


class Corpus:
    """Training texts without an unseen label, and for each other split a zero-shot and a mixed sample."""

    def __init__(self, folder, preset):
        self.taxonomy = Taxonomy.load(folder / "taxonomy.json")
        self.unseen = read_unseen(folder / "unseen.txt", self.taxonomy)
        self.rows, self.members, self.gold = {}, {}, {}
        for split in ("train", "validation", "test"):
            examples = read_examples(folder / f"{split}.jsonl.gz", self.taxonomy)
            order = np.random.default_rng(0).permutation(len(examples.texts))
            rows = [(" ".join(examples.texts[i].split()[: preset["words"]]), examples.labels[i]) for i in order]
            zero_shot = np.array([not set(self.unseen).isdisjoint(labels) for _, labels in rows])
            if split == "train":
                self.train = [row for row, held_out in zip(rows, zero_shot, strict=True) if not held_out]
                continue
            sets = {
                "unseen": zero_shot & (zero_shot.cumsum() <= preset[split][0]),
                "mixed": np.arange(len(rows)) < preset[split][1],
            }
            used = np.flatnonzero(sets["unseen"] | sets["mixed"])
            self.rows[split] = [rows[i][0] for i in used]
            self.gold[split] = np.array([self.taxonomy.mask(rows[i][1]) for i in used])
            self.members[split] = {name: marks[used] for name, marks in sets.items()}

    def predict(self, scores, texts, decoding, tuned):
        """Return predicted and gold test labels, at 0.5 or at the thresholds tuned on the like validation texts."""
        validation, test = (self.members[split][texts] for split in ("validation", "test"))
        known = scores["validation"][validation], self.gold["validation"][validation]
        cuts = tune_thresholds(*known, self.taxonomy) if tuned else {"threshold": 0.5}
        return decode(scores["test"][test], self.taxonomy, decoding=decoding, **cuts), self.gold["test"][test]

    def metrics(self, predicted, gold, texts):
        # On its zero-shot sets the paper leaves labels without a gold text out of Micro-F1 and Macro-F1.
        return compute_metrics(predicted, gold, self.taxonomy, self.unseen, gold_labels_only=texts == "unseen")


def run_models(args, preset, corpus):
    """Return each model's scores, training those that --output does not hold yet."""
    first, further = corpus.train[: preset["texts"][0]], corpus.train[: preset["texts"][1]]
    common = {"output_dir": str(args.output), "save_strategy": "no", "disable_tqdm": True, "seed": args.seed}
    common["bf16"] = fastest_dtype(HierarchyConfig().device) == torch.bfloat16
    sampled = {"objective": "sigmoid", "negatives": "uniform", "num_negatives": 10}
    own = common | preset["config"] | {"num_train_epochs": 1}

    def train(trainer, model, config, rows):
        run = trainer(model, config, taxonomy=corpus.taxonomy, unseen=corpus.unseen, train_dataset=rows)
        run.train()
        return run.model

    def flat():
        if not (args.output / "flat" / "config.json").exists():
            model = train(HierarchyTrainer, preset["model"], HierarchyConfig(**own, **sampled), first)
            model.save_pretrained(args.output / "flat")
        return load_matcher(str(args.output / "flat"))

    # Another seed, so that the control does not meet the first stage's negatives again.
    second = own | preset["rates"] | {"seed": args.seed + 1}

    def control():
        return train(HierarchyTrainer, flat(), HierarchyConfig(**second, **sampled), further)

    def rlhr(scale):
        return train(RLHRTrainer, flat(), RLHRConfig(**second, reward_scale=scale), further)

    def baseline(name):
        options = {"word_vectors": args.word_vectors} if args.word_vectors else {}
        return train(
            HierarchyTrainer, None, HierarchyConfig(**common, architecture=name, matcher_options=options), first
        )

    jobs = {"untrained embedding": load_matcher, "flat": flat, "more flat": control}
    jobs |= {f"RLHR λ={scale}": lambda scale=scale: rlhr(scale) for scale in preset["reward_scales"]}
    jobs |= {name: lambda name=name: baseline(name) for name in args.architecture}
    scores = {}
    for name, job in jobs.items():
        file = args.output / f"{name}.npz"
        if not file.exists():
            start, model = time.perf_counter(), job()
            np.savez(file, **{key: probabilities(model, rows, corpus.taxonomy) for key, rows in corpus.rows.items()})
            print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)
        scores[name] = dict(np.load(file))
    return scores


def interval(values, signed=False):
    """A mean over texts, with its 95% bootstrap interval, in points."""
    means = np.random.default_rng(0).choice(values, (2000, len(values))).mean(axis=1)
    mean, low, high = (
        format(100 * x, "+.1f" if signed else ".1f") for x in [values.mean(), *np.quantile(means, [0.025, 0.975])]
    )
    return f"{mean} ({low} to {high})"


def table(title, header, rows):
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")


def report(corpus, scores, rlhr, texts):
    shown = [name for name in scores if name == rlhr or not name.startswith("RLHR")]
    print(f"\n### {corpus.members['test'][texts].sum()} {texts} test texts")
    keys = [
        "unseen_macro_f1",
        "unseen_micro_f1",
        "macro_f1",
        "micro_f1",
        "example_path_precision",
        "example_path_recall",
        "example_path_f1",
    ]
    header = [
        "model",
        "decoding",
        "Example-F1",
        "errors",
        "ZS Ma-F",
        "ZS Mi-F",
        "GZS Ma-F",
        "GZS Mi-F",
        "path P",
        "path R",
        "path F1",
    ]
    gains = []
    for tuned, title in ((False, "At 0.5"), (True, "Tuned")):
        rows, f1 = [], {}
        for name in shown:
            for decoding in DECODINGS[-1:] if name.startswith("untrained") else DECODINGS:
                predicted, gold = corpus.predict(scores[name], texts, decoding, tuned)
                metrics = corpus.metrics(predicted, gold, texts)
                f1[name, decoding] = example_f1(predicted, gold)
                rest = [f"{metrics['logical_error_rate']:.2f}", *(f"{100 * metrics[key]:.1f}" for key in keys)]
                rows.append([name, decoding, interval(f1[name, decoding]), *rest])
        table(title, header, rows)
        for other in ("flat", "more flat"):
            gains.append([title, other, *(interval(f1[rlhr, way] - f1[other, way], signed=True) for way in DECODINGS)])
    table("What RLHR adds to Example-F1, paired by text", ["thresholds", "over", *DECODINGS], gains)


def sweep(corpus, scores, scales, plot):
    import matplotlib.pyplot as plt

    def point(name):
        plain, tuned = (
            corpus.metrics(*corpus.predict(scores[name], "unseen", *way), "unseen")
            for way in (("flat", False), ("rollback", True))
        )
        return [
            100 * plain["example_f1"],
            100 * tuned["example_f1"],
            100 * plain["unseen_micro_f1"],
            plain["logical_error_rate"],
        ]

    titles = ["Example-F1 at 0.5", "Example-F1, tuned", "ZS Micro-F1 at 0.5", "Logical errors a text at 0.5"]
    points = {name: point(name) for name in ["more flat", *(f"RLHR λ={scale}" for scale in scales)]}
    rows = [[name, *(f"{x:.1f}" for x in values[:3]), f"{values[3]:.2f}"] for name, values in points.items()]
    table("The sweep, on test texts with an unseen label", ["model", *titles], rows)
    control, *curve = points.values()
    figure, axes = plt.subplots(1, 4, figsize=(12, 3), layout="constrained")
    axes[1].sharey(axes[0])
    for axis, title, level, values in zip(axes, titles, control, zip(*curve, strict=True), strict=True):
        axis.semilogx(scales, values, "o-", label="RLHR")
        axis.axhline(level, color="grey", linestyle="--", label="more flat")
        axis.set(title=title, xlabel="λ (reward_scale)", xticks=scales, xticklabels=scales)
        axis.minorticks_off()
    axes[0].legend()
    figure.savefig(plot, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a folder with taxonomy.json, unseen.txt and three .jsonl.gz splits")
    parser.add_argument("--preset", choices=PRESETS, required=True)
    parser.add_argument("--output", type=Path, required=True, help="a folder for one corpus, preset and seed")
    parser.add_argument("--architecture", nargs="+", default=[], help="baselines, trained flat with their defaults")
    parser.add_argument("--word-vectors", help="a file of vectors for those baselines")
    parser.add_argument("--plot", type=Path, help="where to draw the sweep of λ")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    preset = PRESETS[args.preset]
    args.output.mkdir(parents=True, exist_ok=True)
    corpus = Corpus(args.corpus, preset)
    with redirect_stdout(sys.stderr):
        scores = run_models(args, preset, corpus)
    for texts in ("unseen", "mixed"):
        report(corpus, scores, f"RLHR λ={preset['reward_scales'][0]}", texts)
    if args.plot:
        sweep(corpus, scores, sorted(preset["reward_scales"]), args.plot)


if __name__ == "__main__":
    main()

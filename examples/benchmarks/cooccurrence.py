"""Tables 3 and 6 of Yao et al. (2019) at a size that suits one CPU thread.

    python examples/benchmarks/cooccurrence.py DATA --output cooccurrence-runs

The datasets are built from DATA/raw, or downloaded if their archives are not there. Each extractor is trained with and
without the initialisation (marked *), on the same seed and budget, and scored at a threshold of 0.5. Each run's scores
are kept in --output, so a second call only prints the tables.
"""

import argparse
import json
import re
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import torch

from hf_hierzs import HierarchyConfig, HierarchyTrainer, prepare_dataset
from hf_hierzs.data.bundle import dataset_taxonomy, load_split
from hf_hierzs.encoders.runtime import fastest_dtype
from hf_hierzs.metrics import compute_metrics
from hf_hierzs.models import DEFAULT_MODEL
from hf_hierzs.scoring import probabilities

ARCHIVES = {"reuters21578": "reuters21578.tar.gz", "20newsgroups": "20news-bydate.tar.gz"}
METRICS = {
    "Micro-P": "micro_precision",
    "Micro-R": "micro_recall",
    "Micro-F1": "micro_f1",
    "Macro-P": "macro_precision",
    "Macro-R": "macro_recall",
    "Macro-F1": "macro_f1",
    "Hamming": "hamming_loss",
    "Accuracy": "example_accuracy",
    "P": "example_precision",
    "R": "example_recall",
    "F1": "example_f1",
}
# `tokens` are read of each text, in training and in scoring. `texts` limits the training set.
XML_CNN = {"tokens": 128, "options": {"vector_size": 128, "width": 96, "dropout": 0.2}}
HAN = {"tokens": 64, "options": {"vector_size": 128, "width": 64, "dropout": 0.2}, "bf16": False}
TRANSFORMER = {"tokens": 48, "options": {"layers": 2}}
FINE_TUNING = {"learning_rate": 5e-4, "head_learning_rate": 1e-2, "frozen_layers": 0.01, "num_train_epochs": 2}
RUNS = {
    "reuters21578": {
        "xml-cnn": XML_CNN | {"config": {"learning_rate": 4e-3, "num_train_epochs": 6}, "seeds": 3},
        "han": HAN | {"config": {"learning_rate": 1.2e-2, "num_train_epochs": 4}},
        "transformer": TRANSFORMER | {"config": FINE_TUNING},
    },
    "20newsgroups": {
        "xml-cnn": XML_CNN | {"config": {"learning_rate": 4e-3, "num_train_epochs": 3}},
        "han": HAN | {"config": {"learning_rate": 1.2e-2, "num_train_epochs": 3}},
        "transformer": TRANSFORMER | {"config": FINE_TUNING, "texts": 5000},
    },
}


def paper_metrics(predicted, gold, taxonomy):
    """The paper's eleven metrics, and this package's own Macro-F1 as `usual_macro_f1`."""
    metrics = compute_metrics(predicted, gold, taxonomy, harmonic_macro_f1=True)
    # The package averages over the labels that occur; here every label counts, and one that does not occur scores 0.
    occurring = (predicted | gold).any(axis=0).mean()
    eleven = {key: metrics[key] * (occurring if key.startswith("macro") else 1) for key in METRICS.values()}
    return eleven | {"usual_macro_f1": compute_metrics(predicted, gold, taxonomy)["macro_f1"]}


def score(model, rows):
    taxonomy = model.taxonomy
    predicted = probabilities(model, [text for text, _ in rows], taxonomy) > 0.5
    return paper_metrics(predicted, np.array([taxonomy.mask(labels) for _, labels in rows]), taxonomy)


def read(dataset, split, tokens):
    """A word is at least one token, so words beyond `tokens` would only be tokenised and thrown away."""
    rows = ((row["text"], row["labels"]) for row in load_split(dataset, split))
    if Path(dataset).name == "20newsgroups":
        rows = ((subject_and_body(text), labels) for text, labels in rows)
    return [(" ".join(text.split()[:tokens]), labels) for text, labels in rows]


def subject_and_body(post):
    """Drop a post's other headers and its mail addresses, which would use up the few tokens that are read."""
    headers, _, body = post.partition("\n\n")
    subject = re.search(r"^Subject:(.*)", headers, re.MULTILINE)
    return " ".join(word for word in f"{subject[1] if subject else ''} {body}".split() if "@" not in word)


def run(dataset, architecture, cooccurrence, seed, settings, splits=("validation", "test")):
    """Train one model, and return its metrics on each of `splits`."""
    tokens, start = settings["tokens"], time.process_time()
    config = HierarchyConfig(
        architecture=architecture,
        matcher_options=settings["options"] | {"cooccurrence": cooccurrence},
        seed=seed,
        bf16=settings.get("bf16", True) and fastest_dtype(HierarchyConfig().device) == torch.bfloat16,
        save_strategy="no",
        logging_strategy="no",
        disable_tqdm=True,
        output_dir=str(Path(dataset).parent),
        **settings["config"],
    )
    rows = read(dataset, "train", tokens)[: settings.get("texts")]
    trainer = HierarchyTrainer(DEFAULT_MODEL, config, taxonomy=dataset_taxonomy(dataset), train_dataset=rows)
    trainer.model.update(max_length=tokens)
    trainer.train()
    results = {split: score(trainer.model, read(dataset, split, tokens)) for split in splits}
    return results | {"cpu_seconds": time.process_time() - start, "settings": settings}


def results_of(args, name, architecture, cooccurrence):
    """Return the metrics of each seed, running those that --output does not hold with the same settings."""
    settings, dataset, results = RUNS[name][architecture], args.output / name, []
    if args.learning_rate:
        settings = settings | {"config": settings["config"] | {"learning_rate": args.learning_rate}}
    for seed in range(args.seeds or settings.get("seeds", 1)):
        file = args.output / f"{name}-{architecture}-{'init' if cooccurrence else 'plain'}-{seed}.json"
        if not file.exists() or json.loads(file.read_text())["settings"] != settings:
            if not dataset.exists():
                archive = args.data / "raw" / ARCHIVES[name]
                prepare_dataset(name, output=dataset, source=archive if archive.exists() else None)
            with redirect_stdout(sys.stderr):
                file.write_text(json.dumps(run(dataset, architecture, cooccurrence, seed, settings)))
        results.append(json.loads(file.read_text())[args.split])
    return results


def spread(values, form):
    """The mean and, over several seeds, the sample standard deviation."""
    return format(np.mean(values), form) + (f" ± {np.std(values, ddof=1):{form.lstrip('+')}}" if values[1:] else "")


def print_table(header, rows):
    print("\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]), end="\n\n")


def report(results):
    """Print the metrics of `{model name: [metrics of each seed]}`, and what each starred model gains."""
    rows = [
        [title, *(spread([seed[key] for seed in seeds], ".4f") for seeds in results.values())]
        for title, key in METRICS.items()
    ]
    print_table(["Metric", *results], rows)
    keys, gains = ("micro_f1", "macro_f1", "usual_macro_f1", "example_f1"), []
    for name in (name for name in results if f"{name}*" in results):
        pairs = list(zip(results[name], results[f"{name}*"], strict=True))
        gains.append([name, *(spread([100 * (new[key] - old[key]) for old, new in pairs], "+.1f") for key in keys)])
    print_table(["Gain in points", "Micro-F1", "Macro-F1", "macro_f1", "F1"], gains)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder that may hold raw/" + " and raw/".join(ARCHIVES.values()))
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--dataset", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--architecture", nargs="+", choices=RUNS["reuters21578"], default=list(RUNS["reuters21578"]))
    parser.add_argument("--seeds", type=int, help="how many for each model (default: 3 for XML-CNN on Reuters, else 1)")
    parser.add_argument("--learning-rate", type=float, help="in place of each model's own")
    parser.add_argument("--split", choices=["validation", "test"], default="test", help="whose metrics to print")
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    for name in args.dataset:
        arms = [(architecture, init) for architecture in args.architecture for init in (False, True)]
        results = {kind + "*" * init: results_of(args, name, kind, init) for kind, init in arms}
        print(f"## {name}\n")
        report(results)


if __name__ == "__main__":
    main()

"""`hierzs evaluate`: score a model, or saved predictions, against gold labels."""

import argparse
import json

from ..metrics import compute_metrics
from . import runs
from .progress import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    runs.add_arguments(parser, data="texts with gold labels")
    parser.add_argument("--json", action="store_true", help="print one JSON object of metrics")
    papers = parser.add_argument_group("the papers' own definitions, for comparing with their tables")
    papers.add_argument(
        "--gold-labels-only", action="store_true", help="leave out labels with no gold text (Liu et al., 2021)"
    )
    papers.add_argument(
        "--harmonic-macro-f1", action="store_true", help="Macro-F1 from macro precision and recall (Yao et al., 2019)"
    )


def run(args: argparse.Namespace) -> None:
    if (found := runs.load_run(args)) is None:
        return
    metrics = compute_metrics(
        found.predictions.labels,
        found.examples.labels or [],
        found.taxonomy,
        unseen=found.unseen,
        suggestions=found.predictions.suggestions,
        gold_labels_only=args.gold_labels_only,
        harmonic_macro_f1=args.harmonic_macro_f1,
    )
    if found.misses_target:
        metrics["coverage"] = 0.0
    if args.json:
        print(json.dumps(metrics))
        return
    width = max(map(len, metrics))
    print(f"{counted(len(found.examples), 'text')}, {counted(len(found.taxonomy), 'label')}")
    print("\n".join(f"{key:<{width}}  {value:.4f}" for key, value in metrics.items()))

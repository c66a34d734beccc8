"""`hierzs evaluate`: score a model, or saved predictions, against gold labels."""

import argparse
import json

from ..metrics import compute_metrics
from . import runs
from .progress import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    runs.add_arguments(parser, data="texts with gold labels")
    parser.add_argument("--json", action="store_true", help="print one JSON object of metrics")


def run(args: argparse.Namespace) -> None:
    if (found := runs.load_run(args)) is None:
        return
    metrics = compute_metrics(found.predictions, found.examples.labels or [], found.taxonomy, unseen=found.unseen)
    if args.json:
        print(json.dumps(metrics))
        return
    width = max(map(len, metrics))
    print(f"{counted(len(found.examples), 'text')}, {counted(len(found.taxonomy), 'label')}")
    print("\n".join(f"{key:<{width}}  {value:.4f}" for key, value in metrics.items()))

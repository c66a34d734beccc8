"""`hierzs train`: train, tune thresholds and save."""

import argparse
import json
import os
import sys
from contextlib import redirect_stdout
from typing import Any

from .llms import json_object
from .options import (
    add_file_arguments,
    add_target_arguments,
    add_taxonomy_arguments,
    file_options,
    load_taxonomy,
    sources,
)
from .progress import quiet_libraries
from .trainer_flags import given_fields

HEADLINE = ("example_f1", "micro_f1", "macro_f1", "coverage", "answer_precision")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Every field of HierarchyConfig, RLHRConfig and TrainingArguments is a flag too, such as --learning-rate, "
        "--num-train-epochs, --negatives, --reward-scale or --push-to-hub. See docs/training.md."
    )
    parser.set_defaults(extra=[])
    parser.add_argument(
        "--train", required=True, action="append", metavar="DATA", help="files or a dataset (repeatable)"
    )
    parser.add_argument(
        "--validation", action="append", metavar="DATA", help="(default: the dataset's split, else a share of --train)"
    )
    add_target_arguments(parser)
    parser.add_argument("--index", metavar="FILE", help="a coding index of phrases and their labels")
    unseen = parser.add_mutually_exclusive_group()
    unseen.add_argument("--unseen", metavar="FILE", help="labels to hold out, one a line (default: the dataset's own)")
    unseen.add_argument("--no-unseen", dest="unseen", action="store_const", const=[], help="hold out no label")
    parser.add_argument("--output", required=True, metavar="DIR", help="the folder to save the model in")
    parser.add_argument("--model", help="a Hub id or a folder to start from (default: one for the texts' language)")
    parser.add_argument(
        "--method", choices=["flat", "rlhr"], help="rlhr is flat and then RLHR (default: by the kind of model)"
    )
    parser.add_argument("--architecture", metavar="NAME", help="the kind of matcher (default: the model's own)")
    parser.add_argument(
        "--matcher-options", "--matcher_options", type=json_object, metavar="JSON", help="the architecture's options"
    )
    parser.add_argument("--word-vectors", metavar="FILE", help="vectors for a word-level architecture")
    parser.add_argument(
        "--no-cooccurrence-init", action="store_true", help="start a fixed-label classifier's last layer at random"
    )
    parser.add_argument("--device", help="cpu, cuda:1, mps, ... (default: a GPU if there is one)")
    parser.add_argument("--resume", action="store_true", help="continue an interrupted run from its last checkpoint")
    parser.add_argument("--json", action="store_true", help="print every validation metric as one JSON object")
    add_taxonomy_arguments(parser)
    add_file_arguments(parser)


def run(args: argparse.Namespace) -> None:
    device_options = _use_device(args.device)
    taxonomy = load_taxonomy(args)
    quiet_libraries()
    from ..fitting.guarantee import describe_coverage
    from ..training.recipe import train_model

    options: dict[str, Any] = {"disable_tqdm": not sys.stderr.isatty()} | device_options | given_fields(args.extra)
    matcher_options = args.matcher_options or {}
    if args.word_vectors is not None:
        matcher_options["word_vectors"] = args.word_vectors
    if args.no_cooccurrence_init:
        matcher_options["cooccurrence"] = False
    options |= {name: getattr(args, name) for name in ("method", "architecture", "target_precision", "confidence")}
    options["matcher_options"] = matcher_options
    try:
        with redirect_stdout(sys.stderr):  # Trainer prints its logs
            finished = train_model(
                args.output,
                sources(args.train),
                args.validation and sources(args.validation),
                model=args.model,
                taxonomy=taxonomy,
                index=args.index,
                unseen=args.unseen,
                resume=args.resume,
                read_options=file_options(args),
                **options,
            )
    except FloatingPointError as error:
        raise ValueError(str(error)) from error
    except RuntimeError as error:
        if "install" not in str(error):  # how Trainer reports a logger, such as wandb, that is missing
            raise
        raise ImportError(str(error)) from error
    if finished is None:
        return
    classifier, metrics = finished
    if args.json:
        print(json.dumps(metrics))
        return
    print(f"Saved the model in {args.output}." + (" On the held-out rows:" if metrics else ""))
    for key, value in metrics.items():
        if key.removeprefix("unseen_") in HEADLINE:
            print(f"  {key:<18} {value:.3f}")
    if "gain_over_fit" in metrics:
        print(_verdict(metrics))
    if classifier.settings.coverage:
        print(describe_coverage(classifier.settings.coverage))


def _verdict(metrics: dict[str, float]) -> str:
    gain, margin = 100 * metrics["gain_over_fit"], 100 * metrics["gain_over_fit_margin"]
    if metrics.get("kept_share") == 0:
        verdict = "The model that was saved is therefore `fit`'s. To keep the trained one, give --compare false."
    elif abs(gain) <= margin:
        verdict = "These rows cannot tell the two apart."
    elif gain > 0:
        verdict = "Training beat it."
    else:
        verdict = "It beat training on the labels that these rows have, but the trained model was saved."
    return (
        f"`fit` alone gets an example_f1 of {metrics['fit_example_f1']:.3f}, so training adds {gain:+.1f} points, give "
        f"or take {margin:.1f}. {verdict}"
    )


def _use_device(device: str | None) -> dict[str, Any]:
    """Return the options under which Trainer takes `device`. It takes the first GPU it sees, so others are hidden."""
    if device is None:
        return {}
    if device in ("cpu", "-1"):
        return {"use_cpu": True}
    kind, _, index = (f"cuda:{device}" if device.isdecimal() else device).partition(":")
    if index and (not index.isdecimal() or "LOCAL_RANK" in os.environ):
        raise ValueError(f"--device is {device!r}. Give cpu, mps, cuda or, unless a launcher chooses the GPUs, cuda:N.")
    if kind == "cuda" and "LOCAL_RANK" not in os.environ:
        number, visible = int(index or 0), os.environ.get("CUDA_VISIBLE_DEVICES")
        chosen = [str(number)] if visible is None else visible.split(",")[number : number + 1]
        os.environ["CUDA_VISIBLE_DEVICES"] = "".join(chosen)
    import torch

    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None or accelerator.type != kind:
        raise ValueError(f"--device is {device!r}, which cannot be used here. Give cpu, or leave it out.")
    return {}

"""`hierzs train`: train, tune thresholds and save."""

import argparse
import json
import os
import sys
from contextlib import redirect_stdout, suppress
from typing import Any

from .options import add_file_arguments, add_taxonomy_arguments, file_options, load_taxonomy, quiet_libraries
from .trainer_flags import check_names, given_fields

ACCEPTS_EXTRA = True
HEADLINE = ("example_f1", "micro_f1", "macro_f1", "unseen_example_f1", "unseen_micro_f1", "unseen_macro_f1")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Every field of HierarchyConfig, RLHRConfig and TrainingArguments is a flag too, such as --learning-rate, "
        "--num-train-epochs, --negatives, --reward-scale or --push-to-hub. See docs/training.md."
    )
    parser.add_argument("--train", required=True, metavar="DATA", help="a file, a dataset folder or a Hub id")
    parser.add_argument("--validation", metavar="DATA", help="(default: the dataset's split, else a share of --train)")
    unseen = parser.add_mutually_exclusive_group()
    unseen.add_argument("--unseen", metavar="FILE", help="labels to hold out, one a line (default: the dataset's own)")
    unseen.add_argument(
        "--no-unseen", dest="unseen", action="store_const", const=[], help="train on the dataset's unseen labels too"
    )
    parser.add_argument("--output", required=True, metavar="DIR", help="the folder to save the model in")
    parser.add_argument("--model", help="a Hub id or a folder to start from (default: the pipeline's default model)")
    parser.add_argument(
        "--method", choices=["flat", "rlhr"], help="rlhr is flat and then RLHR (default: by the kind of model)"
    )
    parser.add_argument("--architecture", metavar="NAME", help="the kind of matcher (default: the model's own)")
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
    check_names(args.extra)
    device_options = _use_device(args.device)
    taxonomy = load_taxonomy(args)
    quiet_libraries()
    from ..training.recipe import train_model

    options: dict[str, Any] = {"disable_tqdm": not sys.stderr.isatty()} | device_options | given_fields(args.extra)
    matcher_options = _json_object(options.get("matcher_options", "{}"))
    if args.word_vectors is not None:
        matcher_options["word_vectors"] = args.word_vectors
    if args.no_cooccurrence_init:
        matcher_options["cooccurrence"] = False
    options |= {"method": args.method, "architecture": args.architecture, "matcher_options": matcher_options}
    try:
        with redirect_stdout(sys.stderr):  # Trainer prints its logs
            metrics = train_model(
                args.output,
                args.train,
                args.validation,
                model=args.model,
                taxonomy=taxonomy,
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
    if metrics is None:
        return
    if args.json:
        print(json.dumps(metrics))
        return
    print(f"Saved the model in {args.output}." + (" On the held-out rows:" if metrics else ""))
    for key in HEADLINE:
        if key in metrics:
            print(f"  {key:<18} {metrics[key]:.3f}")
    if "gain_over_fit" in metrics:
        print(_verdict(metrics))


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


def _json_object(text: str) -> dict[str, Any]:
    with suppress(json.JSONDecodeError):
        if isinstance(options := json.loads(text), dict):
            return options
    raise ValueError(f'--matcher-options is {text!r}. Give a JSON object, such as {{"width": 96}}.')

"""`hierzs train`: train, tune thresholds and save."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from typing import Any

from .options import add_file_arguments, add_taxonomy_arguments, file_options, load_taxonomy, quiet_libraries

ACCEPTS_EXTRA = True
HEADLINE = ("example_f1", "micro_f1", "macro_f1", "unseen_example_f1", "unseen_micro_f1", "unseen_macro_f1")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Every field of HierarchyConfig, RLHRConfig and TrainingArguments is a flag too, such as --learning-rate, "
        "--num-train-epochs, --negatives, --reward-scale or --push-to-hub. See docs/training.md."
    )
    parser.add_argument("--train", required=True, metavar="DATA", help="a file, a dataset folder or a Hub id")
    parser.add_argument("--validation", metavar="DATA", help="(default: the dataset's split, else a tenth of --train)")
    parser.add_argument("--unseen", metavar="FILE", help="labels to hold out of training, one a line")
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
    parser.add_argument("--resume", action="store_true", help="continue an interrupted run from its last checkpoint")
    parser.add_argument("--json", action="store_true", help="print every validation metric as one JSON object")
    add_taxonomy_arguments(parser)
    add_file_arguments(parser)


def run(args: argparse.Namespace) -> None:
    taxonomy = load_taxonomy(args)
    quiet_libraries()
    from ..training.recipe import train_model

    options: dict[str, Any] = {"disable_tqdm": not sys.stderr.isatty()} | _trainer_flags(args.extra)
    matcher_options = json.loads(options.get("matcher_options", "{}"))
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
    if metrics is None:
        return
    if args.json:
        print(json.dumps(metrics))
        return
    print(f"Saved the model in {args.output}." + (" On the validation data:" if metrics else ""))
    for key in HEADLINE:
        if key in metrics:
            print(f"  {key:<18} {metrics[key]:.3f}")


def _trainer_flags(flags: list[str]) -> dict[str, Any]:
    """Return the config fields that `flags` set, and no defaults: those depend on the model and the stage."""
    from transformers import HfArgumentParser

    from ..training.recipe import RecipeOptions

    parser = HfArgumentParser(RecipeOptions, add_help=False, allow_abbrev=False, exit_on_error=False)
    unset = object()
    blank = argparse.Namespace(**dict.fromkeys(vars(parser.parse_args([])), unset))
    try:
        parsed, unknown = parser.parse_known_args(flags, blank)
    except argparse.ArgumentError as error:
        raise ValueError(f"{error}. See `hierzs train --help`.") from None
    if unknown:
        raise ValueError(f"Unrecognised arguments: {' '.join(unknown)}. See `hierzs train --help`.")
    return {name: value for name, value in vars(parsed).items() if value is not unset}

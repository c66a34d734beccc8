"""The flags of `hierzs train` that are fields of the trainers' configs."""

import argparse
import difflib
from dataclasses import fields
from typing import Any

HELP = "See `hierzs train --help`."


def given_fields(flags: list[str]) -> dict[str, Any]:
    """Return the config fields that `flags` set, and no defaults: those depend on the model and the stage."""
    names = [word.partition("=")[0].replace("_", "-") for word in flags if word.startswith("--")]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{repeated[0]} was given twice. {HELP}")
    from transformers import HfArgumentParser

    from ..training.options import RecipeOptions

    parser = HfArgumentParser(RecipeOptions, add_help=False, allow_abbrev=False, exit_on_error=False)
    unset = object()
    blank = argparse.Namespace(**dict.fromkeys(vars(parser.parse_args([])), unset))
    try:
        parsed, unknown = parser.parse_known_args(flags, blank)
    except argparse.ArgumentError as error:
        raise ValueError(f"{error}. {HELP}") from None
    if unknown:
        typed = unknown[0].partition("=")[0].removeprefix("--").replace("_", "-")
        known = [spec.name.replace("_", "-") for spec in fields(RecipeOptions)]
        nearest = [name for name in known if name.endswith(f"-{typed}")]
        nearest += difflib.get_close_matches(typed, known, cutoff=0.8)
        advice = f"Did you mean --{nearest[0]}?" if nearest else HELP
        raise ValueError(f"Unrecognised arguments: {unknown[0]}. {advice}")
    return {name: value for name, value in vars(parsed).items() if value is not unset}

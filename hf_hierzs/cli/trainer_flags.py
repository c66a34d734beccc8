"""The flags of `hierzs train` that are fields of the trainers' configs."""

import argparse
import ast
import difflib
from importlib.util import find_spec
from pathlib import Path
from typing import Any

HELP = "See `hierzs train --help`."


def check_names(flags: list[str]) -> None:
    """Refuse a flag that is no field. Importing the configs takes seconds, so the names are read from their source."""
    known = _field_names()
    for flag in (flag.partition("=")[0] for flag in flags if flag.startswith("--")):
        name = flag.removeprefix("--").replace("_", "-")
        if name not in known and name.removeprefix("no-") not in known:
            nearest = [field for field in known if field.endswith(f"-{name}")]
            nearest = nearest or difflib.get_close_matches(name, known, 1, 0.8)
            hint = f"Did you mean --{nearest[0]}?" if nearest else HELP
            raise ValueError(f"Unrecognised arguments: {flag}. {hint}")


def _field_names() -> list[str]:
    training = Path(__file__).parents[1] / "training"
    transformers = Path(find_spec("transformers").origin).parent  # type: ignore[union-attr, arg-type]
    names = []
    for file in (transformers / "training_args.py", training / "config.py", training / "options.py"):
        classes = [node for node in ast.parse(file.read_bytes()).body if isinstance(node, ast.ClassDef)]
        names += [ast.unparse(line.target) for node in classes for line in node.body if isinstance(line, ast.AnnAssign)]
    return [name.replace("_", "-") for name in names]


def given_fields(flags: list[str]) -> dict[str, Any]:
    """Return the config fields that `flags` set, and no defaults: those depend on the model and the stage."""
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
        raise ValueError(f"Unrecognised arguments: {' '.join(unknown)}. {HELP}")
    return {name: value for name, value in vars(parsed).items() if value is not unset}

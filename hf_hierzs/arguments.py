"""Checking what users hand to the pipeline, once, at the edge."""

import difflib
import math
import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from .decoding import DECODINGS, checked_rollback_thresholds, checked_threshold
from .matchers.runtime import BACKENDS, DTYPES
from .taxonomy import Taxonomy

# Spaces, control and zero-width characters, or the "nan" that `astype(str)` makes of an empty cell.
BLANK = re.compile(r"[\s\x00-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff]*+|\s*+(?:nan|NaN)\s*+")


def checked_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that are not None, each in its one inner form."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if "candidate_labels" in given:
        if "taxonomy" in given:
            raise ValueError("Give either taxonomy or candidate_labels, not both.")
        labels = given.pop("candidate_labels")
        names = [name.strip() for name in labels.split(",") if name.strip()] if isinstance(labels, str) else labels
        given["taxonomy"] = Taxonomy.flat(list(names))
    for name in given.keys() - CHECKS.keys():
        nearest = difflib.get_close_matches(name, [*CHECKS, "candidate_labels"], n=1)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"It takes {', '.join(CHECKS)}."
        raise TypeError(f"The pipeline has no argument {name!r}. {hint}")
    return {name: CHECKS[name](name, value) for name, value in given.items()}


def _choice(choices: Iterable[str]) -> Callable[[str, Any], str]:
    def check(name: str, value: Any) -> str:
        if (text := str(value).removeprefix("torch.")) not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        return text

    return check


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def _count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of 1 or more, not {value!r}.")
    return int(value)


def _labels(_: str, value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def _template(name: str, value: Any) -> str:
    try:
        if value.format("a") != value.format("b"):
            return value
    except (AttributeError, IndexError, KeyError, ValueError):
        pass
    raise ValueError(f'{name} must have one {{}} where the label goes, as in "This example is {{}}.", not {value!r}.')


def _renames(name: str, value: Any) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, Mapping):
        raise TypeError(f"{name} must be a dict from each old label to its new one, not {value!r}.")
    return tuple((str(old), str(new)) for old, new in value.items())


CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "taxonomy": lambda _, value: Taxonomy.load(value),
    "threshold": lambda _, value: checked_threshold(value),
    "rollback_thresholds": lambda _, value: checked_rollback_thresholds(value),
    "decoding": _choice(DECODINGS),
    "multi_label": _flag,
    "hypothesis_template": _template,
    "return_all_scores": _flag,
    "within": _labels,
    "exclude": _labels,
    "rename": _renames,
    "max_length": _count,
    "reranker": lambda _, value: value,
    "shortlist": _count,
    "backend": _choice(BACKENDS),
    "dtype": _choice(("auto", *DTYPES)),
    "batch_size": _count,
}


def is_missing(value: Any) -> bool:
    """Say whether `value` is how Python, NumPy or pandas spell an empty cell."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def as_text(value: Any, position: int) -> str:
    """Return the string to classify: "" for an empty cell, and a number as it is written."""
    if isinstance(value, str):
        if BLANK.fullmatch(value):
            return ""
        # A lone surrogate, as bad decoding leaves behind, would stop the tokenizer.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if is_missing(value):
        return ""
    if isinstance(value, int | float | np.number):
        return str(value)
    raise TypeError(
        f"Input {position} is of type {type(value).__name__}, not a text. Pass strings, such as one column."
    )

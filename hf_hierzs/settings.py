"""The pipeline's arguments, each declared once.

A row of `ARGUMENTS` checks a value at the edge and gives the command line its flag. The value then goes to the field of
the same name in `Settings` (saved with the model), `Runtime` or `Plan`, and from there into the fingerprint. `rename`
and `index` are tables that are read against the taxonomy, so `Plan` checks those.
Nothing here imports PyTorch, so that flags are checked at once.
"""

import difflib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from .data.choosers import checked_chooser
from .taxonomy import Taxonomy

DECODINGS = ("rollback", "top-down", "flat")

Check = Callable[[str, Any], Any]
"""Takes an argument's name and value, and returns the value in its one inner form or raises."""


@dataclass(frozen=True)
class Argument:
    """`parse` turns one word of the command line into a value, and `flag` holds other keywords for argparse.

    An argument without `help` has no flag of the common kind.
    """

    check: Check
    help: str | None = None
    parse: Callable[[str], Any] | None = None
    flag: Mapping[str, Any] = field(default_factory=dict)


def checked_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that are not None, each in its one inner form."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if "candidate_labels" in given:
        if "taxonomy" in given:
            raise ValueError("Give either taxonomy or candidate_labels, not both.")
        given["taxonomy"] = _flat_taxonomy(given.pop("candidate_labels"))
    for name in given.keys() & {"prompts", "device"}:
        raise TypeError(f"{name} is set when the model is loaded. Give it to pipeline(...), and not to the call.")
    for name in given.keys() - ARGUMENTS.keys():
        nearest = difflib.get_close_matches(name, [*ARGUMENTS, "candidate_labels"], n=1)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"It takes {', '.join(ARGUMENTS)}."
        raise TypeError(f"The pipeline has no argument {name!r}. {hint}")
    return {name: ARGUMENTS[name].check(name, value) for name, value in given.items()}


def _flat_taxonomy(labels: Any) -> Taxonomy:
    if isinstance(labels, str):
        labels = [name.strip() for name in labels.split(",") if name.strip()]
    labels = list(labels)
    if any(map(_is_list, labels)):
        raise TypeError(
            "candidate_labels is one list of names for all texts. To give each text its own, pass all the labels here "
            "and one list for each text as within=[[...], [...]]."
        )
    return Taxonomy.flat(labels)


def is_per_text(within: Any) -> bool:
    """Say whether `within` has a list for each text, rather than labels for all of them."""
    return _is_list(within) and any(map(_is_list, within))


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _one_of(choices: Iterable[str], help: str) -> Argument:
    def check(name: str, value: Any) -> str:
        text = str(value).removeprefix("torch.")
        if text not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        return text

    return Argument(check, help, flag={"choices": list(choices)})


def _true_or_false(help: str) -> Argument:
    def check(name: str, value: Any) -> bool:
        if not isinstance(value, bool | np.bool_):
            raise TypeError(f"{name} must be True or False, not {value!r}.")
        return bool(value)

    def parse(word: str) -> Any:
        meanings = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
        return meanings.get(word.lower(), word)

    return Argument(check, help, parse, {"nargs": "?", "const": True, "metavar": "true|false"})


def _switch(help: str) -> Argument:
    return Argument(_true_or_false(help).check, help, flag={"action": "store_const", "const": True})


def _count(help: str) -> Argument:
    def check(name: str, value: Any) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
            raise ValueError(f"{name} must be a whole number of 1 or more, not {value!r}.")
        return int(value)

    return Argument(check, help, _parse_number, {"metavar": "N"})


def _labels(help: str) -> Argument:
    def check(name: str, value: Any) -> tuple[Any, ...]:
        labels = tuple(value) if _is_list(value) else (value,)
        if any(map(_is_list, labels)):
            hint = " One list for each text goes to the call, with the texts." if name == "within" else ""
            raise TypeError(f"{name} must be a label or a list of labels.{hint}")
        return labels

    return Argument(check, help, flag={"action": "append", "metavar": "LABEL"})


def _parse_number(word: str) -> Any:
    """Return the number that `word` spells. Any other word is left for the argument's check."""
    try:
        return int(word) if word.isdecimal() else float(word)
    except ValueError:
        return word


def checked_threshold(value: Any) -> float | str:
    if isinstance(value, str) and value == "auto":
        return value
    if not _is_probability(value):
        raise ValueError(f'threshold must be "auto" or a number from 0 to 1, not {value!r}.')
    return float(value)


def checked_rollback_thresholds(value: Any) -> tuple[float, ...]:
    values = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    if not values or not all(map(_is_probability, values)):
        raise ValueError(f"rollback_thresholds must be a number from 0 to 1, or one for each level, not {value!r}.")
    return tuple(map(float, values))


def _is_probability(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 1


def check_depth(depth: str | int, taxonomy: Taxonomy) -> None:
    """Refuse a level that the taxonomy does not have."""
    if isinstance(depth, int) and depth > taxonomy.depth:
        raise ValueError(f'depth must be "auto", "leaf" or a level from 1 to {taxonomy.depth}, not {depth}.')


def _checked_depth(name: str, value: Any) -> str | int:
    if isinstance(value, str) and value in ("auto", "leaf"):
        return value
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f'{name} must be "auto", "leaf" or a level from 1, not {value!r}.')
    return int(value)


def _check_probability(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a number from 0 to 1, not {value!r}.")
    return float(value)


def _check_template(name: str, value: Any) -> str:
    try:
        if value.format("a") != value.format("b"):
            return value
    except (AttributeError, IndexError, KeyError, ValueError):
        pass
    raise ValueError(f'{name} must have one {{}} where the label goes, as in "This example is {{}}.", not {value!r}.')


ARGUMENTS: dict[str, Argument] = {
    "taxonomy": Argument(lambda _, value: Taxonomy.load(value)),
    "threshold": Argument(
        lambda _, value: checked_threshold(value),
        "a number from 0 to 1, or auto (default: the model's, else auto)",
        _parse_number,
    ),
    "depth": Argument(
        _checked_depth,
        "where paths end: auto (default: anywhere), leaf or a level",
        _parse_number,
        {"metavar": "LEVEL"},
    ),
    "top_k": _count("add so many suggestions to each result"),
    "clean": _true_or_false("read texts without markup, signatures and quoted replies (default: true)"),
    "decoding": _one_of(DECODINGS, "how scores become paths (default: rollback)"),
    "rollback_thresholds": Argument(
        lambda _, value: checked_rollback_thresholds(value),
        "one number, or one per level",
        lambda word: [_parse_number(part) for part in word.split(",")],
        {"nargs": "+", "metavar": "X"},
    ),
    "multi_label": _true_or_false("allow several paths for a text (default: true)"),
    "hypothesis_template": Argument(
        _check_template, "a sentence with {} where the label goes", flag={"metavar": "TEXT"}
    ),
    "return_all_scores": _switch("add every label's score to the results"),
    "explain": _switch("add the words and wording that decided each label"),
    "defer": Argument(
        _check_probability,
        "the share of texts that a distilled model sends on to its encoder (default: 0.2)",
        _parse_number,
        {"metavar": "X"},
    ),
    "within": _labels("keep to this subtree (repeatable)"),
    "exclude": _labels("leave this subtree out (repeatable)"),
    "rename": Argument(
        lambda _, value: value,
        "old labels to new ones, as a JSON object, a correspondence table or a crosswalk",
        flag={"metavar": "FILE"},
    ),
    "index": Argument(lambda _, value: value, "a coding index of phrases and their labels", flag={"metavar": "FILE"}),
    "max_length": _count("how many tokens of a text are read"),
    "reranker": Argument(
        lambda _, value: value, "a second model that rescores the best labels", flag={"metavar": "MODEL"}
    ),
    "shortlist": _count("how many labels the reranker sees"),
    "judge": Argument(
        lambda name, value: None if value is False else checked_chooser(name, value),
        "an LLM that decides the unsure texts, which are sent to it",
        flag={"metavar": "MODEL"},
    ),
    "judge_below": Argument(
        _check_probability,
        "ask the judge when the best suggestion scores under this (default: 0.5)",
        _parse_number,
        {"metavar": "X"},
    ),
    "dtype": _one_of(("auto", "float32", "bfloat16", "float16", "int8"), "the precision to compute in"),
    "batch_size": _count("the most texts in one pass of the encoder"),
}

"""Asking a chooser which labels some texts have.

A chooser is a function `(text, suggestions) -> labels`, or an object such as an `LLM` that has a `name`, a
`fingerprint` and a method `choose(questions)` for many texts at once.
"""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..taxonomy import Taxonomy

Suggestions = list[dict[str, Any]]
"""Paths shaped like a result's `paths`, best first."""


class ChooserError(OSError):
    """The chooser can answer nothing until the user mends something, such as a key. No single text is at fault."""


@dataclass(frozen=True)
class Questions:
    """Texts that need labels from `taxonomy`."""

    texts: Sequence[str]
    suggestions: Sequence[Suggestions]
    taxonomy: Taxonomy
    allowed: np.ndarray
    """Marks the labels at which a path may end."""
    multi_label: bool
    suggest: Callable[[Sequence[str]], list[Suggestions]]
    """Gives the suggestions for other texts, with which a chooser can search a large taxonomy."""


class Answer(NamedTuple):
    """What was said of one item or, if there is a `problem`, why nothing was."""

    value: Any = None
    problem: str | None = None


def takes_many(chooser: Any) -> bool:
    """Say whether `chooser` is an object such as an `LLM`, and not a function."""
    return hasattr(chooser, "choose")


def checked_chooser(name: str, value: Any) -> Any:
    if callable(value) or takes_many(value):
        return value
    raise TypeError(
        f'{name} must be an LLM, as in hf_hierzs.LLM("model-name", base_url=...), or a function of a text and its '
        f"suggestions that returns label ids, not a {type(value).__name__}."
    )


def chooser_name(chooser: Any) -> str:
    """Return an LLM's model name, or a function's own."""
    return chooser.name if takes_many(chooser) else getattr(chooser, "__name__", type(chooser).__name__)


def chooser_fingerprint(chooser: Any) -> str:
    """Return what tells this chooser from others. A function is known only by its name."""
    return chooser.fingerprint if takes_many(chooser) else chooser_name(chooser)


def ask(chooser: Any, questions: Questions) -> list[Answer]:
    """Return for each text the ids chosen, the main one first. An empty list says that no label fits."""
    if takes_many(chooser):
        return chooser.choose(questions)
    pairs = zip(questions.texts, questions.suggestions, strict=True)
    answers = [_ask_function(chooser, text, suggestions, questions.taxonomy) for text, suggestions in pairs]
    warn_of_problems(chooser_name(chooser), answers)
    return answers


def _ask_function(function: Callable[..., Any], text: str, suggestions: Suggestions, taxonomy: Taxonomy) -> Answer:
    try:
        labels = function(text, suggestions)
    except Exception as error:  # one text must not cost the answers that were paid for already
        return Answer(problem=f"It raised {type(error).__name__}: {' '.join(str(error).split())[:200]}")
    if labels is None:
        return Answer(problem="It returned None.")
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        labels = [labels]
    try:
        return Answer(list(dict.fromkeys(map(taxonomy.resolve, labels))))
    except ValueError as error:
        return Answer(problem=str(error))


def warn_of_problems(name: str, answers: Sequence[Answer]) -> None:
    if problems := [answer.problem for answer in answers if answer.problem]:
        warnings.warn(f"{name} left {len(problems):,} of {len(answers):,} unanswered. {problems[0]}", stacklevel=2)

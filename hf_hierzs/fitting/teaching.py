"""Learning from a teacher in rounds: pick some texts, ask for their labels, fit, and pick again."""

import math
import uuid
import warnings
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from ..classifier import Classifier
from ..data.choosers import ChooserError, checked_chooser, chooser_name
from ..data.columns import MODEL_LABELED
from ..data.examples import Examples
from ..files import write_table
from ..files.atomic import StrPath, check_writable
from ..files.writing import as_xlsx_text, output_format
from .picking import pick
from .rows import Labeled, read_labeled

FIRST_ROUND = 25
# Each round fits the model again, so later rounds grow: each asks for this share of the texts asked so far.
ROUND_GROWTH = 0.5

Refit = Callable[[Labeled], Classifier]
"""Returns the classifier that has learned the teacher's answers so far."""


def check_teaching(teacher: Any, budget: Any, unlabeled: Any, save_answers: StrPath | None, train: Any) -> None:
    """Raise for a mistake that would otherwise show only when the teacher has been paid."""
    if teacher is None:
        if budget is not None or save_answers is not None:
            raise ValueError("A budget and saved answers belong to a teacher. Give teacher as well.")
        return
    checked_chooser("teacher", teacher)
    if unlabeled is None:
        raise ValueError("The teacher labels texts picked from unlabeled. Give unlabeled as well.")
    if isinstance(budget, bool) or not isinstance(budget, Integral) or budget < 1:
        raise ValueError(f"budget must be the most texts that the teacher may be asked, such as 300, not {budget!r}.")
    if save_answers is None:
        return
    output_format(save_answers)
    check_writable(save_answers)
    for source in (train, unlabeled):
        if isinstance(source, str | Path) and Path(source).resolve() == Path(save_answers).resolve():
            raise ValueError(f"Saving the answers would overwrite the data in {save_answers}. Name another file.")


def teach(
    refit: Refit,
    texts: Sequence[str],
    teacher: Any,
    budget: int,
    labeled: Sequence[str],
    held_out: Sequence[str],
    save_answers: StrPath | None,
) -> Labeled:
    """Return the teacher's answers for at most `budget` texts. One that it leaves unanswered counts too.

    It is not asked about the texts that are `labeled` already, nor about those `held_out` to calibrate on.
    """
    learned = Labeled()
    # Answers were paid for, so each run writes as itself: it replaces its own file, and sets an earlier one aside.
    writer = f"teacher {uuid.uuid4()}"
    asked: list[str] = []
    answered: dict[str, list[str]] = {}
    while len(asked) < budget:
        classify = refit(learned)
        count = min(max(FIRST_ROUND, math.ceil(ROUND_GROWTH * len(asked))), budget - len(asked))
        indices = pick(classify, texts, count, labeled=[*labeled, *answered], skipped=[*held_out, *asked])
        picked = [texts[index] for index in indices]
        if not picked:
            break
        asked += picked
        judge = classify.judge_with(teacher)
        answers = judge.ask(picked, judge.score(picked).for_suggestions)
        if getattr(teacher, "dry_run", False):
            continue

        new = {text: answer.value for text, answer in zip(picked, answers, strict=True) if not answer.problem}
        if not new:
            problem = f"The teacher answered none of {len(picked)} texts. {answers[0].problem}"
            if not answered:
                raise ChooserError(problem)
            warnings.warn(f"{problem} The model learns from the {len(answered):,} earlier answers.", stacklevel=3)
            break
        answered |= new
        if save_answers is not None:
            _save(save_answers, answered, chooser_name(teacher), writer)
        examples = Examples(list(answered), list(answered.values()), num_model_labeled=len(answered))
        learned = read_labeled(examples, classify.taxonomy or judge.taxonomy, classify.settings, "train")
    return learned


def _save(path: StrPath, answered: Mapping[str, list[str]], teacher: str, writer: str) -> None:
    """Write the answers. What a workbook cannot hold of a text is left out, so that no answer is lost for its sake."""
    as_cell = as_xlsx_text if output_format(path) == "xlsx" else str
    rows = ({"text": as_cell(text), "labels": labels, MODEL_LABELED: teacher} for text, labels in answered.items())
    write_table(path, ["text", "labels", MODEL_LABELED], rows, writer=writer)

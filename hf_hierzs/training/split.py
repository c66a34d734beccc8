"""Labelled texts as the trainers hold them, and the seen/unseen split."""

import warnings
from typing import Any, TypedDict

import numpy as np

from ..data.bundle import is_dataset, split_names
from ..data.examples import Examples, read_examples, read_unseen
from ..taxonomy import Taxonomy

Row = tuple[str, list[str]]
"""A text, with its label ids and their ancestors."""
SET_NAMES = {"train": "training", "validation": "validation", "test": "test"}


class Example(TypedDict):
    """`labels` are indices, with their ancestors. `row` is the text's place in its source, and seeds its draws."""

    text: str
    labels: list[int]
    row: int


def unseen_mask(unseen: Any, taxonomy: Taxonomy) -> np.ndarray:
    """Mark the labels in a list or file, and their descendants."""
    mask = taxonomy.with_descendants(taxonomy.mask([] if unseen is None else read_unseen(unseen, taxonomy)))
    if mask.all():
        raise ValueError("Every label is unseen, which leaves nothing to train on. Hold out fewer labels.")
    return mask


def read_split(source: Any, taxonomy: Taxonomy, split: str, **options: Any) -> Examples:
    """Read a file or table, or a dataset's `split`. A complaint says which set it is about."""
    unsplit = is_dataset(source) and split_names(source) == ["train"]  # what `datasets` calls any lone table
    try:
        return read_examples(source, taxonomy, split="train" if unsplit else split, **options)
    except ValueError as error:
        raise ValueError(f"The {SET_NAMES[split]} set: {error}") from None


def answered(examples: Examples, split: str) -> dict[int, Row]:
    """Return the rows that have a text and an answer, by their number in the source. An empty list is an answer."""
    name = SET_NAMES[split]
    numbers = examples.positions
    given = zip(numbers, examples.texts, examples.labels or [], strict=True)
    with_text = {number: (text, labels) for number, text, labels in given if text.strip()}
    unanswered = with_text.keys() & {numbers[position] for position in examples.blank}
    if len(unanswered) == len(with_text):
        raise ValueError(f"No row of the {name} set has both a text and a label. Give some rows that do.")
    if unanswered:
        warnings.warn(
            f"Left out {len(unanswered):,} {name} rows whose label is blank, as not labelled yet. To say that a text "
            "has no label, write [] in its cell.",
            stacklevel=3,
        )
    if len(with_text) < len(examples):
        warnings.warn(f"Left out {len(examples) - len(with_text):,} {name} rows that have no text.", stacklevel=3)
    return {number: row for number, row in with_text.items() if number not in unanswered}


def as_rows(examples: Examples, taxonomy: Taxonomy, split: str) -> list[Example]:
    return [
        Example(text=text, labels=[taxonomy.index[label] for label in labels], row=number)
        for number, (text, labels) in answered(examples, split).items()
    ]


def seen_rows(rows: list[Example], unseen: np.ndarray) -> list[Example]:
    """Drop the training rows that have an unseen label, and say how many they were."""
    kept = [row for row in rows if not unseen[row["labels"]].any()]
    if not kept:
        raise ValueError(f"All {len(rows):,} training rows have an unseen label. Hold out fewer labels.")
    if not any(row["labels"] for row in kept):
        raise ValueError("No training row has a label. Check that the right column holds the labels.")
    if dropped := len(rows) - len(kept):
        warnings.warn(f"Dropped {dropped:,} of {len(rows):,} training rows that have an unseen label.", stacklevel=2)
    return kept


def gold_matrix(rows: list[Example], taxonomy: Taxonomy) -> np.ndarray:
    """Return the rows' labels as a boolean `[texts, labels]` array."""
    gold = np.zeros((len(rows), len(taxonomy)), dtype=bool)
    for marks, row in zip(gold, rows, strict=True):
        marks[row["labels"]] = True
    return gold

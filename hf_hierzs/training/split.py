"""Labelled texts as the trainers hold them, and the seen/unseen split."""

import warnings
from typing import Any

import numpy as np

from ..data.bundle import is_dataset, split_names
from ..data.examples import Examples, read_examples, read_unseen
from ..taxonomy import Taxonomy

Example = dict[str, Any]  # "text", "labels" (indices, with ancestors) and "row" (its position, which seeds its draws)
SET_NAMES = {"train": "training", "validation": "validation", "test": "test"}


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


def answered(examples: Examples, split: str) -> list[tuple[int, str, list[str]]]:
    """Return the position, text and labels of each row whose label cell is not blank. An empty list is an answer."""
    blank = {row for row in examples.blank if examples.texts[row].strip()}
    if blank:
        warnings.warn(
            f"Left out {len(blank):,} {SET_NAMES[split]} rows whose label is blank, as not labelled yet. To say that "
            "a text has no label, write [] in its cell.",
            stacklevel=3,
        )
    rows = enumerate(zip(examples.texts, examples.labels or [], strict=True))
    return [(row, text, labels) for row, (text, labels) in rows if row not in blank]


def read_rows(source: Any, taxonomy: Taxonomy, split: str) -> list[Example]:
    """Read and check anything that `read_examples` takes."""
    return as_rows(read_split(source, taxonomy, split), taxonomy, split)


def as_rows(examples: Examples, taxonomy: Taxonomy, split: str) -> list[Example]:
    """Rows without a text or an answer are left out, with a warning."""
    given, name = answered(examples, split), SET_NAMES[split]
    rows = [
        {"text": text, "labels": [taxonomy.index[label] for label in labels], "row": row}
        for row, text, labels in given
        if text.strip()
    ]
    if not rows:
        raise ValueError(f"The {name} set is empty. Give it at least one text with its labels.")
    if blank := len(given) - len(rows):
        warnings.warn(f"Left out {blank:,} {name} rows that have no text.", stacklevel=2)
    return rows


def read_unlabeled(source: Any, taxonomy: Taxonomy) -> list[Example] | None:
    """Return a row for each text, blank or not, or None if `source` has labels."""
    examples = read_split(source, taxonomy, "test", labeled=None)
    return None if examples.labels is not None else [{"text": text} for text in examples.texts]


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

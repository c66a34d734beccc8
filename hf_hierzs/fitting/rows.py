"""Reading what `fit` is given."""

import math
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..data.examples import read_examples
from ..data.texts import input_text
from ..models import Settings
from ..models.embedding.answers import text_keys
from ..scoring.route import prepared
from ..taxonomy import Taxonomy

MAX_UNLABELED = 50_000


@dataclass(frozen=True)
class Labeled:
    texts: list[str] = field(default_factory=list)
    ends: list[tuple[int, ...]] = field(default_factory=list)
    """For each text, the labels at which its paths end. A text that belongs nowhere has none."""
    places: list[str] = field(default_factory=list)
    num_model_labeled: int = 0
    """How many of the rows that were read had their labels from a model."""
    rows: list[int] = field(default_factory=list)
    """Each text's row in its source, from 0, or -1. It may be left empty."""

    def __add__(self, other: "Labeled") -> "Labeled":
        count = self.num_model_labeled + other.num_model_labeled
        rows = (self.rows or [-1] * len(self)) + [-1] * len(other)
        return Labeled(self.texts + other.texts, self.ends + other.ends, self.places + other.places, count, rows)

    def __len__(self) -> int:
        return len(self.texts)

    def select(self, rows: Any) -> "Labeled":
        texts, ends = [self.texts[i] for i in rows], [self.ends[i] for i in rows]
        places, numbers = [self.places[i] for i in rows], [self.rows[i] if self.rows else -1 for i in rows]
        return replace(self, texts=texts, ends=ends, places=places, rows=numbers)

    def gold(self, taxonomy: Taxonomy) -> np.ndarray:
        """Return `[texts, labels]` booleans, ancestors included."""
        marked = np.zeros((len(self), len(taxonomy)), dtype=bool)
        for row, ends in zip(marked, self.ends, strict=True):
            row[list(ends)] = True
        return taxonomy.with_ancestors(marked)


def read_labeled(source: Any, taxonomy: Taxonomy, settings: Settings, split: str, **options: Any) -> Labeled:
    """Read the rows that have a text and an answer. `options` are those of `read_examples`."""
    if source is None:
        return Labeled()
    examples = read_examples(source, taxonomy, split=split, **options)
    texts = _prepared(examples.texts, settings)
    ends = [_path_ends(labels, taxonomy) for labels in examples.labels or []]
    blank = set(examples.blank)
    with_text = [i for i, text in enumerate(texts) if text.strip()]
    answered = [i for i in with_text if i not in blank]
    if not answered:
        raise ValueError(f"No row of {split} has both a text and a label. Give texts without labels as unlabeled.")
    if unanswered := [i for i in with_text if i in blank]:
        warnings.warn(
            f"The label is blank in {len(unanswered):,} of the rows of {split} (the first is "
            f"{examples.places[unanswered[0]]}). They were taken as not labelled yet, and left out. To say that a text "
            "has no label, write [] in its cell.",
            stacklevel=3,
        )
    return Labeled(texts, ends, list(examples.places), examples.num_model_labeled, examples.positions).select(answered)


def read_unlabeled(source: Any, settings: Settings, **options: Any) -> list[str]:
    if source is None:
        return []
    texts = _prepared(read_examples(source, split="train", labeled=False, **options).texts, settings)
    # Copies count once, or one text could pass for the several that a public model needs of a label.
    texts = [text for text in dict(zip(text_keys(texts).tolist(), texts, strict=True)).values() if text.strip()]
    if not texts:
        raise ValueError("Every text of unlabeled is empty. Check the text column.")
    return [texts[i] for i in evenly_spaced(len(texts), MAX_UNLABELED)]


def evenly_spaced(count: int, limit: int) -> range:
    """Return at most `limit` of the first `count` indices."""
    return range(0, count, max(1, math.ceil(count / limit)))


def rows_by_text(examples: Labeled) -> list[list[int]]:
    """Return the rows of each text, whatever its case and spacing."""
    rows = defaultdict(list)
    for row, key in enumerate(text_keys(examples.texts).tolist()):
        rows[key].append(row)
    return list(rows.values())


def commonest_answer(examples: Labeled, rows: list[int]) -> int:
    """Return the last of the rows that give the commonest answer."""
    votes = Counter(examples.ends[row] for row in rows)
    return max(reversed(rows), key=lambda row: votes[examples.ends[row]])


def warn_of_disagreements(examples: Labeled, taxonomy: Taxonomy) -> None:
    conflicts = [rows for rows in rows_by_text(examples) if len({examples.ends[row] for row in rows}) > 1]
    if conflicts:
        winner = commonest_answer(examples, conflicts[0])
        loser = next(row for row in conflicts[0] if examples.ends[row] != examples.ends[winner])
        first, second = (_describe(examples, row, taxonomy) for row in sorted((winner, loser)))
        warnings.warn(
            f"In train, {first} and {second} give {examples.texts[winner][:60]!r} different labels, and "
            f"{examples.places[winner]} was kept. Texts with such rows: {len(conflicts):,}. Each keeps its "
            "commonest answer, or of equals the last. To give a text two labels, put both in one row.",
            stacklevel=3,
        )


def _prepared(texts: list[str], settings: Settings) -> list[str]:
    return prepared([input_text(text) for text in texts], settings)


def _describe(examples: Labeled, row: int, taxonomy: Taxonomy) -> str:
    names = ", ".join(taxonomy.names[label] for label in examples.ends[row])
    return f"{examples.places[row]} ({names or 'no label'})"


def _path_ends(labels: list[str], taxonomy: Taxonomy) -> tuple[int, ...]:
    indices = {taxonomy.index[label] for label in labels}
    return tuple(sorted(indices - {parent for label in indices for parent in taxonomy.parents[label]}))

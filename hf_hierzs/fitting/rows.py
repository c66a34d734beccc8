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

    def __add__(self, other: "Labeled") -> "Labeled":
        count = self.num_model_labeled + other.num_model_labeled
        return Labeled(self.texts + other.texts, self.ends + other.ends, self.places + other.places, count)

    def __len__(self) -> int:
        return len(self.texts)

    def select(self, rows: Any) -> "Labeled":
        texts, ends = [self.texts[i] for i in rows], [self.ends[i] for i in rows]
        return replace(self, texts=texts, ends=ends, places=[self.places[i] for i in rows])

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
    return Labeled(texts, ends, list(examples.places), examples.num_model_labeled).select(answered)


def read_unlabeled(source: Any, settings: Settings, **options: Any) -> list[str]:
    if source is None:
        return []
    texts = _prepared(read_examples(source, split="train", labeled=False, **options).texts, settings)
    texts = [text for text in texts if text.strip()]
    if not texts:
        raise ValueError("Every text of unlabeled is empty. Check the text column.")
    return [texts[i] for i in evenly_spaced(len(texts), MAX_UNLABELED)]


def evenly_spaced(count: int, limit: int) -> range:
    """Return at most `limit` of the first `count` indices."""
    return range(0, count, max(1, math.ceil(count / limit)))


def without_repeats(examples: Labeled, taxonomy: Taxonomy) -> Labeled:
    """Keep one row for each text. Where its rows disagree the commonest answer wins, and of equals the last."""
    rows_by_text = defaultdict(list)
    for row, key in enumerate(text_keys(examples.texts).tolist()):
        rows_by_text[key].append(row)
    kept, conflicts = [], []
    for rows in rows_by_text.values():
        votes = Counter(examples.ends[row] for row in rows)
        winner = max(reversed(rows), key=lambda row: votes[examples.ends[row]])
        kept.append(winner)
        if len(votes) > 1:
            loser = next(row for row in rows if examples.ends[row] != examples.ends[winner])
            conflicts.append((winner, loser))
    if conflicts:
        winner, loser = conflicts[0]
        first, second = (_describe(examples, row, taxonomy) for row in sorted((winner, loser)))
        warnings.warn(
            f"In train, {first} and {second} give one text different labels, and {examples.places[winner]} was kept. "
            f"Texts with such rows: {len(conflicts):,}. Each keeps its commonest answer, or of equals the last. To "
            "give a text two labels, put both in one row.",
            stacklevel=3,
        )
    return examples.select(kept)


def _prepared(texts: list[str], settings: Settings) -> list[str]:
    return prepared([input_text(text) for text in texts], settings)


def _describe(examples: Labeled, row: int, taxonomy: Taxonomy) -> str:
    names = ", ".join(taxonomy.names[label] for label in examples.ends[row])
    return f"{examples.places[row]} ({names or 'no label'})"


def _path_ends(labels: list[str], taxonomy: Taxonomy) -> tuple[int, ...]:
    indices = {taxonomy.index[label] for label in labels}
    return tuple(sorted(indices - {parent for label in indices for parent in taxonomy.parents[label]}))

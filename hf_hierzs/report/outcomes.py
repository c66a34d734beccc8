"""What happened to each text, and from that to each label."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.examples import Examples
from ..metrics.suggestions import Suggested
from ..scoring.paths import paths
from ..taxonomy import Taxonomy


@dataclass(frozen=True)
class Outcome:
    """One text. Labels are indices; `chosen` maps each to its score, and `path` is the best path or empty."""

    number: int
    text: str
    gold: frozenset[int]
    chosen: dict[int, float]
    path: list[int]

    @property
    def score(self) -> float:
        return self.chosen[self.path[-1]] if self.path else 0.0

    @property
    def wrong(self) -> list[int]:
        return sorted(self.chosen.keys() - self.gold)

    @property
    def missed(self) -> list[int]:
        return sorted(self.gold - self.chosen.keys())


class Outcomes:
    """Predictions joined to their texts and any gold labels. Without `scores`, every chosen label counts as certain.

    `suggestions` are each text's best leaves, for the metrics that need them.
    """

    def __init__(
        self,
        taxonomy: Taxonomy,
        examples: Examples,
        predictions: list[list[str]],
        scores: list[list[float]] | None = None,
        suggestions: list[Suggested] | None = None,
    ) -> None:
        self.suggestions = suggestions
        self.taxonomy, self.examples, self.predictions = taxonomy, examples, predictions
        self.has_gold, self.has_scores = any(examples.labels or ()), scores is not None
        self.rows = list(self._join(scores or [[1.0] * len(labels) for labels in predictions]))
        self.support = self._count(row.gold for row in self.rows)
        self.chosen = self._count(row.chosen for row in self.rows)
        self.right = self._count(row.gold.intersection(row.chosen) for row in self.rows)

    def _join(self, scores: list[list[float]]) -> Iterator[Outcome]:
        examples, index = self.examples, self.taxonomy.index
        numbers = (position + 1 for position in examples.positions)
        gold = examples.labels or [[] for _ in examples.texts]
        dense = np.full(len(self.taxonomy), -1.0)
        for number, text, true, ids, values in zip(
            numbers, examples.texts, gold, self.predictions, scores, strict=True
        ):
            chosen = {index[label]: value for label, value in zip(ids, values, strict=True)}
            dense[list(chosen)] = values
            found = paths(dense >= 0, dense, self.taxonomy)
            dense[list(chosen)] = -1
            yield Outcome(number, text, frozenset(index[label] for label in true), chosen, found[0] if found else [])

    def _count(self, rows: Iterable[Iterable[int]]) -> np.ndarray:
        return np.bincount(np.fromiter((label for row in rows for label in row), int), minlength=len(self.taxonomy))

    @cached_property
    def f1(self) -> np.ndarray:
        """Each label's F1; NaN for one that is neither gold nor chosen anywhere."""
        with np.errstate(invalid="ignore"):
            return 2 * self.right / (self.support + self.chosen)

    @cached_property
    def mean_score(self) -> np.ndarray:
        """Each label's mean score where it was chosen; NaN if it never was."""
        totals = np.zeros(len(self.taxonomy))
        for row in self.rows:
            totals[list(row.chosen)] += list(row.chosen.values())
        with np.errstate(invalid="ignore"):
            return totals / self.chosen

    @cached_property
    def digest(self) -> str:
        """A hash of the texts, by which two reports know that they cover the same ones."""
        return hashlib.sha256(json.dumps(sorted(self.examples.texts)).encode()).hexdigest()

    def ends(self, labels: Iterable[int]) -> list[int]:
        """Return those of `labels` that have no child among them."""
        labels = list(labels)
        inner = {parent for label in labels for parent in self.taxonomy.parents[label]}
        return [label for label in labels if label not in inner]

"""Labelled texts as read by a model that did not learn them: validation data, or the examples by cross-validation."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..classifier import Classifier
from ..models import Settings
from ..scoring.route import Reading, Scores
from .learning import Progress
from .rows import Labeled

FOLDS = 5
# Each fold is another fit, and more rows than this would hardly change a threshold.
ENOUGH_ROWS = 3000
# A score is held for each of the texts and each label.
MAX_SCORES = 10_000_000


@dataclass(frozen=True)
class HeldOut:
    readings: list[Reading]
    gold: np.ndarray
    """`[texts, labels]` booleans, ancestors included, for the texts of all the readings in turn."""

    def scores(self, settings: Settings) -> Scores:
        """Return the scores of all the texts. Only the arrays are filled in."""
        parts = [reading.scores(settings) for reading in self.readings]
        probabilities = np.concatenate([part.probabilities for part in parts])
        for_suggestions = np.concatenate([part.for_suggestions for part in parts])
        uncalibrated = np.concatenate([part.uncalibrated for part in parts])
        return Scores(probabilities, for_suggestions, uncalibrated, {}, [], [])

    @property
    def is_modelled(self) -> np.ndarray:
        """Marks the texts whose scores are the model's, as those of remembered and unreadable texts are not."""
        return np.array(
            [
                text not in reading.recalled and text not in reading.unscored
                for reading in self.readings
                for text in range(len(reading.truncated))
            ]
        )


def validated(classifier: Classifier, validation: Labeled, progress: Progress) -> HeldOut:
    rows = validation.select(_shuffled(len(validation))[: _most_rows(classifier)])
    return HeldOut([classifier.read(rows.texts, progress)], _gold(classifier, rows))


def cross_validated(
    start: Classifier, learned: Callable[[Labeled], Classifier], examples: Labeled, candidates: list[int]
) -> HeldOut:
    """Read those of the `examples` that are `candidates`, each with a model that has `learned` the other folds."""
    order = [candidates[i] for i in _shuffled(len(candidates))]
    wanted = min(len(order), ENOUGH_ROWS, _most_rows(start))
    size = min(wanted, math.ceil(len(order) / FOLDS))
    readings = []
    for first in range(0, wanted, size):
        fold = order[first : min(first + size, wanted)]
        others = np.setdiff1d(np.arange(len(examples)), fold).tolist()
        readings.append(learned(examples.select(others)).read(examples.select(fold).texts))
    return HeldOut(readings, _gold(start, examples.select(order[:wanted])))


def _shuffled(count: int) -> list[int]:
    return np.random.default_rng(0).permutation(count).tolist()


def _most_rows(classifier: Classifier) -> int:
    return max(1, MAX_SCORES // len(classifier.restricted_taxonomy))


def _gold(classifier: Classifier, rows: Labeled) -> np.ndarray:
    part = classifier.restricted_taxonomy
    whole = classifier.taxonomy or part
    return rows.gold(whole)[:, [whole.index[label] for label in part.ids]]

"""How far the scores can be trusted: calibration, and precision against coverage."""

from dataclasses import dataclass

import numpy as np

from .outcomes import Outcomes

NUM_BINS = 10


@dataclass(frozen=True)
class Bin:
    """The `count` scores from `low` up to `high`, their mean, and the share that were right."""

    low: float
    high: float
    count: int
    score: float
    right: float


@dataclass(frozen=True)
class Curve:
    """For each distinct score from the highest down: the share of texts kept at that cut, and their precision."""

    cuts: np.ndarray
    coverage: np.ndarray
    precision: np.ndarray

    def reaching(self, target: float) -> tuple[float, float] | None:
        """Return the lowest cut whose precision is at least `target`, and its coverage."""
        enough = np.flatnonzero(self.precision >= target)
        return (float(self.cuts[enough[-1]]), float(self.coverage[enough[-1]])) if len(enough) else None


def calibration(outcomes: Outcomes) -> list[Bin]:
    """Bin every chosen label by its score. Saved predictions hold no other scores."""
    return _bins([(score, label in row.gold) for row in outcomes.rows for label, score in row.chosen.items()])


def calibration_error(bins: list[Bin]) -> float:
    """Return the gap between score and share right, averaged over the bins by their size."""
    return sum(item.count * abs(item.score - item.right) for item in bins) / sum(item.count for item in bins)


def path_scores(outcomes: Outcomes) -> list[Bin]:
    """Bin the texts by their best path's score."""
    return _bins([(row.score, row.path[-1] in row.gold) for row in outcomes.rows if row.path])


def precision_curve(outcomes: Outcomes, step: int) -> Curve:
    """Judge one label of each text's best path: `step` 0 is its top-level label, and -1 its last."""
    pairs = [(row.chosen[row.path[step]], row.path[step] in row.gold) for row in outcomes.rows if row.path]
    scores, right = np.array(sorted(pairs, reverse=True), dtype=float).reshape(-1, 2).T
    last = np.flatnonzero(np.diff(scores, append=-1))  # no cut can part equal scores
    return Curve(scores[last], (last + 1) / len(outcomes.rows), right.cumsum()[last] / (last + 1))


def _bins(pairs: list[tuple[float, bool]]) -> list[Bin]:
    scores, right = np.array(pairs, dtype=float).reshape(-1, 2).T
    place = np.minimum((scores * NUM_BINS).astype(int), NUM_BINS - 1)
    return [
        Bin(i / NUM_BINS, (i + 1) / NUM_BINS, int(inside.sum()), scores[inside].mean(), right[inside].mean())
        for i in range(NUM_BINS)
        if (inside := place == i).any()
    ]

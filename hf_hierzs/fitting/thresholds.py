"""Choosing the thresholds with the best Example-F1 from scores and gold labels."""

from typing import Any

import numpy as np

from ..models import Settings
from ..scoring.decoding import DEFAULT_ROLLBACK_THRESHOLD, Threshold, decode, decode_as
from ..taxonomy import Taxonomy

ROLLBACK_GRID = (0.0, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
DEFAULTS = Settings()


def example_f1(chosen: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """Return each text's F1; 1 where there is nothing to find and nothing was chosen."""
    sizes = chosen.sum(axis=1) + gold.sum(axis=1)
    return np.where(sizes > 0, 2 * (chosen & gold).sum(axis=1) / np.maximum(sizes, 1), 1)


def tune_thresholds(
    scores: np.ndarray,
    gold: np.ndarray,
    taxonomy: Taxonomy,
    settings: Settings = DEFAULTS,
    uncalibrated: np.ndarray | None = None,
) -> dict[str, Any]:
    """Return the `threshold` and per-level `rollback_thresholds` with the best Example-F1 under rollback.

    The threshold "auto" is tried on the `uncalibrated` scores, if there are any.
    """

    def quality(threshold: Threshold, floors: list[float]) -> np.ndarray:
        trial = settings.updated(threshold=threshold, rollback_thresholds=floors, decoding="rollback")
        deciding = uncalibrated if threshold == "auto" and uncalibrated is not None else scores
        return example_f1(decode_as(trial, deciding, taxonomy), gold)

    floors = [DEFAULT_ROLLBACK_THRESHOLD] * max(taxonomy.depth - 1, 1)
    threshold: Threshold = "auto"
    cuts = _cuts(scores, gold, 16)
    for _ in range(2):
        automatic = quality("auto", floors)
        cut = max(cuts, key=lambda cut: quality(cut, floors).mean())
        # "auto" adapts to each text and to a changed taxonomy, so a fixed cut must win by more than chance.
        gain = quality(cut, floors) - automatic
        threshold = cut if gain.mean() > gain.std() / len(gain) ** 0.5 else "auto"
        flat = decode(scores, taxonomy, threshold=threshold, decoding="flat")
        if (flat == taxonomy.connected(flat)).all():
            break
        for level, current in enumerate(floors):
            trials = ([*floors[:level], floor, *floors[level + 1 :]] for floor in (current, *ROLLBACK_GRID))
            floors = max(trials, key=lambda trial: quality(threshold, trial).mean())
    return {"threshold": threshold, "rollback_thresholds": floors}


def _cuts(scores: np.ndarray, gold: np.ndarray, count: int) -> list[float]:
    """Return cuts that choose from a third of to three times as many labels as are right, whatever the scale."""
    ordered = np.sort(np.fmax(scores, 0), axis=None)[::-1]
    ranks = np.geomspace(1 / 3, 3, count) * max(gold.sum(), 1)
    return sorted({0.5, *ordered[np.minimum(ranks.astype(int), len(ordered) - 1)].tolist()} - {0.0})

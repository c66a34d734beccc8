"""Choosing thresholds and a link's calibration from scores and gold labels."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from ..models import Link, Settings
from ..scoring.decoding import DEFAULT_ROLLBACK_THRESHOLD, Threshold, decode, decode_as, paths
from ..taxonomy import Taxonomy

ROLLBACK_GRID = (0.0, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
DEFAULTS = Settings()


def example_f1(chosen: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """Return each text's F1; 1 where there is nothing to find and nothing was chosen."""
    sizes = chosen.sum(axis=1) + gold.sum(axis=1)
    return np.where(sizes > 0, 2 * (chosen & gold).sum(axis=1) / np.maximum(sizes, 1), 1)


def tune_thresholds(
    scores: np.ndarray, gold: np.ndarray, taxonomy: Taxonomy, settings: Settings = DEFAULTS
) -> dict[str, Any]:
    """Return the `threshold` and per-level `rollback_thresholds` with the best Example-F1 under rollback."""

    def quality(threshold: Threshold, floors: list[float]) -> np.ndarray:
        trial = settings.updated(threshold=threshold, rollback_thresholds=floors, decoding="rollback")
        return example_f1(decode_as(trial, scores, taxonomy), gold)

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


def precision_threshold(
    scores: np.ndarray, gold: np.ndarray, taxonomy: Taxonomy, target: float, settings: Settings = DEFAULTS
) -> float | None:
    """Return the lowest threshold at which the paths, and the labels, are right at least `target` of the time.

    A path is right when its last label is. Both shares must clear the target by one standard error, so that it holds
    on new texts. None means that no threshold does.
    """
    candidates = np.sort(scores[scores > 0])[::-1][: 2 * int(gold.sum())]
    for cut in np.unique(candidates[np.linspace(0, len(candidates) - 1, min(len(candidates), 80)).astype(int)]):
        chosen = decode_as(settings.updated(threshold=float(cut)), scores, taxonomy)
        answered = np.flatnonzero(chosen.any(axis=1))
        margin = (target * (1 - target) / max(len(answered), 1)) ** 0.5
        if len(answered) and gold[chosen].mean() >= target + margin:
            right = [gold[row, path[-1]] for row in answered for path in paths(chosen[row], scores[row], taxonomy)]
            if right and np.mean(right) >= target + margin:
                return float(cut)
    return None


def calibrate(link: Link, scores_under: Callable[[Link], np.ndarray], gold: np.ndarray) -> Link:
    """Return `link` with the two numbers that minimise log loss: scale and shift, or for softmax scale and draws."""

    def moved(step: np.ndarray) -> Link:
        scale = link.scale * float(np.exp(step[0]))
        if link.kind == "sigmoid":
            return replace(link, scale=scale, shift=link.shift + float(step[1]))
        return replace(link, scale=scale, draws=link.draws * float(np.exp(step[1])))

    known = ~np.isnan(scores_under(link))

    def loss(step: np.ndarray) -> float:
        scores = scores_under(moved(step))
        likelihood = np.where(gold, scores, 1 - scores)[known]
        # An L2 prior keeps the link near its start when there are few texts.
        return float(-np.log(likelihood + 1e-5).sum(dtype=np.float64) + 5 * step[0] ** 2 + step[1] ** 2)

    start = np.array([[0, 0], [0.3, 0], [0, 0.5]])
    options = {"initial_simplex": start, "xatol": 0.02, "fatol": 0.5, "maxfev": 80}
    return moved(minimize(loss, start[0], method="Nelder-Mead", options=options).x)

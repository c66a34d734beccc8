"""From a softmax link's probabilities to scores that are as often right as they say.

A softmax knows how the labels compare, but not how often their wording misleads. A logistic model of a topic's `signs`
says how likely its best leaf is to be right, and the other labels move with that leaf, so no order changes.
"""

import math

import numpy as np
from scipy.special import expit

from ..store.saved_settings import Calibration
from ..taxonomy import Taxonomy

# In float32 the odds of a probability any nearer to 0 or 1 are mostly rounding.
EPSILON = 1e-6
TINY = 1e-30
# Thousands of labels are no more rivals than a thousand, as most are far from any one text.
MAX_RIVALS = 1000
# A branch that has the whole softmax still has this share of the doubt about its best leaf.
DOUBT_OF_BRANCHES = 0.05


def calibrated(
    probabilities: np.ndarray,
    logits: np.ndarray,
    taxonomy: Taxonomy,
    calibration: Calibration | None,
    owners: np.ndarray | None = None,
) -> np.ndarray:
    """Return `[topics, labels]` scores for the `probabilities` that a softmax link made of `logits`.

    `owners` gives each topic's text. A text's topics all move with its strongest, or an aside could overtake that.
    """
    if calibration is None:
        return probabilities
    scores = probabilities
    if calibration.weights:
        best, any_fits, found = signs(probabilities, logits, taxonomy)
        chances = any_fits * expit(found @ np.array(calibration.weights, dtype=np.float32))
        if owners is not None:
            order = np.lexsort((best, owners))
            strongest = order[np.searchsorted(owners[order], owners, side="right") - 1]
            best, chances = best[strongest], chances[strongest]
        scores = _stretched(probabilities, best[:, None], chances[:, None])
    if (calibration.factor, calibration.shift) != (1, 0):
        scores = expit(calibration.factor * log_odds(scores) + calibration.shift)
    return scores


def signs(probabilities: np.ndarray, logits: np.ndarray, taxonomy: Taxonomy) -> tuple[np.ndarray, ...]:
    """Return for each topic its best leaf's probability, the chance that any label fits, and five signs.

    These are the log odds of the best and the second leaf if any label fits, the standard deviations by which the best
    logit is above the mean, the log of the number of leaves, and 1.
    """
    topics = np.arange(len(probabilities))
    leaves = probabilities * taxonomy.is_leaf
    best_leaves = leaves.argmax(axis=1)
    best = np.maximum(leaves[topics, best_leaves], TINY)
    leaves[topics, best_leaves] = 0
    any_fits = probabilities[:, taxonomy.top].sum(axis=1).clip(TINY, 1)
    # A parent that was merged with its only child has no logit.
    scored = logits.compress(np.isfinite(logits[0]), axis=1)
    lead = (scored.max(axis=1) - scored.mean(axis=1)) / np.maximum(scored.std(axis=1), EPSILON)
    ones = np.ones_like(best)
    rivals = math.log(min(int(taxonomy.is_leaf.sum()), MAX_RIVALS)) * ones
    odds = log_odds(best / any_fits, EPSILON), log_odds(leaves.max(axis=1) / any_fits, EPSILON)
    return best, any_fits, np.stack([*odds, lead, rivals, ones], axis=1)


def _stretched(probabilities: np.ndarray, best: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Map 0 to 0, `best` to `chances` and 1 to nearly 1, with straight lines between."""
    slope_above = (1 - DOUBT_OF_BRANCHES) * (1 - chances) / np.maximum(1 - best, EPSILON)
    return np.minimum(probabilities, best) * (chances / best) + np.maximum(probabilities - best, 0) * slope_above


def log_odds(probabilities: np.ndarray, floor: float = TINY) -> np.ndarray:
    clipped = np.clip(probabilities, floor, 1 - EPSILON)
    return np.log(clipped / (1 - clipped))

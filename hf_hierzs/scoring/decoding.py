"""Probabilities to labels and paths: array functions of scores and a taxonomy. NaN marks a label not scored."""

from collections.abc import Sequence

import numpy as np

from ..models import Settings
from ..taxonomy import Taxonomy
from .depth import Depth, ending_at, following_best_leaf
from .paths import Chains, chains_to, mark, path_ends

DEFAULT_ROLLBACK_THRESHOLD = 0.1
MAX_AUTO_LABELS = 128

Threshold = float | str
RollbackThresholds = float | Sequence[float] | None


def decode(
    scores: np.ndarray,
    taxonomy: Taxonomy,
    *,
    threshold: Threshold = "auto",
    decoding: str = "rollback",
    rollback_thresholds: RollbackThresholds = None,
    multi_label: bool = True,
    depth: Depth = "auto",
    min_leaf_ratio: float = 0.0,
) -> np.ndarray:
    """Return the chosen labels of `[texts, labels]` scores, as booleans of the same shape."""
    chosen = scores >= (expected_f1_cuts(scores, taxonomy)[:, None] if threshold == "auto" else threshold)
    if decoding == "top-down":
        chosen = taxonomy.connected(chosen)
    elif decoding == "rollback":
        chosen = repair(chosen, scores, taxonomy, rollback_thresholds)
    if min_leaf_ratio and threshold == "auto":
        chosen = following_best_leaf(chosen, scores, taxonomy, min_leaf_ratio)
    if depth != "auto":
        chosen = ending_at(depth, chosen, scores, taxonomy, always_answers=threshold == "auto")
    if not multi_label:
        chosen = _best_paths(chosen, scores, taxonomy)
    return chosen


def _best_paths(chosen: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """Keep the labels on each text's best path."""
    texts, ends = path_ends(chosen, scores, taxonomy)
    texts, firsts = np.unique(texts, return_index=True)
    return mark(np.zeros_like(chosen), texts, chains_to(texts, ends[firsts], chosen, scores, taxonomy))


def decode_as(settings: Settings, scores: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """Return the chosen labels of `[texts, labels]` scores under a model's or a call's settings."""
    return decode(
        scores,
        taxonomy,
        threshold="auto" if settings.threshold is None else settings.threshold,
        decoding=settings.decoding,
        rollback_thresholds=settings.rollback_thresholds,
        multi_label=settings.multi_label,
        depth=settings.depth,
        # Only under a softmax is a branch's score the sum of its leaves'.
        min_leaf_ratio=settings.min_leaf_ratio if settings.link.kind == "softmax" else 0.0,
    )


def expected_f1_cuts(scores: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """Return for each text the cut with the best expected F1; infinite where choosing nothing is best.

    The best `k` labels are expected to score `2 * sum(their probabilities) / (k + sum(all probabilities))`. Choosing
    nothing scores 1 when no label is right.
    """
    scores = np.fmax(scores, 0)
    totals = scores.sum(axis=1, keepdims=True)
    # A label only helps if its probability is half the expected score, and the best label alone gives a bound on that.
    best = _highest(scores, floors=0.99 * scores.max(axis=1, keepdims=True) / (1 + totals))
    expected = 2 * best.cumsum(axis=1) / (np.arange(1, best.shape[1] + 1) + totals)
    nothing = 1 - np.maximum(scores[:, taxonomy.top].sum(axis=1), best[:, 0])
    cuts = best[np.arange(len(best)), expected.argmax(axis=1)]
    return np.where(expected.max(axis=1) > nothing, cuts, np.inf)


def _highest(scores: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """Return the scores that are over their text's floor, highest first, and zeros where a text has few of them."""
    found = np.flatnonzero(scores > floors)
    texts, values = found // scores.shape[1], scores.take(found)
    values = values[np.lexsort((-values, texts))]
    ranks = np.arange(len(texts)) - np.searchsorted(texts, texts)
    highest = np.zeros((len(scores), ranks.max(initial=0) + 1), dtype=scores.dtype)
    highest[texts, ranks] = values
    return highest[:, :MAX_AUTO_LABELS]


def repair(flat: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy, thresholds: RollbackThresholds) -> np.ndarray:
    """Give each orphan of the flat prediction a chain of ancestors, or drop it (Liu et al. 2021, section 4.3)."""
    chosen = taxonomy.connected(flat)
    per_level = np.atleast_1d(DEFAULT_ROLLBACK_THRESHOLD if thresholds is None else thresholds).astype(scores.dtype)
    floors = per_level[np.minimum(taxonomy.levels, len(per_level)) - 1]
    orphans = flat & ~chosen
    for row in np.flatnonzero(orphans.any(axis=1)):
        chains = Chains(scores[row] >= floors, scores[row], taxonomy)
        for orphan in np.flatnonzero(orphans[row]).tolist():
            chosen[row, chains.to(orphan)] = True
    return chosen

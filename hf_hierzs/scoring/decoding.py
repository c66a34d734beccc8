"""Probabilities to labels and paths: array functions of scores and a taxonomy. NaN marks a label not scored."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import torch

from ..models import Settings
from ..taxonomy import Taxonomy
from .depth import Depth, ending_at, following_best_leaf
from .paths import Chains, paths, ranked

DECODINGS = ("rollback", "top-down", "flat")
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
        for row, row_scores in zip(chosen, scores, strict=True):
            best = paths(row, row_scores, taxonomy)[:1]
            row[:] = False
            row[best[0] if best else []] = True
    return chosen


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
    count = min(scores.shape[1], MAX_AUTO_LABELS)
    best = np.sort(np.partition(scores, -count, axis=1)[:, -count:], axis=1)[:, ::-1]
    expected = 2 * best.cumsum(axis=1) / (np.arange(1, count + 1) + scores.sum(axis=1, keepdims=True))
    nothing = 1 - np.maximum(scores[:, taxonomy.top].sum(axis=1), best[:, 0])
    cuts = best[np.arange(len(best)), expected.argmax(axis=1)]
    return np.where(expected.max(axis=1) > nothing, cuts, np.inf)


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


def rollback(
    scores: Mapping[str, float] | np.ndarray | torch.Tensor,
    taxonomy: Any,
    threshold: Threshold = 0.5,
    rollback_thresholds: RollbackThresholds = None,
) -> Any:
    """Choose labels from any model's probabilities, and repair those that do not reach the root.

    A label at or above `threshold` that lacks its ancestors gains them if each scores at least its level's rollback
    threshold, and is dropped otherwise.

    Args:
        scores: A mapping from label to probability, or an array or tensor `[labels]` or `[texts, labels]` in
            taxonomy order.
        taxonomy: Anything that `Taxonomy.load` takes.
        threshold: A number, or `"auto"` for the cut with the best expected F1.
        rollback_thresholds: One number, or one per level; deeper levels reuse the last. Left out: 0.1.

    Returns:
        For a mapping, the chosen ids, best first. For an array, booleans of the same shape.

    >>> rollback({"Food": 0.3, "Pizza": 0.9}, {"Food": ["Pizza", "Sushi"]})
    ['Food > Pizza', 'Food']
    """
    taxonomy = Taxonomy.load(taxonomy)
    if isinstance(scores, Mapping):
        array = np.full(len(taxonomy), np.nan)
        array[[taxonomy.index[taxonomy.resolve(label)] for label in scores]] = list(scores.values())
    elif isinstance(scores, torch.Tensor):
        array = scores.detach().cpu().double().numpy()
    else:
        array = np.asarray(scores, dtype=float)
    if array.ndim not in (1, 2) or array.shape[-1] != len(taxonomy):
        raise ValueError(f"The scores have the shape {array.shape}; give one per label, {len(taxonomy)} for each text.")
    if (array < 0).any() or (array > 1).any():
        raise ValueError("The scores must be probabilities from 0 to 1. Put logits through a sigmoid first.")
    chosen = decode(
        np.atleast_2d(array),
        taxonomy,
        threshold=checked_threshold(threshold),
        rollback_thresholds=None if rollback_thresholds is None else checked_rollback_thresholds(rollback_thresholds),
    ).reshape(array.shape)
    return [taxonomy.ids[i] for i in ranked(chosen, array, taxonomy)] if isinstance(scores, Mapping) else chosen


def checked_threshold(value: Any) -> Threshold:
    if isinstance(value, str) and value == "auto":
        return value
    if not _is_probability(value):
        raise ValueError(f'threshold must be "auto" or a number from 0 to 1, not {value!r}.')
    return float(value)


def checked_rollback_thresholds(value: Any) -> tuple[float, ...]:
    values = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    if not values or not all(map(_is_probability, values)):
        raise ValueError(f"rollback_thresholds must be a number from 0 to 1, or one for each level, not {value!r}.")
    return tuple(map(float, values))


def _is_probability(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 1

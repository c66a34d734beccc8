"""Rollback for the scores of any model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from .scoring.decoding import RollbackThresholds, Threshold, decode
from .scoring.paths import ranked
from .settings import checked_rollback_thresholds, checked_threshold
from .taxonomy import Taxonomy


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

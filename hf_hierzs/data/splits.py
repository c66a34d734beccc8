"""Dividing texts among train, validation and test."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

SPLITS = ("train", "validation", "test")


def shuffled(indices: np.ndarray, seed: int) -> np.ndarray:
    # RandomState, unlike Generator, promises the same draws in every NumPy release.
    return np.random.RandomState(seed).permutation(indices)


def split_unseen(has_unseen: Sequence[bool], seed: int) -> dict[str, np.ndarray]:
    """Halve the texts that have an unseen label into validation and test; the rest train (Liu et al., 2021)."""
    marked = np.asarray(has_unseen, dtype=bool)
    held_out = shuffled(np.flatnonzero(marked), seed)
    half = len(held_out) // 2
    return {"train": np.flatnonzero(~marked), "validation": held_out[:half], "test": held_out[half:]}


def split_at_random(size: int, seed: int) -> dict[str, np.ndarray]:
    """Split 80/10/10. Validation and test are rounded down."""
    order, tenth = shuffled(np.arange(size), seed), size // 10
    return {"train": order[2 * tenth :], "validation": order[:tenth], "test": order[tenth : 2 * tenth]}


def split_as_given(given: Sequence[str], seed: int) -> dict[str, np.ndarray]:
    """Keep each text's own split. If none is in validation, a tenth of train moves there (Yao et al., 2019)."""
    splits = {split: np.flatnonzero([name == split for name in given]) for split in SPLITS}
    if not len(splits["validation"]):
        order = shuffled(splits["train"], seed)
        splits["validation"], splits["train"] = np.split(order, [len(order) // 10])
    return splits

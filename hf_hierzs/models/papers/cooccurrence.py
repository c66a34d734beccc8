"""The label co-occurrence initialisation of Yao et al. (2019)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import nn

# The decomposition is dense: its memory grows with the square of the labels, and its time with the cube.
MAX_LABELS = 20_000
DOUBLE_PRECISION_LABELS = 2_000


def init_from_cooccurrence(layer: nn.Linear, label_sets: Iterable[Iterable[int]]) -> nn.Linear:
    """Set an output layer's weights, in place, so that labels which share texts point the same way. Return it.

    `label_sets` holds the label indices of each training text. The weights minimise `‖W Wᵀ - Z‖` (equation 14),
    exactly rather than by the paper's gradient descent. The bias and the global random state are left alone.

    >>> init_from_cooccurrence(model.classifier, [[0, 2], [1], [0]])
    """
    if not isinstance(layer, nn.Linear):
        parts = layer.named_modules() if isinstance(layer, nn.Module) else ()
        inner = [name for name, part in parts if isinstance(part, nn.Linear)]
        hint = f", which here is probably its `.{inner[-1]}`" if inner else ""
        raise TypeError(f"Expected an nn.Linear, not a {type(layer).__name__}. Pass the output layer{hint}.")
    if layer.out_features > MAX_LABELS:
        raise ValueError(
            f"The co-occurrence initialisation takes at most {MAX_LABELS:,} labels, not {layer.out_features:,}. Train "
            "without it (--no-cooccurrence-init)."
        )
    weight = nearest_factor(target_cosines(label_sets, layer.out_features), layer.in_features)
    with torch.no_grad():
        layer.weight.copy_(weight)
    return layer


def target_cosines(label_sets: Iterable[Iterable[int]], num_labels: int) -> torch.Tensor:
    """Return the paper's `[labels, labels]` matrix Z. A label with no text is like one that never meets another."""
    marks = _marks(label_sets, num_labels)
    together = (marks.T @ marks).tocoo()
    counts = together.diagonal()
    # Only pairs that do co-occur are divided, so there is no 0/0.
    jaccard = together.data / (counts[together.row] + counts[together.col] - together.data)
    cosines = np.full((num_labels, num_labels), -1, dtype=np.float32)
    cosines[together.row, together.col] = np.cos(np.pi * (1 - jaccard) / (1 + jaccard))
    np.fill_diagonal(cosines, 1)
    return torch.from_numpy(cosines)


def nearest_factor(target: torch.Tensor, features: int) -> torch.Tensor:
    """Return a `[labels, features]` W whose `W Wᵀ` is nearest to `target`: its largest positive eigenvalues."""
    try:
        values, vectors = torch.linalg.eigh(target.double() if len(target) <= DOUBLE_PRECISION_LABELS else target)
    except torch.linalg.LinAlgError:  # labels that never meet repeat one eigenvalue, which is hard on single precision
        values, vectors = torch.linalg.eigh(target.double())
    values, vectors = values[-features:].clamp(min=0), vectors[:, -features:]
    # Every rotation of W is as near. With a feature for each label, the symmetric one gives each label its own
    # feature; otherwise a fixed random one spreads the labels over all the features.
    if features == len(target):
        basis = vectors
    else:
        noise = torch.randn(features, len(values), dtype=torch.float64, generator=torch.Generator().manual_seed(0))
        basis = torch.linalg.qr(noise).Q
    return (vectors * values.sqrt()).float() @ basis.T.float()


def _marks(label_sets: Iterable[Any], num_labels: int) -> sparse.csr_array:
    """Return the `[texts, labels]` 0/1 matrix."""
    rows = [_indices(labels, row, num_labels) for row, labels in enumerate(label_sets)]
    if not any(rows):
        raise ValueError("label_sets has no label to count. Give the label indices of each training text.")
    if num_labels > 2 and all(len(row) == num_labels and max(row) <= 1 for row in rows):
        raise ValueError("label_sets looks multi-hot. Give indices instead: [0, 2] for [1, 0, 1].")
    sets = [set(row) for row in rows]
    columns = np.array([label for labels in sets for label in labels])
    starts = np.cumsum([0, *map(len, sets)])
    return sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(len(sets), num_labels))


def _indices(labels: Any, row: int, num_labels: int) -> list[int]:
    labels = labels.tolist() if hasattr(labels, "tolist") else labels
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise TypeError(f"Row {row} of label_sets is {labels!r}. Give a list of label indices for each text.")
    indices = [label.item() if hasattr(label, "item") else label for label in labels]
    for label in indices:
        if isinstance(label, bool) or not isinstance(label, int):
            raise TypeError(f"Row {row} of label_sets has {label!r}. Give label indices, not names or multi-hot rows.")
        if not 0 <= label < num_labels:
            raise ValueError(f"Row {row} has the label {label}, but the layer's outputs are 0 to {num_labels - 1}.")
    return indices

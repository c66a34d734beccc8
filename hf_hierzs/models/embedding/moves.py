"""Carrying what was learned about each label into a changed taxonomy."""

import numpy as np
import torch

from ...taxonomy import Taxonomy
from ...taxonomy.changes import Renames, follow

NO_LABEL = -1
"""Stands in place of a label's index for a text that was given none."""


class LabelMove:
    """Maps tensors that have an entry for each label of `old` to tensors that have one for each label of `new`."""

    def __init__(self, old: Taxonomy, new: Taxonomy, rename: Renames) -> None:
        self.source = follow(old, new, rename)
        self.source_or_parent = self.source.copy()
        for children, parents in new.edges:
            added = (self.source[children] < 0) & (self.source_or_parent[parents] >= 0)
            self.source_or_parent[children[added]] = self.source_or_parent[parents[added]]
        kept = np.flatnonzero(self.source >= 0)
        self.target = np.full(len(old), -1)
        self.target[self.source[kept]] = kept

    def own(self, values: torch.Tensor) -> torch.Tensor:
        """An added label gets zeros."""
        return _selected(values, self.source, dim=0)

    def inherited(self, values: torch.Tensor, dim: int = 0) -> torch.Tensor:
        """An added label gets its parent's values."""
        return _selected(values, self.source_or_parent, dim)

    def indices(self, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the new index of each of `labels` that is still there, and a mask of those. `NO_LABEL` stays."""
        target = torch.as_tensor(self.target, device=labels.device)[labels]
        is_none = labels == NO_LABEL
        kept = is_none | (target >= 0)
        return torch.where(is_none, labels, target)[kept], kept


def _selected(values: torch.Tensor, source: np.ndarray, dim: int) -> torch.Tensor:
    index = torch.as_tensor(source, device=values.device)
    missing = torch.as_tensor(np.flatnonzero(source < 0), device=values.device)
    return values.index_select(dim, index.clamp(min=0)).index_fill_(dim, missing, 0)

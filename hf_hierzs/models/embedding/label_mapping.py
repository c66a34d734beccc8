"""Carrying what was learned about each label into a changed taxonomy."""

from collections.abc import Iterable

import numpy as np
import torch
from scipy import sparse

from ...taxonomy import Taxonomy
from ...taxonomy.changes import Renames, successors
from .ngrams import sparse_product

NO_LABEL = -1
"""Stands in place of a label's index for a text that was given none."""


class LabelMapping:
    """Maps tensors that have a row for each label of `old` to tensors that have one for each label of `new`."""

    def __init__(self, old: Taxonomy, new: Taxonomy, rename: Renames) -> None:
        self.old, self.new = old, new
        self.successors = successors(old, new, rename)
        self.sources: list[list[int]] = [[] for _ in new]
        for label, own in enumerate(self.successors):
            for successor in own:
                self.sources[successor].append(label)
        self.sources_or_parents = list(self.sources)
        for children, parents in new.edges:
            for child, parent in zip(children.tolist(), parents.tolist(), strict=True):
                self.sources_or_parents[child] = self.sources_or_parents[child] or self.sources_or_parents[parent]
        # The labels that were split, or merged with others
        self.regrouped = [
            label
            for label, own in enumerate(self.successors)
            if len(own) > 1 or (own and len(self.sources[own[0]]) > 1)
        ]

    def total(self, values: torch.Tensor, inherit: bool = False) -> torch.Tensor:
        """Sum the rows of each label's sources. An added label gets zeros, or with `inherit` its parent's values."""
        sources = self.sources_or_parents if inherit else self.sources
        columns = np.array([label for own in sources for label in own], dtype=np.int64)
        starts = np.cumsum([0, *map(len, sources)])
        matrix = sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(sources), len(values)))
        if not values.numel():
            return values.new_zeros(len(sources), *values.shape[1:])
        return sparse_product(matrix, values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])

    def mean(self, values: torch.Tensor, inherit: bool = False) -> torch.Tensor:
        counts = self.total(values.new_ones(len(values), *[1] * (values.dim() - 1)), inherit)
        return self.total(values, inherit) / counts.clamp(min=1)

    def entries(self, labels: torch.Tensor) -> tuple[list[int], torch.Tensor]:
        """Return the position of each of `labels` once for each successor, and the successors. `NO_LABEL` stays."""
        followed = [(NO_LABEL,) if label == NO_LABEL else self.successors[label] for label in labels.tolist()]
        positions = [position for position, own in enumerate(followed) for _ in own]
        return positions, labels.new_tensor([successor for own in followed for successor in own])

    def back(self, pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        """Return the phrases of a coding index of `new` with the ids that their labels had in `old`."""
        known = ((phrase, self.new.index[label]) for phrase, label in pairs if label in self.new)
        return [(phrase, self.old.ids[source]) for phrase, label in known for source in self.sources[label]]

    def regrouped_logits(self, logits: torch.Tensor, old_logits: torch.Tensor, zero_shot: torch.Tensor) -> torch.Tensor:
        """Give the texts of a merged or split label to its successors, and no others.

        The best by its `zero_shot` logit gets the old label's logit. They have the same examples, which cannot decide.
        """
        result = logits.clone()
        result[:, [successor for label in self.regrouped for successor in self.successors[label]]] = -torch.inf
        for label in self.regrouped:
            own = list(self.successors[label])
            behind_best = zero_shot[:, own] - zero_shot[:, own].amax(dim=1, keepdim=True)
            result[:, own] = torch.maximum(result[:, own], old_logits[:, [label]] + behind_best)
        return result

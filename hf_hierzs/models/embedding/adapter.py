"""What `fit` learns on top of a frozen encoder: a linear correction of the zero-shot logits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from ...taxonomy import Taxonomy
from ...taxonomy.changes import Renames, follow
from .recipe import Recipe


@dataclass(frozen=True)
class Evidence:
    """All that a logit is computed from, for some texts and labels."""

    logits: torch.Tensor
    """`[texts, labels]`, zero-shot."""
    mentions: torch.Tensor
    """`[texts, labels]`."""
    features: torch.Tensor
    """`[texts, features]`: the text's vector, then any hashed counts of its tokens."""
    label_vectors: torch.Tensor
    """`[labels, size]`."""
    is_inner: torch.Tensor
    """`[labels]`."""


class Adapter(nn.Module):
    """`gains` weigh the zero-shot logit, a mention and being an inner label; `offsets` and `bias` are per label.

    `novelty` is added to the labels that had no example, which the others would otherwise crowd out.
    """

    center: torch.Tensor
    gains: torch.Tensor
    offsets: torch.Tensor
    bias: torch.Tensor
    novelty: torch.Tensor
    has_examples: torch.Tensor

    def __init__(self, labels: int, features: int) -> None:
        super().__init__()
        self.register_buffer("center", torch.zeros(features))
        self.register_buffer("gains", torch.tensor([1.0, 0.0, 0.0]))
        self.register_buffer("offsets", torch.zeros(labels, features))
        self.register_buffer("bias", torch.zeros(labels))
        self.register_buffer("novelty", torch.zeros(()))
        self.register_buffer("has_examples", torch.zeros(labels, dtype=torch.bool))

    def forward(self, evidence: Evidence, labels: torch.Tensor | slice = slice(None)) -> torch.Tensor:
        """Return `[texts, labels]` logits. `labels` says which of this adapter's labels the evidence is about."""
        bias = self.bias + self.novelty * ~self.has_examples
        learned = (evidence.features - self.center) @ self.offsets[labels].T + bias[labels]
        zero_shot = self.gains[0] * evidence.logits + self.gains[1] * evidence.mentions
        return zero_shot + self.gains[2] * evidence.is_inner + learned

    def moved(self, old: Taxonomy, new: Taxonomy, rename: Renames) -> "Adapter":
        """Return this adapter for another taxonomy. An added label takes after its parent."""
        if old == new and not rename:
            return self
        source = follow(old, new, rename)
        inherited = source.copy()
        for children, parents in new.edges:
            added = (source[children] < 0) & (inherited[parents] >= 0)
            inherited[children[added]] = inherited[parents[added]]
        own, rows = (torch.as_tensor(array, device=self.bias.device) for array in (source, inherited))
        moved = Adapter(0, 0)
        moved.center, moved.gains, moved.novelty = self.center, self.gains, self.novelty
        moved.offsets = self.offsets[rows] * (rows >= 0)[:, None]
        moved.bias = self.bias[own] * (own >= 0)
        moved.has_examples = self.has_examples[own] & (own >= 0)
        return moved


def hashed_counts(token_ids: Sequence[Sequence[int]], weights: np.ndarray, size: int, recipe: Recipe) -> torch.Tensor:
    """Return `[texts, size]` unit vectors of token counts, in which content words and a text's opening weigh most."""
    counts = np.zeros((len(token_ids), size), dtype=np.float32)
    for row, ids in zip(counts, token_ids, strict=True):
        tokens = np.array(ids, dtype=int)
        emphasis = 1 + recipe.opening_emphasis * np.exp(-np.arange(len(tokens)) / recipe.opening_tokens)
        row[:] = np.sqrt(np.bincount(tokens % size, weights[tokens] * emphasis, size))
    return nn.functional.normalize(torch.from_numpy(counts), dim=1)

"""What `fit` learned in format 1: a linear correction of the zero-shot logits."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from ....taxonomy import Taxonomy
from ....taxonomy.changes import Renames
from ..evidence import Evidence
from ..moves import LabelMove

# In the token counts, the first token weighs this much more, which fades over so many tokens.
OPENING_EMPHASIS = 8.0
OPENING_TOKENS = 12.0
EXAMPLES_PER_LABEL = 10


class Adapter(nn.Module):
    """`gains` weigh the zero-shot logit, a mention and being an inner label; `offsets` and `bias` are per label.

    The features are the text's vector, then any hashed counts of its tokens. `novelty` is added to the labels that had
    no example.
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

    def forward(self, evidence: Evidence, token_ids: Sequence[Sequence[int]], weights: np.ndarray) -> torch.Tensor:
        """Return `[texts, labels]` logits. `weights` has one for each token of the vocabulary."""
        features, labels = evidence.vectors, evidence.asked
        if buckets := len(self.center) - features.shape[1]:
            features = torch.cat([features, _hashed_counts(token_ids, weights, buckets).to(features.device)], dim=1)
        bias = self.bias + self.novelty * ~self.has_examples
        learned = (features - self.center) @ self.offsets[labels].T + bias[labels]
        zero_shot = self.gains[0] * evidence.logits + self.gains[1] * evidence.mentions
        return zero_shot + self.gains[2] * evidence.is_inner + learned

    def estimated_examples(self) -> int:
        """Guess how many examples this was fitted on, which format 1 did not record."""
        return EXAMPLES_PER_LABEL * int(self.has_examples.sum())

    def moved(self, old: Taxonomy, new: Taxonomy, rename: Renames) -> "Adapter":
        """Return this adapter for another taxonomy. An added label takes after its parent."""
        if old == new and not rename:
            return self
        move = LabelMove(old, new, rename)
        moved = Adapter(0, 0)
        moved.center, moved.gains, moved.novelty = self.center, self.gains, self.novelty
        moved.offsets = move.inherited(self.offsets)
        moved.bias = move.own(self.bias)
        moved.has_examples = move.own(self.has_examples)
        return moved


def _hashed_counts(token_ids: Sequence[Sequence[int]], weights: np.ndarray, size: int) -> torch.Tensor:
    """Return `[texts, size]` unit vectors of token counts, in which content words and a text's opening weigh most."""
    counts = np.zeros((len(token_ids), size), dtype=np.float32)
    for row, ids in zip(counts, token_ids, strict=True):
        tokens = np.array(ids, dtype=int)
        emphasis = 1 + OPENING_EMPHASIS * np.exp(-np.arange(len(tokens)) / OPENING_TOKENS)
        row[:] = np.sqrt(np.bincount(tokens % size, weights[tokens] * emphasis, size))
    return nn.functional.normalize(torch.from_numpy(counts), dim=1)

"""A linear model of a text's vector and hashed tokens. Only migrated models have one; nothing learns it any more."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from .features import Evidence
from .label_mapping import LabelMapping

# In the token counts, the first token weighs this much more, which fades over so many tokens.
OPENING_EMPHASIS = 8.0
OPENING_TOKENS = 12.0


class TokenWeights(nn.Module):
    gains: torch.Tensor
    """Of the zero-shot logit, a mention and being an inner label."""
    weights: torch.Tensor
    """`[labels, size + buckets]`."""
    bias: torch.Tensor
    added_bias: torch.Tensor
    """Added to `bias`, and all that a label gets which is added later."""
    center: torch.Tensor
    num_examples: torch.Tensor
    is_rare: torch.Tensor
    """Marks the buckets that one text alone filled."""

    def __init__(self, labels: int, features: int) -> None:
        super().__init__()
        shapes = {"gains": [3], "weights": [labels, features], "bias": [labels], "center": [features]}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))
        for name in ("added_bias", "num_examples"):
            self.register_buffer(name, torch.zeros(()))
        self.register_buffer("is_rare", torch.zeros(features, dtype=torch.bool))

    def forward(self, evidence: Evidence, token_weights: np.ndarray) -> torch.Tensor:
        """Return `[texts, labels]` logits. `token_weights` has one for each token of the vocabulary."""
        counts = np.zeros((len(evidence.vectors), len(self.center) - evidence.vectors.shape[1]), dtype=np.float32)
        for row, passage in zip(counts, evidence.topics.passages, strict=True) if counts.size else ():
            tokens = np.array(passage.ids, dtype=int)
            emphasis = 1 + OPENING_EMPHASIS * np.exp(-np.arange(len(tokens)) / OPENING_TOKENS)
            row[:] = np.sqrt(np.bincount(tokens % len(row), token_weights[tokens] * emphasis, len(row)))
        inputs = torch.cat([evidence.vectors, functional.normalize(self.center.new_tensor(counts))], dim=1)
        zero_shot, mention, inner = self.gains
        logits = (
            zero_shot * evidence.logits + mention * evidence.features["mention"] + inner * evidence.features["inner"]
        )
        return logits + functional.linear(inputs - self.center, self.weights, self.bias + self.added_bias)

    def moved(self, mapping: LabelMapping) -> "TokenWeights":
        return self._with(weights=mapping.mean(self.weights, inherit=True), bias=mapping.mean(self.bias))

    def without_rare(self) -> "TokenWeights":
        bias = self.bias - self.weights @ (self.center * self.is_rare)
        is_kept = ~self.is_rare
        return self._with(
            weights=self.weights.masked_fill(self.is_rare, 0),
            bias=bias,
            center=self.center * is_kept,
            is_rare=torch.zeros_like(is_kept),
        )

    def _with(self, **tensors: torch.Tensor) -> "TokenWeights":
        other = TokenWeights(0, 0)
        other._buffers.update(self._buffers | tensors)
        return other

"""Logits to probabilities."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from .taxonomy import Taxonomy


@dataclass(frozen=True)
class Link:
    """How logits become probabilities.

    With `"sigmoid"` each label is judged alone: `sigmoid(scale * logit + shift)`.

    With `"softmax"` all labels compete, an inner label standing for "stop here", and a label gets the share of its
    whole subtree, so no child outscores a parent. The text is taken to pick `draws` times from those shares. Shares
    cannot say "none of these", so they are multiplied by the chance that the best logit is more than luck.
    """

    kind: Literal["sigmoid", "softmax"] = "sigmoid"
    scale: float = 1.0
    shift: float = 0.0
    draws: float = 1.0
    # Logits of labels that have nothing to do with the text, and how sharply the best one is told from them.
    noise_mean: float = -6.2
    noise_spread: float = 2.0
    sharpness: float = 4.0

    def __call__(self, logits: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
        """Map `[rows, labels]` logits to probabilities. NaN, for a label that was not scored, stays NaN."""
        if self.kind == "sigmoid":
            return expit(self.scale * logits + self.shift)
        best = logits.max(axis=1, keepdims=True)
        shares = np.exp(self.scale * (logits - best))
        shares /= shares.sum(axis=1, keepdims=True)
        subtrees = np.minimum(np.ascontiguousarray(shares @ taxonomy.ancestry), 1 - 1e-7)
        on_topic = expit(self.sharpness * (best + self.shift - self.luck(len(taxonomy))))
        return on_topic * -np.expm1(self.draws * np.log1p(-subtrees))

    def luck(self, labels: int) -> float:
        """Return the logit that the best of so many unrelated labels reaches: a normal maximum, `sqrt(2 ln n)`.

        A few labels can be lucky too, and thousands are far from independent, so `n` is kept within bounds.
        """
        return self.noise_mean + self.noise_spread * math.sqrt(2 * math.log(min(max(labels, 100), 1000)))

"""Logits to probabilities."""

import math

import numpy as np
from scipy.special import expit

from ..models import Link
from ..taxonomy import Taxonomy

# So many scores stay in a core's cache from one step to the next.
BLOCK_SCORES = 180_000


def apply_link(link: Link, logits: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """Map `[topics, labels]` logits to probabilities. NaN, for a label that was not scored, stays NaN.

    With `"sigmoid"` each label is judged alone: `sigmoid(scale * logit + shift)`.

    With `"softmax"` all labels compete, an inner label standing for "stop here", and a label gets the share of its
    whole subtree, so no child outscores a parent. The text is taken to pick `draws` times from those shares. Shares
    cannot say "none of these", so they are multiplied by the chance that the best logit is above the noise.
    """
    if link.kind == "sigmoid":
        return expit(link.scale * logits + link.shift)
    blocks = np.array_split(logits, max(1, min(len(logits), logits.size // BLOCK_SCORES)))
    return np.concatenate([_subtree_chances(link, block, taxonomy) for block in blocks])


def _subtree_chances(link: Link, logits: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    best = logits.max(axis=1, keepdims=True)
    shares = np.exp(link.scale * (logits - best))
    shares /= shares.sum(axis=1, keepdims=True)
    subtree_shares = np.minimum(np.ascontiguousarray(shares @ taxonomy.ancestry), 1 - 1e-7)
    drawn_at_least_once = -np.expm1(link.draws * np.log1p(-subtree_shares))
    on_topic = expit(link.sharpness * (best + link.shift - noise_level(link, len(taxonomy))))
    return on_topic * drawn_at_least_once


def noise_level(link: Link, num_labels: int) -> float:
    """Return the logit that the best of so many unrelated labels reaches: a normal maximum, `sqrt(2 ln n)`.

    A few labels can score high by chance too, and thousands are far from independent, so `n` is kept within bounds.
    A label that has no rival also attracts texts that are merely near its subject, so it needs more.
    """
    effective_labels = min(max(num_labels, link.min_noise_labels), link.max_noise_labels)
    by_chance = link.noise_mean + link.noise_spread * math.sqrt(2 * math.log(effective_labels))
    return by_chance + link.lone_label_margin / num_labels**3


def best_of_topics(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Reduce `[topics, labels]` to `[texts, labels]` by the maximum."""
    is_first = np.diff(owners, prepend=-1) > 0
    best = values[is_first]
    for topic in np.flatnonzero(~is_first):
        np.maximum(best[owners[topic]], values[topic], out=best[owners[topic]])
    return best

"""The flat stage as plain functions: draw a text's wrong labels, and turn logits into a loss."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.nn import functional

from ..taxonomy import Taxonomy


def sample_negatives(
    golds: Sequence[Sequence[int]],
    taxonomy: Taxonomy,
    rngs: Sequence[np.random.Generator],
    *,
    strategy: str,
    count: int,
    seen: np.ndarray,
    pool_size: int = 64,
    score: Callable[[np.ndarray], np.ndarray],
) -> list[np.ndarray]:
    """Return up to `count` different seen labels that are wrong for each text; with "all", every one.

    "siblings" and "hard" fill half the places and leave the rest to uniform draws, so that far-off labels still learn
    to score low. Siblings are the wrong turns on a gold path: the other children of the root or of a gold label.
    Hard negatives are the best scored of `pool_size` uniform draws; only they call `score` on (text, label) pairs.
    """
    candidates = np.flatnonzero(seen)
    if strategy == "all":
        return [np.setdiff1d(candidates, gold) for gold in golds]
    half = (count + 1) // 2
    chosen = [candidates[:0] for _ in golds]
    if strategy == "siblings":
        for text, (gold, rng) in enumerate(zip(golds, rngs, strict=True)):
            turns = np.unique([*taxonomy.top, *(child for label in gold for child in taxonomy.children[label])])
            chosen[text] = _draw(turns[seen[turns]], gold, half, rng)
    elif strategy == "hard":
        pools = [_draw(candidates, gold, pool_size, rng) for gold, rng in zip(golds, rngs, strict=True)]
        if len(pairs := as_pairs(pools)):
            scores = np.split(score(pairs), np.cumsum([len(pool) for pool in pools])[:-1])
            chosen = [pool[np.argsort(-own, kind="stable")[:half]] for pool, own in zip(pools, scores, strict=True)]
    return [
        np.concatenate([first, _draw(candidates, [*gold, *first], count - len(first), rng)])
        for gold, first, rng in zip(golds, chosen, rngs, strict=True)
    ]


def _draw(candidates: np.ndarray, excluded: Sequence[int], count: int, rng: np.random.Generator) -> np.ndarray:
    # Drawing a few too many and dropping the excluded costs nothing per label of a large taxonomy.
    drawn = rng.choice(candidates, min(count + len(excluded), len(candidates)), replace=False)
    return drawn[~np.isin(drawn, excluded)][:count]


def as_pairs(label_sets: Sequence[Sequence[int] | np.ndarray]) -> np.ndarray:
    """Return the `[P, 2]` (text, label) pairs of each text's labels, in order."""
    texts = np.repeat(np.arange(len(label_sets)), [len(labels) for labels in label_sets])
    return np.stack([texts, np.concatenate([np.asarray(labels, np.int64) for labels in label_sets])], axis=1)


def path_ends(gold: Sequence[int], taxonomy: Taxonomy) -> list[int]:
    """Return the gold labels that have no gold child."""
    above = {parent for label in gold for parent in taxonomy.parents[label]}
    return [label for label in gold if label not in above]


def sigmoid_loss(logits: torch.Tensor, pairs: np.ndarray, golds: Sequence[Sequence[int]]) -> torch.Tensor:
    """Binary cross-entropy, averaged over each text's pairs and summed over texts."""
    gold_sets = [set(gold) for gold in golds]
    targets = torch.tensor([label in gold_sets[text] for text, label in pairs.tolist()]).to(logits.device)
    weights = torch.as_tensor(1 / np.bincount(pairs[:, 0])[pairs[:, 0]], dtype=torch.float32, device=logits.device)
    return functional.binary_cross_entropy_with_logits(logits.float(), targets.float(), weights, reduction="sum")


def softmax_loss(logits: torch.Tensor, candidates: np.ndarray, ends: Sequence[Sequence[int]]) -> torch.Tensor:
    """Cross-entropy of the softmax link over `[texts, candidates]` logits, summed over texts.

    The ends of a text's gold paths share the target equally. A text with no label aims at "none", whose logit is 0.
    """
    targets = np.array([[*np.isin(candidates, own), not own] for own in ends], dtype=np.float32)
    shares = torch.as_tensor(targets / targets.sum(axis=1, keepdims=True), device=logits.device)
    return functional.cross_entropy(functional.pad(logits.float(), (0, 1)), shares, reduction="sum")

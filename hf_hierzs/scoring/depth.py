"""Where paths end: at a depth that the user asks for, and on the way to the best leaf."""

from functools import lru_cache
from itertools import compress

import numpy as np
from scipy import sparse

from ..taxonomy import Taxonomy
from .paths import best_chain, best_labels, chains_to, mark, marked, path_ends

# A branch counts as named outright only if no child explains this share of its score.
MIN_OWN_SHARE = 1 / 3

Depth = str | int
"""Either "auto", "leaf" or a level."""


def path_ends_at(depth: Depth, taxonomy: Taxonomy) -> np.ndarray:
    """Mark the labels of a level and the leaves above it, or all the leaves if `depth` is no level."""
    if isinstance(depth, str):
        return taxonomy.is_leaf
    return (taxonomy.levels == depth) | (taxonomy.is_leaf & (taxonomy.levels < depth))


def ending_at(
    depth: Depth, chosen: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy, always_answers: bool
) -> np.ndarray:
    """Keep the paths that reach `depth`, cut there.

    With `always_answers`, a text that has any label gets its best path to that depth, and so does each path that stops
    early but is more likely right than wrong.
    """
    is_end = path_ends_at(depth, taxonomy)
    kept = _leading_to(is_end, chosen, taxonomy)
    if not always_answers:
        return kept
    is_scored = ~np.isnan(scores)
    reachable = scores if is_scored.all() else np.where(taxonomy.connected(is_scored), scores, np.nan)
    texts, stops = path_ends(chosen, scores, taxonomy)
    is_likely = (scores[texts, stops] > 0.5) & ~kept[texts, stops]
    texts, stops = texts[is_likely], stops[is_likely]
    chains = chains_to(texts, stops, chosen, scores, taxonomy)
    is_alone = np.array([not kept[text, chain].any() for text, chain in zip(texts, chains, strict=True)], dtype=bool)
    texts, stops = texts[is_alone], stops[is_alone]

    # Each row is the part of a text's scores in which its best end is wanted: all of them, or one branch.
    answered = np.flatnonzero(chosen.any(axis=1))
    parts = np.concatenate([reachable[answered], np.where(_subtrees(stops, taxonomy), reachable[texts], np.nan)])
    rows, ends = best_labels(parts, np.flatnonzero(is_end), 1, taxonomy)
    texts = np.concatenate([answered, texts])[rows]
    return mark(kept, texts, chains_to(texts, ends, is_scored, scores, taxonomy))


def _leading_to(is_end: np.ndarray, chosen: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """Keep the chosen labels from which a chain of chosen labels leads down to an end."""
    kept = chosen & is_end
    for children, parents in reversed(taxonomy.edges):
        texts, edges = marked(kept.take(children, axis=1) & chosen.take(parents, axis=1))
        kept[texts, parents[edges]] = True
    return kept


def following_best_leaf(chosen: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy, min_ratio: float) -> np.ndarray:
    """Replace a best path that only leads because its branch sums many small scores.

    The path toward the best leaf takes its place, to the same depth, and other such branches go with it.
    """
    leaf_scores = np.fmax(scores * taxonomy.is_leaf, 0)
    best_leaves = leaf_scores.argmax(axis=1)
    texts, ends = path_ends(chosen, scores, taxonomy)
    if (ends == best_leaves[texts]).all():
        return chosen
    # A reranker's shortlist may hold no leaf. The floor is then 0, and every path stays.
    floors = min_ratio * leaf_scores[texts, best_leaves[texts]]
    is_strong = _strongest_parts(texts, ends, scores, taxonomy) >= floors
    is_first = np.diff(texts, prepend=-1) > 0
    revised = chosen.copy()
    for text in texts[is_first & ~is_strong]:
        own = texts == text
        chains = chains_to(texts[own], ends[own], chosen, scores, taxonomy)
        toward_best = best_chain(best_leaves[text], scores[text], taxonomy)
        length = max(len(chains[0]), chosen[text, toward_best].sum())
        revised[text] = False
        for chain in (toward_best[:length], *compress(chains, is_strong[own])):
            revised[text, chain] = True
    return revised


def _strongest_parts(texts: np.ndarray, labels: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """Return the score of each label's best leaf or, if that is more, the part of its score that no child explains."""
    parts = scores[texts, labels]
    inner = np.flatnonzero(~taxonomy.is_leaf[labels])
    rows = np.fmax(scores[texts[inner]], 0)
    best_leaves = (rows * (_subtrees(labels[inner], taxonomy) & taxonomy.is_leaf)).max(axis=1)
    children = [list(taxonomy.children[label]) for label in labels[inner].tolist()]
    is_child = mark(np.zeros(rows.shape, dtype=bool), np.arange(len(rows)), children)
    unexplained = parts[inner] - (rows * is_child).sum(axis=1)
    parts[inner] = np.maximum(best_leaves, unexplained * (unexplained >= MIN_OWN_SHARE * parts[inner]))
    return parts


def _subtrees(labels: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """Return for each of the `labels` a row that marks it and its descendants."""
    return _descendants(taxonomy)[labels].toarray() if len(labels) else np.zeros((0, len(taxonomy)), dtype=bool)


@lru_cache(maxsize=8)
def _descendants(taxonomy: Taxonomy) -> sparse.csr_array:
    return taxonomy.ancestry.T.astype(bool).tocsr()

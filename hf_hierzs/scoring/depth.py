"""Where paths end: at a depth that the user asks for, and on the way to the best leaf."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from ..taxonomy import Taxonomy
from .paths import best_chain, paths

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
    end_scores = np.where(is_end & taxonomy.connected(~np.isnan(scores)), scores, -1)
    for text in np.flatnonzero(chosen.any(axis=1) & (end_scores.max(axis=1) >= 0)):
        own = scores[text]
        stops = [path[-1] for path in paths(chosen[text], own, taxonomy) if not kept[text, path].any()]
        branches = [_subtree(stop, taxonomy) for stop in stops if own[stop] > 0.5]
        for branch in (np.flatnonzero(is_end), *branches):
            best = end_scores[text, branch].max()
            if best >= 0:
                end = min(branch[end_scores[text, branch] == best], key=lambda label: taxonomy.ids[label])
                kept[text, best_chain(end, own, taxonomy)] = True
    return kept


def _leading_to(is_end: np.ndarray, chosen: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """Keep the chosen labels from which a chain of chosen labels leads down to an end."""
    kept = chosen & is_end
    for children, parents in reversed(taxonomy.edges):
        texts, edges = np.nonzero(kept[:, children] & chosen[:, parents])
        kept[texts, parents[edges]] = True
    return kept


def following_best_leaf(chosen: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy, min_ratio: float) -> np.ndarray:
    """Replace a best path that only leads because its branch sums many small scores.

    The path toward the best leaf takes its place, to the same depth, and other such branches go with it.
    """
    chosen = chosen.copy()
    best_leaves = np.fmax(scores * taxonomy.is_leaf, 0).argmax(axis=1)
    # Most texts have only labels on the way to their best leaf.
    on_the_way = taxonomy.ancestry[best_leaves].multiply(chosen).sum(axis=1)
    for text in np.flatnonzero(np.count_nonzero(chosen, axis=1) > on_the_way):
        best_leaf = int(best_leaves[text])
        if not (taxonomy.is_leaf[best_leaf] and scores[text, best_leaf] > 0):
            continue  # a reranker's shortlist may hold no leaf
        floor = min_ratio * scores[text, best_leaf]
        found = paths(chosen[text], scores[text], taxonomy)
        if not found or _strongest_part(found[0][-1], scores[text], taxonomy) >= floor:
            continue
        toward_best = best_chain(best_leaf, scores[text], taxonomy)
        length = max(len(found[0]), chosen[text, toward_best].sum())
        chosen[text] = False
        chosen[text, toward_best[:length]] = True
        for path in found[1:]:
            chosen[text, path] |= _strongest_part(path[-1], scores[text], taxonomy) >= floor
    return chosen


def _strongest_part(label: int, scores: np.ndarray, taxonomy: Taxonomy) -> float:
    """Return the score of the label's best leaf or, if that is more, the part of its score that no child explains."""
    if taxonomy.is_leaf[label]:
        return scores[label]
    subtree = _subtree(label, taxonomy)
    best_leaf = np.fmax(scores[subtree[taxonomy.is_leaf[subtree]]], 0).max()
    return max(best_leaf, scores[label] - np.nansum(scores[list(taxonomy.children[label])]))


def _subtree(label: int, taxonomy: Taxonomy) -> np.ndarray:
    descendants = _descendants(taxonomy)
    return descendants.indices[descendants.indptr[label] : descendants.indptr[label + 1]]


@lru_cache(maxsize=8)
def _descendants(taxonomy: Taxonomy) -> sparse.csc_array:
    return taxonomy.ancestry.tocsc()

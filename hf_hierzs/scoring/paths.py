"""Reading labels and paths off scores. Equal scores go by id, so that the order of a taxonomy never matters."""

from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from ..taxonomy import Taxonomy


def ranked_labels(chosen: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy) -> tuple[np.ndarray, np.ndarray]:
    """Return the (texts, labels) that are chosen: text by text, best first, and a parent before an equal child."""
    texts, labels = marked(chosen)
    order = np.lexsort((_id_ranks(taxonomy)[labels], taxonomy.levels[labels], -scores[texts, labels], texts))
    return texts[order], labels[order]


def ranked(chosen: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy) -> list[int]:
    """Return one text's `ranked_labels`."""
    return ranked_labels(chosen[None], scores[None], taxonomy)[1].tolist()


def path_ends(chosen: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy) -> tuple[np.ndarray, np.ndarray]:
    """Return the (texts, labels) where paths end, best first: chosen, joined to the root, and with no chosen child."""
    is_end = taxonomy.connected(chosen)
    for children, parents in taxonomy.edges:
        texts, edges = marked(chosen.take(children, axis=1))
        is_end[texts, parents[edges]] = False
    return _best_first(is_end, scores, taxonomy)


def best_labels(scores: np.ndarray, ends: np.ndarray, count: int, taxonomy: Taxonomy) -> tuple[np.ndarray, np.ndarray]:
    """Return the (texts, labels) of each text's best `count` scored labels among the indices `ends`, best first."""
    candidates = np.fmax(scores.take(ends, axis=1), -1)
    count = min(count, len(ends))
    floors = np.partition(candidates, -count, axis=1)[:, [-count]]
    is_best = np.zeros(scores.shape, dtype=bool)
    is_best[:, ends] = candidates >= np.maximum(floors, 0)
    texts, labels = _best_first(is_best, scores, taxonomy)
    within_count = np.arange(len(texts)) - np.searchsorted(texts, texts) < count
    return texts[within_count], labels[within_count]


def chains_to(
    texts: np.ndarray, labels: np.ndarray, allowed: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy
) -> list[list[int]]:
    """Return the best chain down to each of the (texts, labels), of `allowed` labels if there is such a chain."""
    only = _only_chains(taxonomy)
    return [
        only[label] or Chains(allowed[text], scores[text], taxonomy).to(label) or taxonomy.chain(label)
        for text, label in zip(texts.tolist(), labels.tolist(), strict=True)
    ]


def paths(chosen: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy) -> list[list[int]]:
    """Return one text's paths, best first. For many texts, `path_ends` and `chains_to` are far faster."""
    labels = np.flatnonzero(chosen).tolist()
    inner = {parent for label in labels for parent in taxonomy.parents[label]}
    ends = sorted(set(labels) - inner, key=lambda label: (-scores[label], taxonomy.ids[label]))
    chains = Chains(chosen, scores, taxonomy)
    return [chain for end in ends if (chain := chains.to(end))]


def best_chain(label: int, scores: np.ndarray, taxonomy: Taxonomy) -> list[int]:
    """Return the chain down to `label` whose weakest score is highest, among those that were scored if any was."""
    return Chains(~np.isnan(scores), scores, taxonomy).to(label) or taxonomy.chain(label)


def by_text(values: list[Any], texts: np.ndarray, num_texts: int) -> list[list[Any]]:
    """Split `values`, which belong to the rising `texts`, into a list for each text."""
    bounds = np.searchsorted(texts, np.arange(num_texts + 1)).tolist()
    return [values[start:end] for start, end in pairwise(bounds)]


def mark(mask: np.ndarray, texts: np.ndarray, labels: list[list[int]]) -> np.ndarray:
    """Set a list of `labels` for each of the `texts` in a `[texts, labels]` mask, and return the mask."""
    mask[np.repeat(texts, [len(own) for own in labels]), [label for own in labels for label in own]] = True
    return mask


def marked(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.nonzero`, which is several times faster on a flat array."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def _best_first(mask: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy) -> tuple[np.ndarray, np.ndarray]:
    texts, labels = marked(mask)
    order = np.lexsort((_id_ranks(taxonomy)[labels], -scores[texts, labels], texts))
    return texts[order], labels[order]


@lru_cache(maxsize=8)
def _id_ranks(taxonomy: Taxonomy) -> np.ndarray:
    return np.array(taxonomy.ids, dtype=object).argsort().argsort()


@lru_cache(maxsize=8)
def _only_chains(taxonomy: Taxonomy) -> list[list[int]]:
    """Return for each label its chain from the top level, or [] if it has several to choose from."""
    chains = [[label] if is_top else [] for label, is_top in enumerate(taxonomy.is_top)]
    for children, parents in taxonomy.edges:
        for child, parent in zip(children.tolist(), parents.tolist(), strict=True):
            if chains[parent] and len(taxonomy.parents[child]) == 1 and not taxonomy.is_top[child]:
                chains[child] = [*chains[parent], child]
    return chains


class Chains:
    """Finds the chain of `allowed` ancestors whose weakest score is highest, visiting each label once."""

    def __init__(self, allowed: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy) -> None:
        self.allowed, self.scores, self.taxonomy = allowed, scores, taxonomy
        self.found: dict[int, tuple[float, list[int]]] = {}

    def to(self, label: int) -> list[int]:
        """Return the chain from the top level down to `label`, or [] when there is none."""
        return self._search(label)[1]

    def _search(self, label: int) -> tuple[float, list[int]]:
        if self.taxonomy.is_top[label]:
            return np.inf, [label]
        if label not in self.found:
            options = []
            for parent in self.taxonomy.parents[label]:
                if self.allowed[parent] and (above := self._search(parent))[1]:
                    score = self.scores[parent]
                    # Ties go by score and then id, so that the order of the labels never matters.
                    options.append((min(above[0], score), score, self.taxonomy.ids[parent], [*above[1], label]))
            best = max(options, default=None)
            self.found[label] = (best[0], best[3]) if best else (-np.inf, [])
        return self.found[label]

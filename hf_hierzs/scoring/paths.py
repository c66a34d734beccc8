"""Reading paths off one text's scores and chosen labels."""

import numpy as np

from ..taxonomy import Taxonomy


def ranked(chosen: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy) -> list[int]:
    """Return one text's chosen labels, best first, and a parent before a child with the same score."""
    return sorted(np.flatnonzero(chosen).tolist(), key=lambda i: (-scores[i], taxonomy.levels[i], taxonomy.ids[i]))


def paths(chosen: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy) -> list[list[int]]:
    """Return one text's paths, best first: one per chosen label that has no chosen child and reaches the root."""
    labels = np.flatnonzero(chosen).tolist()
    inner = {parent for label in labels for parent in taxonomy.parents[label]}
    ends = sorted(set(labels) - inner, key=lambda label: (-scores[label], taxonomy.ids[label]))
    chains = Chains(chosen, scores, taxonomy)
    return [chain for end in ends if (chain := chains.to(end))]


def best_chain(label: int, scores: np.ndarray, taxonomy: Taxonomy) -> list[int]:
    """Return the chain down to `label` whose weakest score is highest, among those that were scored if any was."""
    return Chains(~np.isnan(scores), scores, taxonomy).to(label) or taxonomy.chain(label)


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

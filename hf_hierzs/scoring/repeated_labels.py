"""Labels whose only child has the same name."""

from functools import lru_cache

import numpy as np

from ..taxonomy import Taxonomy
from ..taxonomy.words import loose

# A parent speaks for its child only where it is this far ahead, as when it alone is described or has examples. The
# plain maximum of two logits would favour repeated labels over all others. Saved models depend on this number.
PARENT_MARGIN = 1.0


def merge_repeated_labels(logits: np.ndarray, taxonomy: Taxonomy, link: str) -> np.ndarray:
    """Return `[topics, labels]` logits under which a label and the child that repeats it get the same probability."""
    generations = _repeated_labels(taxonomy)
    if generations:
        logits = logits.copy()
    for children, parents in generations:
        logits[:, children] = np.maximum(logits[:, children], logits[:, parents] - PARENT_MARGIN)
    for children, parents in reversed(generations):
        # Under a softmax a parent gets its child's share, so it needs none of its own.
        logits[:, parents] = (
            -np.inf
            if link == "softmax"
            else np.where(np.isnan(logits[:, children]), logits[:, parents], logits[:, children])
        )
    return logits


@lru_cache(maxsize=8)
def _repeated_labels(taxonomy: Taxonomy) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, from the top down, the (children, parents) in which an only child repeats its only parent's name.

    Classifications such as NAICS repeat a label in this way to give every leaf the same depth.
    """
    generations = []
    for children, parents in taxonomy.edges:
        repeats = [
            len(taxonomy.children[parent]) == 1
            and len(taxonomy.parents[child]) == 1
            and loose(taxonomy.names[child]) == loose(taxonomy.names[parent])
            for child, parent in zip(children.tolist(), parents.tolist(), strict=True)
        ]
        if any(repeats):
            generations.append((children[repeats], parents[repeats]))
    return generations

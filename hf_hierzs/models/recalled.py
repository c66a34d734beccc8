"""Labels that a text gets because it is known by heart, and how they enter its probabilities."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..taxonomy import Taxonomy

# However doubtful a recalled label is, no other label gets more than this share of its score.
MAX_RIVAL_SHARE = 0.25


class Recalled(NamedTuple):
    """What a user said of this very text, in the examples or in a coding index."""

    paths: tuple[tuple[int, ...], ...]
    """For each path, the label at its end, or several between which the text decides. No path means "no label"."""
    score: float
    """How often such an answer is right."""
    phrase: str | None = None
    """The phrase of the coding index, if that is the source."""


def apply_recalled(
    probabilities: np.ndarray, recalled: Mapping[int, Recalled], taxonomy: Taxonomy
) -> dict[int, np.ndarray]:
    """Give the recalled labels their scores in `[texts, labels]` probabilities, in place, and return them by text.

    The model's own probabilities share out what is left, and so keep their order among the other labels.
    """
    chosen = {}
    for text, answer in recalled.items():
        guess = np.nan_to_num(probabilities[text])
        ends = [max(choices, key=guess.__getitem__) for choices in answer.paths]
        row = guess * min(1 - answer.score, MAX_RIVAL_SHARE * answer.score)
        labels = chosen[text] = np.unique(taxonomy.ancestry[ends].indices)
        elsewhere_below = np.maximum(guess[labels] - guess[ends].max(initial=0), 0)
        row[labels] = answer.score + (1 - answer.score) * elsewhere_below
        probabilities[text] = row
    return chosen

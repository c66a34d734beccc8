"""An encoder finds any short text alike to any short label, whatever the two say. These functions allow for that."""

import re

import torch

from ...text.language import ENGLISH, guess, language_of_labels
from .features import Evidence
from .label_mapping import NO_LABEL

# A text gets a bonus for each doubling of its tokens between these.
LENGTH_BOUNDS = (16, 64)
# One word that can be pronounced: it has a vowel, no letter three times over, and is no run of keys.
WORD = re.compile(r"(?=.*[aeiouy])(?!.*(.)\1\1)(?!.*(?:qwer|asdf|sdfg|zxcv|hjkl))[a-z]{4,}", re.IGNORECASE)


def level_shift(evidence: Evidence, blank: torch.Tensor, nearest: torch.Tensor | None) -> torch.Tensor:
    """Return for each text the logits that it loses for every label alike. `blank` is the centroid of empty texts.

    A text loses by resembling those, unless it is a rare word or more like one of the examples, as `nearest` tells. A
    long text gains, since even its own label is less like it.
    """
    recipe = evidence.recipe
    floor = recipe.blank_floor if nearest is None else nearest[:, :NO_LABEL].amax(dim=1).clamp(recipe.blank_floor)
    penalty = (evidence.similarities(blank)[:, 0] - floor).clamp(min=0) * recipe.blank_penalty
    penalty[_rare_words(evidence)] = -recipe.rare_word_bonus
    if recipe.english_penalty and language_of_labels(evidence.labels.taxonomy) == ENGLISH:
        is_english = [guess(text).language == ENGLISH for text in evidence.topics.texts]
        penalty += recipe.english_penalty * penalty.new_tensor(is_english)
    lengths = penalty.new_tensor([len(passage.ids) for passage in evidence.topics.passages]).clamp(*LENGTH_BOUNDS)
    return (penalty - recipe.length_bonus * torch.log2(lengths / LENGTH_BOUNDS[0])) / recipe.temperature


def without_shortness(evidence: Evidence, blank: torch.Tensor) -> torch.Tensor:
    """Return the logits, with the labels of each rare word ranked by what it has that empty texts do not.

    Else such a word goes to whichever label is the most like all short texts. Its best logit stays as high as it was.
    """
    logits, rows = evidence.logits, _rare_words(evidence)
    if rows:
        shared = (evidence.vectors[rows] @ blank.T) * (blank @ evidence.labels.vectors.T)
        own = logits[rows] - evidence.recipe.cosine_factor * shared / evidence.recipe.temperature
        logits[rows] = own + (logits[rows].amax(dim=1) - own.amax(dim=1))[:, None]
    return logits


def _rare_words(evidence: Evidence) -> list[int]:
    """Return the texts that are one word, for which the tokenizer has no token. "Hello" and "thanks" have one."""
    if not evidence.recipe.rare_word_bonus:
        return []
    passages = evidence.topics.passages
    return [i for i, passage in enumerate(passages) if len(passage.ids) > 1 and WORD.fullmatch(passage.text.strip())]

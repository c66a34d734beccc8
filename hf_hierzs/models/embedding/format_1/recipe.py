"""The recipes of format 1."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .. import recipe as current

# The recipe that format 1 gave a checkpoint, after its two cosine numbers. The order is part of a fingerprint.
SAVED_NUMBERS = {
    "path_weight": 2.5,
    "mention_bonus": 0.18,
    "inner_penalty": 0.03,
    "origin": 0.25,
    "temperature": 0.05,
    "subject_shift": 0.16,
    "topic_margin": 0.07,
    "topic_floor": 0.19,
    "filler_margin": 0.2,
    "key_sentence_floor": 0.35,
    "blank_floor": 0.25,
    "blank_penalty": 0.5,
    "blanks": (".", "?", "-", "ok", "hi", "test", "none", "thanks", "xyz", "123", "it", "sdfg hjkl"),
}
# As a reranker it read a text as one topic, and did not mark a blank one down.
WHOLE_TEXT = {"topic_margin": math.inf, "filler_margin": math.inf, "key_sentence_floor": -math.inf, "blank_penalty": 0}


@dataclass(frozen=True)
class Recipe(current.Recipe):
    """The defaults are what format 1 had in its code rather than in its files."""

    mends_wording: bool = False
    example_weight: float = 0.0
    max_synonyms: int = 16
    exclusion_penalty: float = 0.0
    inner_penalty: float = 0.03
    mention_pair_weight: float = 0.5
    mention_power: float = 3.0
    mention_full_length: int = 16
    exact_mention: float = 0.0
    shift_length_power: float = 0.7
    shift_length_bounds: tuple[int, int] = (45, 400)
    min_passage_tokens: int = 4
    max_topics: int = 4
    long_text_windows: int = 2


def began_in_format_1(recipe: Mapping[str, Any]) -> bool:
    """This stays true when a model of format 1 is fitted again, and so gains the later numbers."""
    return "inner_penalty" in recipe


def is_format_1(recipe: Mapping[str, Any]) -> bool:
    return recipe.keys() == {"cosine_factor", "cosine_offset", *SAVED_NUMBERS}


def recipe_for(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """Return the recipe that format 1 gave the checkpoint that now gets `recipe`."""
    return {"cosine_factor": recipe["cosine_factor"], "cosine_offset": recipe["cosine_offset"], **SAVED_NUMBERS}

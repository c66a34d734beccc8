"""Every number that affects the default model's logits. A model is saved with its recipe, and so keeps its scores."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import torch


@dataclass(frozen=True)
class Recipe:
    """Bonuses, penalties, margins and floors are in units of similarity."""

    # A similarity is `cosine_factor * cosine + cosine_offset`; see `probes`.
    cosine_factor: float = 1.0
    cosine_offset: float = 0.0

    # A label's vector: the weights of its phrases against that of its bare name
    path_weight: float = 2.5
    example_weight: float = 15.0

    # A text loses so much for each unit by which it points toward an exclusion by more than the floor.
    exclusion_penalty: float = 2.5
    exclusion_floor: float = 0.35

    # The logit is `(similarity + mention_bonus * mention - origin) / temperature`.
    mention_bonus: float = 0.18
    origin: float = 0.25
    temperature: float = 0.05

    # Mentions: a pair of words against one word, and how fast a partial match fades.
    mention_pair_weight: float = 0.5
    mention_power: float = 3.0
    # Short names such as "Tools" turn up by chance, so names of fewer characters than this count for less.
    mention_full_length: int = 16
    # A text that is nothing but a label's name or path counts as so many mentions.
    exact_mention: float = 2.0

    # Passages: the gain that a cut needs in a text of 100 tokens, and how that falls with the length.
    subject_shift: float = 0.16
    shift_length_power: float = 0.7
    shift_length_bounds: tuple[int, int] = (45, 400)

    # Topics
    topic_margin: float = 0.07
    topic_floor: float = 0.19
    filler_margin: float = 0.2
    # A text of more than so many windows, none of which reaches the floor, is read again sentence by sentence.
    long_text_windows: int = 2
    key_sentence_floor: float = 0.35

    # A text that resembles the `blanks` by more than the floor is marked down for every label.
    blank_floor: float = 0.25
    blank_penalty: float = 0.5
    blanks: tuple[str, ...] = (".", "?", "-", "ok", "hi", "test", "none", "thanks", "xyz", "123", "it", "sdfg hjkl")

    # After fitting: in a label's centroid, its own vector counts as so many examples.
    label_weight: float = 1.5
    # Toward whether any label fits, being closer to a centroid than to the label's vector counts so many times.
    centroid_relevance: float = 1.5
    # How far a text is marked down when it is nearer to an example of "no label" than to anything else.
    none_penalty: float = 2.0
    # Spelling: n-grams of a text's first characters, whose weight fades over so many characters to the floor.
    ngram_lengths: tuple[int, int] = (3, 5)
    spelling_characters: int = 500
    spelling_fade: float = 60.0
    spelling_floor: float = 0.125

    # These are no part of a recipe. Only `format_1.Recipe` has them as fields, with other values.
    mends_wording = True
    inner_penalty = 0.0
    min_passage_tokens = 1
    max_topics = math.inf

    @classmethod
    def from_saved(cls, numbers: Mapping[str, Any]) -> Self:
        """Build a recipe from JSON, which has lists for tuples."""
        fields: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in numbers.items()}
        return cls(**fields)

    def similarities(self, vectors: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
        """Return the `[vectors, others]` similarities of unit vectors."""
        return ((vectors * self.cosine_factor) @ others.T).add_(self.cosine_offset)

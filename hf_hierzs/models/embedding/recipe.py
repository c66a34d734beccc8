"""The numbers of the default model. It is saved with its recipe, so that new defaults leave its scores alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import torch

WEIGHTS = {"similarity": 1.0, "mention": 0.18, "characters": 1.0, "exclusion": -2.5, "index": 1.0, "inner": 0.0}


@dataclass(frozen=True)
class Recipe:
    """Weights, penalties, margins and floors are in units of similarity."""

    # A similarity is `cosine_factor * cosine + cosine_offset`, which puts every encoder on one scale.
    cosine_factor: float = 1.0
    cosine_offset: float = 0.0

    # The zero-shot logit is `(weighted sum of the features - origin) / temperature`. A feature needs a weight to run.
    weights: Mapping[str, float] = field(default_factory=WEIGHTS.copy, hash=False)
    origin: float = 0.25
    temperature: float = 0.05
    stemmed_mentions: bool = True
    exact_mentions: bool = True

    # A label's vector: the weights of its phrases against that of its bare name
    path_weight: float = 2.5
    example_weight: float = 15.0
    # What a name like "Q17" is read as in its path, given its description or first synonym
    code_template: str = "{name}: {meaning}"
    exclusion_floor: float = 0.35

    # Fields: whether they are read apart, and the weights that `fit` found for each one's vector and n-grams
    reads_fields: bool = True
    field_weights: Mapping[str, list[float]] = field(default_factory=dict, hash=False)

    # Passages: the gain that a cut needs in a text of 100 tokens, and how that falls with the length.
    subject_shift: float = 0.16
    shift_length_power: float = 0.7
    shift_length_bounds: tuple[int, int] = (45, 400)
    min_passage_tokens: int = 1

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
    # A rare word is not marked down but up, and so is a long text, for each doubling of its length.
    rare_word_bonus: float = 0.03
    length_bonus: float = 0.023
    # A multilingual encoder finds English texts and labels more alike than others.
    english_penalty: float = 0.0

    # After fitting: in a label's centroid, its own vector counts as so many examples.
    label_weight: float = 1.5
    # Toward whether any label fits, being closer to a centroid than to the label's vector counts so many times.
    centroid_relevance: float = 1.5
    # How far a text is marked down when it is nearer to an example of "no label" than to anything else.
    none_penalty: float = 2.0
    # So alike to such an example, apart from the subject of its best label, a text gets no label whatever it names.
    none_likeness: float = 0.58
    # The n-grams of a text's first characters, whose weight fades over so many characters to the floor
    ngram_lengths: tuple[int, int] = (2, 4)
    shortest_cjk_ngram: int = 1
    ngram_characters: int = 500
    ngram_fade: float = 60.0
    ngram_floor: float = 0.125

    @classmethod
    def from_saved(cls, numbers: Mapping[str, Any]) -> Self:
        """Build a recipe from JSON, which has lists for tuples."""
        fields: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in numbers.items()}
        return cls(**fields)

    def similarities(self, vectors: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
        """Return the `[vectors, others]` similarities of unit vectors."""
        return ((vectors * self.cosine_factor) @ others.T).add_(self.cosine_offset)

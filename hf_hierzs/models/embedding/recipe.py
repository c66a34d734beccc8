"""Every number that affects the default model's logits. A model is saved with its recipe, and so keeps its scores."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """Bonuses, penalties, margins and floors are in units of similarity."""

    # A similarity is `cosine_factor * cosine + cosine_offset`; see `probes`.
    cosine_factor: float = 1.0
    cosine_offset: float = 0.0

    # A label's vector
    path_weight: float = 2.5
    max_synonyms: int = 16

    # The logit is `(similarity + mention_bonus * mention - inner_penalty * is_inner - origin) / temperature`.
    mention_bonus: float = 0.18
    inner_penalty: float = 0.03
    origin: float = 0.25
    temperature: float = 0.05

    # Mentions: a pair of words against one word, and how fast a partial match fades.
    mention_pair_weight: float = 0.5
    mention_power: float = 3.0
    # Short names such as "Tools" turn up by chance, so names of fewer characters than this count for less.
    mention_full_length: int = 16

    # Passages: the gain that a cut needs in a text of 100 tokens, and how that falls with the length.
    subject_shift: float = 0.16
    shift_length_power: float = 0.7
    shift_length_bounds: Sequence[int] = (45, 400)
    min_passage_tokens: int = 4

    # Topics
    max_topics: int = 4
    topic_margin: float = 0.07
    topic_floor: float = 0.19
    filler_margin: float = 0.2
    # A text of more than so many windows, none of which reaches the floor, is read again sentence by sentence.
    long_text_windows: int = 2
    key_sentence_floor: float = 0.35

    # A text that resembles the `blanks` by more than the floor is marked down for every label.
    blank_floor: float = 0.25
    blank_penalty: float = 0.5
    blanks: Sequence[str] = (".", "?", "-", "ok", "hi", "test", "none", "thanks", "xyz", "123", "it", "sdfg hjkl")

    # In a fitted model's token counts, the first token weighs this much more, which fades over so many tokens.
    opening_emphasis: float = 8.0
    opening_tokens: float = 12.0

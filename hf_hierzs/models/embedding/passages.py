"""Cutting a text where its subject changes, or where the encoder's window ends, before anything is encoded."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from tokenizers import Encoding

from ...encoders.tokens import Tokens
from .recipe import Recipe

SENTENCE_START = re.compile(r"(?:[.!?]\s+|\n\s*|[。！？]\s*)(?=\S)")
# Tried only in a text of one sentence.
CLAUSE_START = re.compile(r";\s+(?=\S)|\s(?=(?:and|but|plus) (?:i|we|my|our|the|it|also|now)\b)", re.IGNORECASE)


@dataclass(frozen=True)
class Passage:
    """Part of a text. `weight` is what it counts for when it is pooled with the other parts."""

    ids: list[int]
    text: str
    weight: float = 1.0


class Splitter:
    """Judges cohesion by the encoder's input embeddings alone, so that finding a cut costs next to nothing."""

    def __init__(self, tokens: Tokens, embeddings: torch.Tensor) -> None:
        self.tokens = tokens
        self.embeddings = embeddings.detach().float().cpu()

    @cached_property
    def weights(self) -> np.ndarray:
        """What each token of the vocabulary says of a subject. Content words are long and have long vectors."""
        sizes = np.zeros(len(self.embeddings), dtype=np.float32)
        for piece, i in self.tokens.backend.get_vocab().items():
            if i < len(sizes):
                sizes[i] = len(piece.lstrip("#▁Ġ").encode())
        return (self.embeddings.norm(dim=1) ** 2).numpy() * np.clip(sizes - 2, 0, 3)

    def split(self, texts: Sequence[str], limit: int, window: int, recipe: Recipe) -> list[list[Passage]]:
        """Return each text's passages, none longer than `window` tokens."""
        passages = []
        for text, encoding in zip(texts, self.tokens.encodings(texts, limit), strict=True):
            ids, bounds = encoding.ids[:limit], _sentence_bounds(text, encoding, limit)
            middle = self._change_of_subject(ids, bounds, recipe)
            halves = [bounds] if middle is None else [bounds[: middle + 1], bounds[middle:]]
            spans = [span for half in halves for span in _windows(half, window)]
            passages.append([_passage(text, encoding, ids, *span) for span in spans])
        return passages

    def sentences(self, text: str, limit: int, window: int, recipe: Recipe) -> list[Passage]:
        """Return the text sentence by sentence, each distinct one once."""
        encoding = self.tokens.encodings([text], limit)[0]
        ids = encoding.ids[:limit]
        spans = [span for pair in pairwise(_sentence_bounds(text, encoding, limit)) for span in _windows(pair, window)]
        long_enough = [(start, end) for start, end, _ in spans if end - start >= recipe.min_passage_tokens]
        found = (_passage(text, encoding, ids, start, end, 1.0) for start, end in long_enough)
        return list({passage.text: passage for passage in found}.values())

    def _change_of_subject(self, ids: list[int], bounds: list[int], recipe: Recipe) -> int | None:
        """Return the index of the bound at which the two sides point furthest apart, if that is far enough."""
        shortest = recipe.min_passage_tokens
        allowed = [i for i, bound in enumerate(bounds) if shortest <= bound <= len(ids) - shortest]
        if not allowed:
            return None
        tokens = np.array(ids)
        sums = torch.nn.functional.embedding_bag(
            torch.from_numpy(tokens),
            self.embeddings,
            torch.tensor(bounds[:-1]),
            mode="sum",
            per_sample_weights=torch.from_numpy(self.weights[tokens]),
        ).numpy()
        running = sums.cumsum(axis=0)
        left, whole = running[np.array(allowed) - 1], running[-1]
        apart = np.linalg.norm(left, axis=1) + np.linalg.norm(whole - left, axis=1)
        gains = apart / (np.sqrt((whole**2).sum()) + 1e-9) - 1
        # The sides of a short text differ by chance, so it needs a larger gain.
        low, high = recipe.shift_length_bounds
        evidence = gains.max() * (min(max(len(ids), low), high) / 100) ** recipe.shift_length_power
        return allowed[int(gains.argmax())] if evidence > recipe.subject_shift else None


def _sentence_bounds(text: str, encoding: Encoding, limit: int) -> list[int]:
    """Return 0, the token at which each later sentence starts, and the number of tokens read."""
    count = min(len(encoding), limit)
    end = encoding.token_to_chars(count - 1)[1] if count else 0
    matches = list(SENTENCE_START.finditer(text, 0, end)) or CLAUSE_START.finditer(text, 0, end)
    starts = {encoding.char_to_token(match.end()) for match in matches}
    return [0, *sorted(start for start in starts if start and start < count), count]


def _windows(bounds: Sequence[int], window: int) -> list[tuple[int, int, float]]:
    """Fill windows with whole sentences where possible. The first counts in full, the others by their length."""
    spans: list[tuple[int, int, float]] = []
    start = bounds[0]
    while not spans or start < bounds[-1]:
        end = min(start + window, bounds[-1])
        if end < bounds[-1]:
            end = max((bound for bound in bounds if start + window // 2 < bound <= end), default=end)
        spans.append((start, end, (end - start) / window if spans else 1.0))
        start = end
    return spans


def _passage(text: str, encoding: Encoding, ids: list[int], start: int, end: int, weight: float) -> Passage:
    words = text[encoding.token_to_chars(start)[0] : encoding.token_to_chars(end - 1)[1]] if end > start else ""
    return Passage(ids[start:end], words, weight)

"""A linear model of a text's tokens that imitates a matcher's logits without running its encoder."""

from array import array
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional

from ..encoders.tokens import Tokens
from ..text.document import fields_in

# The student reads so much of each field, and a token that stands this far in counts half as much as the first.
MAX_CHARACTERS = 1000
HALF_COUNT_POSITION = 30
MAX_CACHED_WORDS = 2**16


def token_counts(texts: Sequence[str], tokens: Tokens, vocabulary_size: int) -> sparse.csr_array:
    """Return `[texts, vocabulary]` counts, in which a text's first tokens count most."""
    tokenize = _word_tokenizer(tokens)
    packed = [b"".join(map(tokenize, text[:MAX_CHARACTERS].lower().split())) for text in texts]
    ids = np.frombuffer(bytearray().join(packed), dtype=np.int32)
    bounds = np.cumsum([0, *map(len, packed)]) // ids.itemsize
    positions = np.arange(len(ids)) - np.repeat(bounds[:-1], np.diff(bounds))
    weights = 1 / (1 + positions.astype(np.float32) / HALF_COUNT_POSITION)
    counts = sparse.csr_array((weights, ids, bounds), shape=(len(texts), vocabulary_size))
    counts.sum_duplicates()
    return counts


@lru_cache(maxsize=2)
def _word_tokenizer(tokens: Tokens) -> Callable[[str], bytes]:
    """Tokenising whole texts would take longer than all the rest, and most words have been met before."""

    @lru_cache(maxsize=MAX_CACHED_WORDS)
    def tokenize(word: str) -> bytes:
        return array("i", tokens.backend.encode(f" {word}", add_special_tokens=False).ids).tobytes()

    return tokenize


class Student(nn.Module):
    """Maps the TF-IDF of the teacher's tokens, and the mean of their input embeddings, to logits at a low rank.

    Only common tokens have vectors of their own. Any other still counts through its embedding.
    `options` are the JSON values that it is saved with: its sizes, its `fields`, and what `distill` recorded.
    """

    rows: torch.Tensor
    """Each token's row in `token_vectors`, or 0 if it has none."""
    idf: torch.Tensor
    level_weights: torch.Tensor
    """From the signs that `forward` gives to the teacher's best logit."""
    sharpness: torch.Tensor
    """The factor on the gaps between logits that calibrates them."""
    sureness: torch.Tensor
    """The percentiles of how sure it was of held-out texts."""

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self.options = options
        vocabulary_size, embedding_size = options["embeddings"]
        rank = options["rank"]
        self.register_buffer("rows", torch.zeros(vocabulary_size, dtype=torch.int64))
        self.register_buffer("idf", torch.zeros(vocabulary_size))
        self.register_buffer("level_weights", torch.zeros(4))
        self.register_buffer("sharpness", torch.ones(()))
        self.register_buffer("sureness", torch.zeros(101))
        self.token_vectors = nn.Parameter(torch.zeros(options["common_tokens"] + 1, rank))
        self.projection = nn.Parameter(torch.zeros(embedding_size, rank))
        self.field_gains = nn.Parameter(torch.ones(len(options["fields"]) + 1))
        self.label_vectors = nn.Parameter(torch.zeros(rank, options["labels"]))
        self.label_bias = nn.Parameter(torch.zeros(options["labels"]))
        self.requires_grad_(False)

    def forward(
        self, texts: Sequence[str], tokens: Tokens, embeddings: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return raw `[texts, labels]` logits, and `[texts, 4]` signs of whether any label fits.

        `tokens` and `embeddings` are the teacher's.
        """
        fields = [fields_in(text) for text in texts]
        vectors, familiarity = self._read([value for own in fields for value in own.values()], tokens, embeddings)
        kinds = {name: kind for kind, name in enumerate(self.options["fields"], 1)}
        gains = self.field_gains[self.rows.new_tensor([kinds.get(name, 0) for own in fields for name in own])].float()
        owners = torch.repeat_interleave(self.rows.new_tensor([len(own) for own in fields]))
        hidden = vectors.new_zeros(len(texts), vectors.shape[1]).index_add(0, owners, gains[:, None] * vectors)
        familiarity = vectors.new_zeros(len(texts)).index_add(0, owners, gains * familiarity)
        logits = torch.addmm(self.label_bias.float(), hidden, self.label_vectors.float())
        signs = [logits.amax(dim=1), hidden.norm(dim=1), familiarity, torch.ones_like(familiarity)]
        return logits, torch.stack(signs, dim=1)

    def _read(self, texts: list[str], tokens: Tokens, embeddings: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return each text's vector, and the share of its TF-IDF that is in common tokens."""
        counts = token_counts(texts, tokens, len(self.rows))
        ids, bounds = self.rows.new_tensor(counts.indices), self.rows.new_tensor(counts.indptr)
        owners = torch.repeat_interleave(bounds.diff())
        weights = torch.from_numpy(counts.data).to(ids.device).sqrt() * self.idf[ids]
        weights /= weights.new_zeros(len(texts)).index_add(0, owners, weights.square()).sqrt()[owners]
        rows = self.rows[ids]
        common_weights = weights * (rows > 0)
        meanings = functional.normalize(_sums(embeddings.detach(), ids, weights, bounds))
        vectors = _sums(self.token_vectors, rows, common_weights, bounds) + meanings @ self.projection.float()
        return vectors, weights.new_zeros(len(texts)).index_add(0, owners, common_weights.square())

    @torch.no_grad()
    def logits(self, texts: Sequence[str], tokens: Tokens, embeddings: torch.Tensor) -> np.ndarray:
        """Return `[texts, labels]` logits as the teacher's link reads them: the best says whether any label fits."""
        logits, signs = self(texts, tokens, embeddings)
        level = signs @ self.level_weights.float()
        return logits.sub_(signs[:, :1]).mul_(self.sharpness).add_(level[:, None]).cpu().numpy()


def _sums(table: torch.Tensor, rows: torch.Tensor, weights: torch.Tensor, bounds: torch.Tensor) -> torch.Tensor:
    weights = weights.to(table.dtype)
    return functional.embedding_bag(rows, table, bounds[:-1], mode="sum", per_sample_weights=weights).float()

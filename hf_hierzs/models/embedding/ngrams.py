"""Hashed character n-grams. They catch brands, codes and words that the encoder does not know."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from ...store.privacy import FEWEST_TEXTS
from .fields import has_fields, split_fields
from .recipe import Recipe

# Fibonacci hashing: 2**64 divided by the golden ratio. Saved weights depend on it.
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
FIRST_CJK, LAST_CJK = 0x2E80, 0xD7AF
TEXTS_AT_ONCE = 2048


class Occurrences(NamedTuple):
    """One entry for each place at which an n-gram stands."""

    texts: np.ndarray
    hashes: np.ndarray
    weights: np.ndarray


def _occurrences(texts: Sequence[str], recipe: Recipe) -> Occurrences:
    """Find the n-grams of each text's opening, where a title or subject stands."""
    openings = [f" {' '.join(text[: recipe.ngram_characters].casefold().split())} " for text in texts]
    characters = np.frombuffer("".join(openings).encode("utf-32-le"), dtype=np.uint32).astype(np.uint64)
    lengths = np.array([len(opening) for opening in openings])
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), lengths)
    positions = np.arange(len(characters)) - (np.cumsum(lengths) - lengths)[rows]
    remaining = lengths[rows] - positions
    weights = np.exp(-positions / recipe.ngram_fade, dtype=np.float32) + np.float32(recipe.ngram_floor)

    # Column n has the hash of the n + 1 characters that start at each position.
    shortest, longest = recipe.ngram_lengths
    hashes = np.empty((len(characters), longest), dtype=np.uint64)
    state = np.zeros(len(characters), dtype=np.uint64)
    for offset in range(longest):
        hashes[:, offset] = state = (state + np.roll(characters, -offset)) * MULTIPLIER

    sizes = np.arange(1, longest + 1)
    is_cjk = (characters >= FIRST_CJK) & (characters <= LAST_CJK)
    is_long_enough = sizes >= np.where(is_cjk, recipe.shortest_cjk_ngram, shortest)[:, None]
    is_ngram = is_long_enough & (sizes <= remaining[:, None])
    repeats = is_ngram.sum(axis=1)
    return Occurrences(np.repeat(rows, repeats), hashes[is_ngram], np.repeat(weights, repeats))


def common_ngrams(texts: Sequence[str], recipe: Recipe) -> np.ndarray:
    """Return the hashes of the n-grams that at least `FEWEST_TEXTS` of these distinct texts have."""
    known, counts = np.zeros(0, dtype=np.uint64), np.zeros(0, dtype=np.int64)
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        fields = split_fields(texts[start : start + TEXTS_AT_ONCE], recipe)
        found = _occurrences(fields.values, recipe)
        hashes, columns = np.unique(found.hashes, return_inverse=True)
        by_text = sparse.csr_array(
            (found.weights, (fields.owners[found.texts], columns)), shape=(TEXTS_AT_ONCE, len(hashes))
        )
        known, places = np.unique(np.concatenate([known, hashes]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([counts, np.bincount(by_text.indices)]))
    return known[counts >= FEWEST_TEXTS]


def inverse_frequencies(document_counts: np.ndarray, num_documents: float) -> np.ndarray:
    return np.log((1 + num_documents) / (1 + document_counts)) + 1


def field_ngrams(values: Sequence[str], idf: np.ndarray, recipe: Recipe, common: np.ndarray | None) -> sparse.csr_array:
    """Return `[values, buckets]` TF-IDF of unit length, given the `idf` of each bucket.

    With `common`, all other n-grams are left out. They only count toward the length, as a new text's unknown ones do.
    """
    found, buckets = _occurrences(values, recipe), len(idf)
    columns = ((found.hashes >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32)).astype(np.int32)
    if common is not None:
        is_rare = ~np.isin(found.hashes, common)
        rare, numbers = np.unique(found.hashes[is_rare], return_inverse=True)
        columns[is_rare] = buckets + numbers
        idf = np.pad(idf, (0, len(rare)), constant_values=idf.max())
    features = sparse.csr_array((found.weights, (found.texts, columns)), shape=(len(values), len(idf)))
    features.data = np.sqrt(features.data) * idf[features.indices]
    rows = np.repeat(np.arange(len(values)), np.diff(features.indptr))
    features.data = (features.data / np.sqrt(np.bincount(rows, features.data**2))[rows]).astype(np.float32)
    return features if common is None else features[:, :buckets]


def text_ngrams(
    texts: Sequence[str], idf: np.ndarray, recipe: Recipe, common: np.ndarray | None = None
) -> sparse.csr_array:
    """Return `[texts, buckets]`: the weighted sum of `field_ngrams` over each text's fields."""
    if not has_fields(texts, recipe):
        return field_ngrams(texts, idf, recipe, common)
    fields = split_fields(texts, recipe)
    weights = fields.ngram_weights(recipe)
    weights /= np.sqrt(np.bincount(fields.owners, weights**2))[fields.owners]
    pooling = sparse.csr_array((weights.astype(np.float32), (fields.owners, np.arange(len(weights)))))
    return pooling @ field_ngrams(fields.values, idf, recipe, common)


def sparse_product(features: sparse.csr_array, weights: torch.Tensor) -> torch.Tensor:
    """Return `features @ weights` on the device of `weights`."""
    columns, starts, values = (
        torch.from_numpy(array).to(weights.device) for array in (features.indices, features.indptr, features.data)
    )
    return functional.embedding_bag(columns, weights, starts[:-1], mode="sum", per_sample_weights=values)

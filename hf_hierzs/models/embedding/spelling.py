"""A text's spelling, as hashed character n-grams. They catch brands, codes and words that the encoder does not know."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from .recipe import Recipe

# Fibonacci hashing: 2**64 divided by the golden ratio. Saved weights depend on it.
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def ngram_counts(texts: Sequence[str], buckets: int, recipe: Recipe) -> sparse.csr_array:
    """Return `[texts, buckets]` counts of the n-grams of each text's opening, where a title or subject stands."""
    openings = [f" {' '.join(text[: recipe.spelling_characters].casefold().split())} " for text in texts]
    characters = np.frombuffer("".join(openings).encode("utf-32-le"), dtype=np.uint32).astype(np.uint64)
    lengths = np.array([len(opening) for opening in openings])
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), lengths)
    positions = np.arange(len(characters)) - (np.cumsum(lengths) - lengths)[rows]
    remaining = lengths[rows] - positions
    weights = np.exp(-positions / recipe.spelling_fade, dtype=np.float32) + np.float32(recipe.spelling_floor)

    # Column n has the hash of the n + 1 characters that start at each position.
    shortest, longest = recipe.ngram_lengths
    hashes = np.empty((len(characters), longest), dtype=np.int32)
    state = np.zeros(len(characters), dtype=np.uint64)
    for offset in range(longest):
        state = (state + np.roll(characters, -offset)) * MULTIPLIER
        hashes[:, offset] = (state >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32)

    sizes = np.arange(1, longest + 1)
    is_ngram = (sizes >= shortest) & (sizes <= remaining[:, None])
    repeats = is_ngram.sum(axis=1)
    entries = (np.repeat(weights, repeats), (np.repeat(rows, repeats), hashes[is_ngram]))
    return sparse.csr_array(entries, shape=(len(texts), buckets))


def tf_idf(counts: sparse.csr_array, document_counts: np.ndarray, num_documents: float) -> sparse.csr_array:
    """Return unit rows. `document_counts` says how many of `num_documents` examples have each bucket."""
    idf = np.log((1 + num_documents) / (1 + document_counts)) + 1
    features = counts.copy()
    features.data = (np.sqrt(counts.data) * idf[counts.indices]).astype(np.float32)
    norms = np.sqrt(features.power(2).sum(axis=1))
    features.data /= np.repeat(norms, np.diff(features.indptr))
    return features


def sparse_product(features: sparse.csr_array, weights: torch.Tensor) -> torch.Tensor:
    """Return `features @ weights` on the device of `weights`."""
    columns, starts, values = (
        torch.from_numpy(array).to(weights.device) for array in (features.indices, features.indptr, features.data)
    )
    return functional.embedding_bag(columns, weights, starts[:-1], mode="sum", per_sample_weights=values)

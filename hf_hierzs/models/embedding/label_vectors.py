"""A label's vector: the weighted sum of those of its name with its description, its path and its synonyms."""

from collections.abc import Callable, Iterable

import torch
from torch.nn import functional

from ...taxonomy import Taxonomy
from ...taxonomy.words import is_catch_all, is_code
from ..label_texts import path_words, readable
from .recipe import Recipe


def label_vectors(
    taxonomy: Taxonomy,
    labels: Iterable[int],
    recipe: Recipe,
    template: str,
    encode: Callable[[list[str]], torch.Tensor],
) -> torch.Tensor:
    """Return a unit vector for each of `labels`. `encode` gets each distinct phrase once."""
    phrases: dict[str, int] = {}
    owners, members, weights = [], [], []
    for owner, label in enumerate(labels):
        for text, weight in weighted_phrases(taxonomy, label, recipe):
            owners.append(owner)
            members.append(phrases.setdefault(template.format(text), len(phrases)))
            weights.append(weight)
    return weighted_sums(encode(list(phrases))[members], weights, owners)


def weighted_sums(vectors: torch.Tensor, weights: list[float], owners: list[int]) -> torch.Tensor:
    """Return for each owner, numbered in rising order from 0, the direction of the weighted sum of its vectors."""
    weighted = vectors * vectors.new_tensor(weights)[:, None]
    sums = weighted.new_zeros(owners[-1] + 1, weighted.shape[1])
    return functional.normalize(sums.index_add(0, torch.tensor(owners, device=sums.device), weighted), dim=1)


def weighted_phrases(taxonomy: Taxonomy, index: int, recipe: Recipe) -> list[tuple[str, float]]:
    """Return the phrases of one label, each with its weight."""
    label = taxonomy.labels[index]
    path = path_words(taxonomy, index)
    synonyms = [readable(synonym) for synonym in label.synonyms[: recipe.max_synonyms]]
    meaning = label.description or next(iter(synonyms), "")
    if is_code(label.name) and meaning:
        phrases = [(meaning, 1.0), (" ".join([*path[:-1], meaning]), recipe.path_weight)]
    else:
        # "Other" says nothing about a text; the branch it stands in does.
        name = path[-2] if is_catch_all(label.name) and len(path) > 1 else path[-1]
        own = (f"{name}: {label.description}", recipe.path_weight) if label.description else (name, 1.0)
        phrases = [own, (" ".join(path), recipe.path_weight)]
    return phrases + [(synonym, recipe.path_weight / len(synonyms)) for synonym in synonyms]

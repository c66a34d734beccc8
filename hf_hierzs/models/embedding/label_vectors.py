"""A label's vector: the weighted sum of those of its name with its description, its path, synonyms and examples."""

from collections.abc import Callable, Iterable

import torch
from torch.nn import functional

from ...taxonomy import Taxonomy
from ...taxonomy.words import is_catch_all, is_code
from ...text.wording import lowercase_if_all_caps, path_words, readable, without_exceptions
from .recipe import Recipe

Encode = Callable[[list[str]], torch.Tensor]
"""Gives the unit vectors of phrases about labels."""


def label_vectors(
    taxonomy: Taxonomy,
    labels: Iterable[int],
    recipe: Recipe,
    template: str,
    encode: Encode,
) -> torch.Tensor:
    """Return a unit vector for each of `labels`. `encode` gets each distinct phrase once."""
    phrases: dict[str, int] = {}
    owners, members, weights = [], [], []
    for owner, label in enumerate(labels):
        about = [(template.format(text), weight) for text, weight in weighted_phrases(taxonomy, label, recipe)]
        examples = taxonomy.labels[label].examples
        # One example says less of a label than several do.
        for text, weight in [*about, *((example, recipe.example_weight / (len(examples) + 1)) for example in examples)]:
            owners.append(owner)
            members.append(phrases.setdefault(text, len(phrases)))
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
    if "exclusion" in recipe.weights:  # that feature reads what the names except
        path = [without_exceptions(words) for words in path]
    *above, name = map(lowercase_if_all_caps, path)
    synonyms = [lowercase_if_all_caps(readable(synonym)) for synonym in label.synonyms]
    meaning = label.description or next(iter(synonyms), "")
    if is_code(label.name) and meaning:
        # Alone, "Q17" would be noise. Beside its meaning it does little harm, and "5G" or "MP3" is not lost.
        explained = recipe.code_template.format(name=name, meaning=meaning)
        phrases = [(meaning, 1.0), (" ".join([*above, explained]), recipe.path_weight)]
    else:
        # "Other" says nothing about a text; the branch it stands in does.
        subject = above[-1] if is_catch_all(label.name) and above else name
        own = (f"{subject}: {label.description}", recipe.path_weight) if label.description else (subject, 1.0)
        phrases = [own, (" ".join([*above, name]), recipe.path_weight)]
    return phrases + [(synonym, recipe.path_weight / len(synonyms)) for synonym in synonyms]

"""What speaks for a label before any example does. To add a feature, list it in `FEATURES` and give it a weight."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from ...taxonomy import Taxonomy
from ...taxonomy.words import is_catch_all
from ...text.characters import character_weight, characters_of
from ...text.language import ENGLISH, language_of_labels
from ...text.mentions import mentions_of
from ...text.wording import exceptions, lowercase_if_all_caps, readable, without_exceptions
from .coding_index import CodingIndex, IndexPairs
from .fields import telling_parts
from .label_vectors import Encode
from .ngrams import sparse_product
from .recipe import Recipe
from .topics import Topics

Feature = Callable[[Topics], torch.Tensor]
"""Gives a number for each text and label: `[texts, labels]`, or `[labels]` if it is the same for every text."""


@dataclass(frozen=True)
class Labels:
    """What a feature is built from."""

    taxonomy: Taxonomy
    vectors: torch.Tensor
    index: IndexPairs
    encode: Encode
    recipe: Recipe


@dataclass(frozen=True)
class Evidence:
    """What the model knows of some texts without anything that `fit` learned."""

    topics: Topics
    labels: Labels
    features: dict[str, torch.Tensor]
    logits: torch.Tensor
    """`[texts, labels]`, zero-shot."""

    @property
    def vectors(self) -> torch.Tensor:
        return self.topics.vectors

    @property
    def recipe(self) -> Recipe:
        return self.labels.recipe

    def similarities(self, others: torch.Tensor) -> torch.Tensor:
        """Return the `[texts, others]` similarities to other unit vectors."""
        return self.recipe.similarities(self.vectors, others)


def similarity(labels: Labels) -> Feature:
    """The scaled cosine of the text's and the label's vector."""
    return lambda topics: labels.recipe.similarities(topics.vectors, labels.vectors)


def mention(labels: Labels) -> Feature:
    """How fully the text spells out a name or synonym."""
    recipe = labels.recipe
    mentions = mentions_of(labels.taxonomy, recipe.stemmed_mentions, recipe.exact_mentions)
    return lambda topics: torch.from_numpy(mentions(telling_parts(topics.texts, recipe))).to(topics.vectors.device)


def characters(labels: Labels) -> Feature | None:
    """How alike the text and a name or synonym are in their character n-grams, weighed by where that helps."""
    if language_of_labels(labels.taxonomy) == ENGLISH:  # the English encoder gains nothing by them
        return None
    cosines = characters_of(labels.taxonomy)

    def feature(topics: Topics) -> torch.Tensor:
        texts = telling_parts(topics.texts, labels.recipe)
        weights = [character_weight(text, len(own.ids)) for text, own in zip(texts, topics.passages, strict=True)]
        return topics.vectors.new_tensor(cosines(texts)) * topics.vectors.new_tensor(weights)[:, None]

    return feature


def exclusion(labels: Labels) -> Feature | None:
    """How far the text points toward what a label, or one above it, says that it does not cover."""
    taxonomy, recipe = labels.taxonomy, labels.recipe
    found = [
        (i, lowercase_if_all_caps(phrase))
        for i, label in enumerate(taxonomy.labels)
        for phrase in (*exceptions(readable(label.name)), *label.exclusions)
    ]
    if not found:
        return None
    owners, columns = torch.tensor([i for i, _ in found]).unique(return_inverse=True)
    inheritance = taxonomy.ancestry[:, owners.numpy()]
    names = [lowercase_if_all_caps(without_exceptions(readable(taxonomy.names[i]))) for i in owners.tolist()]
    subjects, excluded = labels.encode(names)[columns], labels.encode([phrase for _, phrase in found])
    # An exclusion is usually on its label's subject, so only the direction in which the two differ counts.
    shared = (excluded * subjects).sum(dim=1, keepdim=True) * subjects
    directions = functional.normalize(excluded - shared, dim=1, eps=0.01)

    def feature(topics: Topics) -> torch.Tensor:
        excess = recipe.cosine_factor**0.5 * directions @ topics.vectors.T - recipe.exclusion_floor
        index = columns.to(excess.device)[:, None].expand_as(excess)
        by_owner = excess.new_zeros(len(owners), excess.shape[1]).scatter_reduce(0, index, excess, "amax")
        return sparse_product(inheritance, by_owner).T

    return feature


def index(labels: Labels) -> Feature | None:
    """How much closer the text is to a label's phrases in a coding index than to the label's own wording."""
    pairs = [(phrase, label) for phrase, label in labels.index if label in labels.taxonomy]
    return CodingIndex(pairs, labels.taxonomy, labels.vectors, labels.encode, labels.recipe) if pairs else None


def inner(labels: Labels) -> Feature:
    """1 for the labels that mean "nothing more specific fits": those with children, and catch-alls."""
    is_inner = ~labels.taxonomy.is_leaf | np.array([is_catch_all(name) for name in labels.taxonomy.names])
    values = labels.vectors.new_tensor(is_inner)
    return lambda topics: values


FEATURES = {build.__name__: build for build in (similarity, mention, characters, exclusion, index, inner)}


def build_features(labels: Labels) -> dict[str, Feature]:
    """Return the features that have a weight in the recipe and apply to these labels."""
    built = {name: FEATURES[name](labels) for name in sorted(labels.recipe.weights)}
    return {name: feature for name, feature in built.items() if feature is not None}

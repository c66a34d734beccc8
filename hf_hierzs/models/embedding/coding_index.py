"""A coding index: phrases that an office has published with their labels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch.nn import functional

from ...taxonomy import Taxonomy
from ...taxonomy.words import loose
from ...text.characters import NgramIndex
from ...text.cleaning import cleaned
from ...text.wording import lowercase_if_all_caps
from .fields import telling_parts
from .label_vectors import Encode
from .recipe import Recipe
from .topics import Topics

IndexPairs = tuple[tuple[str, str], ...]
"""A phrase and the id of its label."""

# Of the mean of a label's phrases against its own vector, of its nearest phrase, and of shared n-grams in finding that
CENTROID_WEIGHT = 0.5
NEAREST_WEIGHT = 0.5
CHARACTER_WEIGHT = 0.3
# Indexes put the noun first, as in "Engineer, software", and texts do not.
INVERTED = re.compile(r"^([^,:]+), ([^,:]+)")
TEXTS_AT_ONCE = 128


class CodingIndex:
    """The feature `index`. It uses only a label's nearest phrase and their mean, so their number counts for nothing."""

    def __init__(
        self, pairs: Sequence[tuple[str, str]], taxonomy: Taxonomy, labels: torch.Tensor, encode: Encode, recipe: Recipe
    ) -> None:
        distinct = sorted({(lowercase_if_all_caps(phrase), taxonomy.index[label]) for phrase, label in pairs})
        phrases = [INVERTED.sub(r"\2 \1", phrase) for phrase, _ in distinct]
        self.owners = torch.tensor([label for _, label in distinct], device=labels.device)
        self.vectors = encode(phrases)
        self.ngrams = NgramIndex(phrases)
        self.labels, self.recipe = labels, recipe
        means = functional.normalize(torch.zeros_like(labels).index_add(0, self.owners, self.vectors))
        self.has_phrases = means.any(dim=1)
        self.shifts = functional.normalize(labels + CENTROID_WEIGHT * means) - labels

    def __call__(self, topics: Topics) -> torch.Tensor:
        texts = telling_parts(topics.texts, self.recipe)
        starts = range(0, len(texts), TEXTS_AT_ONCE)
        return torch.cat(
            [self._score(topics.vectors[i : i + TEXTS_AT_ONCE], texts[i : i + TEXTS_AT_ONCE]) for i in starts]
        )

    def _score(self, vectors: torch.Tensor, texts: Sequence[str]) -> torch.Tensor:
        to_labels = self.recipe.similarities(vectors, self.labels)
        to_phrases = self.recipe.similarities(vectors, self.vectors)
        to_phrases += CHARACTER_WEIGHT * vectors.new_tensor(self.ngrams.cosines(texts).toarray())
        nearest = to_labels.scatter_reduce(1, self.owners.expand_as(to_phrases), to_phrases, "amax")
        gains = NEAREST_WEIGHT * (nearest - to_labels) + self.recipe.cosine_factor * vectors @ self.shifts.T
        # Some phrase is nearer than the name by chance, which must not count against labels that have none.
        by_chance = gains.sum(dim=1, keepdim=True) / (self.has_phrases.sum() + 1)
        return gains - by_chance * self.has_phrases


@lru_cache(maxsize=4)
def labels_by_phrase(pairs: IndexPairs, taxonomy: Taxonomy) -> dict[str, tuple[str, list[int]]]:
    """Return each phrase with its labels, under the `loose` form that it has as a text, cleaned or not."""
    labels: dict[str, list[int]] = defaultdict(list)
    phrases = {}
    for phrase, label in pairs:
        for key in {loose(phrase), loose(cleaned(phrase))} if label in taxonomy else ():
            phrases[key] = phrase
            labels[key].append(taxonomy.index[label])
    return {key: (phrase, sorted(set(labels[key]))) for key, phrase in phrases.items()}

"""How fully a text spells out a label's name. Embeddings blur exact words, and a name in the text is evidence."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy import sparse

from ...taxonomy import Taxonomy
from ...taxonomy.words import is_catch_all
from ..label_texts import readable
from .recipe import Recipe

WORD = re.compile(r"\w\w+")
FILLERS = frozenset(("and", "of", "the", "for", "or", "in"))


@lru_cache(maxsize=65536)
def _singular(word: str) -> str:
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-1] if word.endswith("s") and len(word) > 3 else word


def _terms(text: str) -> set[str | tuple[str, str]]:
    words = [_singular(word) for word in WORD.findall(text.lower()) if word not in FILLERS]
    return {*words, *pairwise(words)}


class Mentions:
    """An index of the words, and pairs of words, in a taxonomy's names and synonyms."""

    def __init__(self, taxonomy: Taxonomy, pair_weight: float, power: float, full_length: int) -> None:
        phrases = [
            (i, readable(phrase))
            for i, label in enumerate(taxonomy.labels)
            for phrase in (label.name, *label.synonyms)
            if not is_catch_all(phrase)
        ]
        self.columns: dict[str | tuple[str, str], int] = {}
        rows, columns, shares = [], [], []
        for p, (_, phrase) in enumerate(phrases):
            weights = {term: 1 if isinstance(term, str) else pair_weight for term in sorted(_terms(phrase), key=str)}
            total = sum(weights.values())
            for term, weight in weights.items():
                rows.append(self.columns.setdefault(term, len(self.columns)))
                columns.append(p)
                shares.append(weight / total)
        self.shares = sparse.csr_array((shares, (rows, columns)), shape=(len(self.columns), len(phrases)))
        self.owners = np.array([i for i, _ in phrases], dtype=int)
        self.worth = np.array([min(len(phrase) / full_length, 1) for _, phrase in phrases])
        self.size = len(taxonomy)
        self.power = power

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Return `[texts, labels]` from 0 to 1: a power of the share of the best name or synonym that is found."""
        found = [sorted(self.columns[term] for term in self.columns.keys() & _terms(text)) for text in texts]
        starts = np.cumsum([0, *map(len, found)])
        columns = np.array([column for row in found for column in row], dtype=int)
        present = sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(len(texts), len(self.columns)))
        shares = (present @ self.shares).tocoo()
        mentions = np.zeros((len(texts), self.size), dtype=np.float32)
        values = (shares.data**self.power * self.worth[shares.col]).astype(np.float32)
        np.maximum.at(mentions, (shares.row, self.owners[shares.col]), values)
        return mentions


_cached_mentions = lru_cache(maxsize=4)(Mentions)


def mentions_of(taxonomy: Taxonomy, recipe: Recipe) -> Mentions:
    return _cached_mentions(taxonomy, recipe.mention_pair_weight, recipe.mention_power, recipe.mention_full_length)

"""How fully a text spells out a label's name. Embeddings blur exact words, and a name in the text is evidence."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy import sparse

from ...taxonomy import Taxonomy
from ...taxonomy.words import is_catch_all
from ..label_texts import path_words, readable
from .recipe import Recipe
from .wording import without_exceptions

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

    def __init__(self, taxonomy: Taxonomy, recipe: Recipe) -> None:
        pair_weight = recipe.mention_pair_weight
        phrases = [
            (i, without_exceptions(readable(phrase)) if recipe.mends_wording else readable(phrase))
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
        self.worth = np.array([min(len(phrase) / recipe.mention_full_length, 1) for _, phrase in phrases])
        self.size = len(taxonomy)
        self.recipe = recipe
        self.by_path = _paths(taxonomy) if recipe.exact_mention else {}
        self.longest_path = max(map(len, self.by_path), default=0)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Return `[texts, labels]` from 0 to 1: a power of the share of the best name or synonym that is found."""
        found = [sorted(self.columns[term] for term in self.columns.keys() & _terms(text)) for text in texts]
        starts = np.cumsum([0, *map(len, found)])
        columns = np.array([column for row in found for column in row], dtype=int)
        present = sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(len(texts), len(self.columns)))
        shares = (present @ self.shares).tocoo()
        mentions = np.zeros((len(texts), self.size), dtype=np.float32)
        values = (shares.data**self.recipe.mention_power * self.worth[shares.col]).astype(np.float32)
        np.maximum.at(mentions, (shares.row, self.owners[shares.col]), values)
        for row, text in zip(mentions, texts, strict=True):
            if len(text) <= 2 * self.longest_path and (labels := self.by_path.get(_words(text))):
                row[labels] = self.recipe.exact_mention
        return mentions


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+[+#]*", text.lower()))


def _paths(taxonomy: Taxonomy) -> dict[str, list[int]]:
    """Return the labels by the words of their names, alone and after any number of their nearest ancestors'."""
    labels = defaultdict(list)
    for label, name in enumerate(taxonomy.names):
        path = [_words(words) for words in path_words(taxonomy, label)]
        for start in range(len(path) - is_catch_all(name)):
            labels[" ".join(path[start:])].append(label)
    labels.pop("", None)
    return dict(labels)


@lru_cache(maxsize=4)
def mentions_of(taxonomy: Taxonomy, recipe: Recipe) -> Mentions:
    return Mentions(taxonomy, recipe)

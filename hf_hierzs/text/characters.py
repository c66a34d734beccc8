"""How alike a text and a label's name are in their character n-grams, which see through inflection and compounds."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse

from ..taxonomy import Taxonomy
from .mentions import wordings
from .words import UNSPACED, folded, words

NGRAM_LENGTH = 4
CHARACTERS_READ = 500
# An encoder knows the words that are one token each, and there characters only mislead. It knows little of those
# that it must break up, such as products' names and compounds. The weights are in units of similarity.
TOKENS_A_WORD = (1.2, 1.7)
WEIGHTS = (0.2, 1.5)


class NgramIndex:
    """The TF-IDF vectors of some phrases."""

    def __init__(self, phrases: Sequence[str]) -> None:
        counts = [_ngrams(phrase) for phrase in phrases]
        uses = Counter(ngram for own in counts for ngram in own)
        self.columns = {ngram: i for i, ngram in enumerate(uses)}
        self.idf = np.log((1 + len(phrases)) / (1 + np.array(list(uses.values()), dtype=np.float32))) + 1
        self.phrases = self._vectors(counts).T.tocsr()

    def cosines(self, texts: Sequence[str]) -> sparse.csr_array:
        """Return `[texts, phrases]`."""
        return self._vectors([_ngrams(text) for text in texts]) @ self.phrases

    def _vectors(self, counts: Sequence[Counter[str]]) -> sparse.csr_array:
        known = [[ngram for ngram in own if ngram in self.columns] for own in counts]
        columns = np.array([self.columns[ngram] for own in known for ngram in own], dtype=int)
        repeats = np.array([own[ngram] for own, ngrams in zip(counts, known, strict=True) for ngram in ngrams])
        values = (1 + np.log(repeats, dtype=np.float32)) * self.idf[columns]
        starts = np.cumsum([0, *map(len, known)])
        vectors = sparse.csr_array((values, columns, starts), shape=(len(counts), len(self.columns)))
        vectors.data /= np.repeat(np.sqrt(vectors.power(2).sum(axis=1)), np.diff(starts))
        return vectors


@lru_cache(maxsize=4)
def characters_of(taxonomy: Taxonomy) -> Callable[[Sequence[str]], np.ndarray]:
    """Return a function that gives some texts' `[texts, labels]` cosines with the nearest name or synonym."""
    phrases = wordings(taxonomy)
    owners = np.array([label for label, _ in phrases], dtype=int)
    index = NgramIndex([phrase for _, phrase in phrases])

    def nearest(texts: Sequence[str]) -> np.ndarray:
        cosines = index.cosines(texts).tocoo()
        found = np.zeros((len(texts), len(taxonomy)), dtype=np.float32)
        np.maximum.at(found, (cosines.row, owners[cosines.col]), cosines.data)
        return found

    return nearest


def character_weight(text: str, num_tokens: int) -> float:
    """Return what characters are worth for a text that the encoder reads as so many tokens."""
    return float(np.interp(num_tokens / max(len(words(text)), 1), TOKENS_A_WORD, WEIGHTS))


def _ngrams(text: str) -> Counter[str]:
    """A word's start is marked, and its end is not, since many unrelated words share an ending."""
    ngrams = []
    previous = ""
    for word in words(folded(text[:CHARACTERS_READ])):
        if not word.isascii() and UNSPACED.match(word):
            ngrams += [word, previous + word] if previous else [word]
            previous = word
        else:
            marked, previous = f" {word}", ""
            ngrams += [marked[i : i + NGRAM_LENGTH] for i in range(max(len(marked) - NGRAM_LENGTH, 0) + 1)]
    return Counter(ngrams)

"""How fully a text spells out a label's name. Embeddings blur exact words, and a name in the text is evidence."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby, pairwise

import numpy as np
from scipy import sparse

from ..taxonomy import Taxonomy
from ..taxonomy.words import is_catch_all
from .language import ENGLISH, NAMES_READ_TOGETHER, language_of_labels, likeliest_language
from .wording import path_words, readable, without_exceptions
from .words import UNSPACED, folded, stem, words

FILLERS = frozenset(("and", "of", "the", "for", "or", "in"))
# A pair of words against one word, and how fast a partial match fades.
PAIR_WEIGHT = 0.5
POWER = 3.0
# Short names such as "Tools" turn up by chance, so names of fewer letters than this count for less.
FULL_LENGTH = 16
LETTERS_IN_A_CHINESE_CHARACTER = 3
# A text that is nothing but a label's name or path counts as so many mentions.
EXACT_MENTION = 2.0
# These tell "C", "C++" and "C#" apart.
SIGNS = re.compile(r"(?<=[\w+#])[+#]")

Term = str | tuple[str, str]


def wordings(taxonomy: Taxonomy) -> list[tuple[int, str]]:
    """Return each name and synonym that says what its label is about, with the label's index."""
    return [
        (i, without_exceptions(readable(phrase)))
        for i, label in enumerate(taxonomy.labels)
        for phrase in (label.name, *label.synonyms)
        if not is_catch_all(phrase)
    ]


class Mentions:
    """An index of the stems, and pairs of stems, in a taxonomy's names and synonyms."""

    def __init__(self, taxonomy: Taxonomy, stems: bool, exact: bool) -> None:
        languages = {language_of_labels(taxonomy) if stems else ENGLISH}
        if stems and len(taxonomy) < NAMES_READ_TOGETHER:
            # So few names may not prove their language, so the likeliest one's stems are tried as well.
            languages.add(likeliest_language(" ".join(taxonomy.names)))
        self.indexes = [_Stems(wordings(taxonomy), language) for language in sorted(languages)]
        self.size = len(taxonomy)
        self.by_path = _paths(taxonomy) if exact else {}
        self.longest_path = max(map(len, self.by_path), default=0)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Return `[texts, labels]`: a power of the share of the best name or synonym that is found."""
        mentions = np.zeros((len(texts), self.size), dtype=np.float32)
        for index in self.indexes:
            shares = index.shares_found(texts)
            values = (shares.data**POWER * index.worth[shares.col]).astype(np.float32)
            np.maximum.at(mentions, (shares.row, index.owners[shares.col]), values)
        for row, text in zip(mentions, texts, strict=True):
            if len(text) <= 2 * self.longest_path and (labels := self.by_path.get(_bare(text))):
                row[labels] = EXACT_MENTION
        return mentions


@lru_cache(maxsize=4)
def mentions_of(taxonomy: Taxonomy, stems: bool = True, exact: bool = True) -> Mentions:
    """Without `stems`, only English plurals are matched. With `exact`, a text that is just a name counts more."""
    return Mentions(taxonomy, stems, exact)


class _Stems:
    """The terms of some phrases, each with its share of its phrase."""

    def __init__(self, phrases: Sequence[tuple[int, str]], language: str) -> None:
        self.language = language
        self.columns: dict[Term, int] = {}
        rows, columns, shares = [], [], []
        for p, (_, phrase) in enumerate(phrases):
            terms = sorted(_terms(phrase, language), key=str)
            weights = [1 if isinstance(term, str) else PAIR_WEIGHT for term in terms]
            rows += [self.columns.setdefault(term, len(self.columns)) for term in terms]
            columns += [p] * len(terms)
            shares += [weight / sum(weights) for weight in weights]
        self.shares = sparse.csr_array((shares, (rows, columns)), shape=(len(self.columns), len(phrases)))
        self.owners = np.array([i for i, _ in phrases], dtype=int)
        self.worth = np.array([min(_length(phrase) / FULL_LENGTH, 1) for _, phrase in phrases])

    def shares_found(self, texts: Sequence[str]) -> sparse.coo_array:
        """Return `[texts, phrases]`."""
        known = self.columns.keys()
        found = [sorted(self.columns[term] for term in known & _terms(text, self.language)) for text in texts]
        starts = np.cumsum([0, *map(len, found)])
        columns = np.array([column for row in found for column in row], dtype=int)
        present = sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(len(texts), len(self.columns)))
        return (present @ self.shares).tocoo()


def _terms(text: str, language: str) -> set[Term]:
    found = _parts(text)
    if not text.isascii() and UNSPACED.search(text):
        found = _with_characters_paired(found)
    found = [word for word in found if len(word) > 1 and word not in FILLERS]
    stems = list(map(_singular, found)) if language == ENGLISH else [stem(word, language) for word in found]
    return {*stems, *pairwise(stems)}


def _parts(text: str) -> list[str]:
    """A name is found in "women's" and in "l'adresse" too."""
    return words(folded(text).replace("'", " ").replace("’", " "))


def _with_characters_paired(found: list[str]) -> list[str]:
    """Where no space shows the words, any two neighbouring characters may be one."""
    paired: list[str] = []
    for is_unspaced, run in groupby(found, lambda word: UNSPACED.match(word) is not None):
        parts = list(run)
        paired += map("".join, pairwise(parts)) if is_unspaced else parts
    return paired


@lru_cache(maxsize=65536)
def _singular(word: str) -> str:
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-1] if word.endswith("s") and len(word) > 3 else word


def _length(phrase: str) -> int:
    return len(phrase) + (LETTERS_IN_A_CHINESE_CHARACTER - 1) * len(UNSPACED.findall(phrase))


def _bare(text: str) -> str:
    return " ".join([*_parts(text), *SIGNS.findall(text)])


def _paths(taxonomy: Taxonomy) -> dict[str, list[int]]:
    """Return the labels by the words of their names, alone and after any number of their nearest ancestors'."""
    labels = defaultdict(list)
    for label, name in enumerate(taxonomy.names):
        path = path_words(taxonomy, label)
        for start in range(len(path) - is_catch_all(name)):
            labels[_bare(" ".join(path[start:]))].append(label)
    labels.pop("", None)
    return dict(labels)

"""Mending words that an encoder misreads: capitals, slips of the keyboard, and "except" in a label's name."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache

from ...taxonomy import Taxonomy
from ..encoders.tokens import Tokens
from ..label_texts import readable

_EXCEPT = r"(?:except(?: for)?|excluding|excl\.?|other than|not including)\s+"
EXCEPTION = re.compile(rf"\s*\({_EXCEPT}([^()]+)\)|,?\s+{_EXCEPT}([^();]+)", re.IGNORECASE)
LIST_SEPARATOR = re.compile(r",\s*(?:(?:and|or)\s+)?|\s+(?:and|or)\s+", re.IGNORECASE)
# A shorter word is too often one slip away from another word.
LONG_WORD = re.compile(r"[^\W\d_]{7,}")
LONGEST_ACRONYM = 5


def without_exceptions(name: str) -> str:
    """Return "Animal Slaughtering" for "Animal (except Poultry) Slaughtering"."""
    return EXCEPTION.sub("", name).strip() or name


def exceptions(name: str) -> list[str]:
    """Return what a name says that it does not cover."""
    clauses = (in_brackets or trailing for in_brackets, trailing in EXCEPTION.findall(name))
    return [item.strip() for clause in clauses for item in LIST_SEPARATOR.split(clause) if item.strip()]


def unshouted(text: str) -> str:
    """Put a text that is all in capitals in lower case, since a cased tokenizer would break it into letters."""
    return text.lower() if len(text) > LONGEST_ACRONYM and text.isupper() else text


class Typos:
    """Mends a word that the tokenizer does not know, and that is one slip away from a word in the labels' names."""

    def __init__(self, taxonomy: Taxonomy, vocabulary: Collection[str]) -> None:
        names = (readable(name) for label in taxonomy.labels for name in (label.name, *label.synonyms))
        words = {word for name in names for word in LONG_WORD.findall(name.lower())}
        # Sorted, so that the order of the labels does not decide between two words.
        self.intended = {
            slip: word
            for word in sorted(words)
            for slip in _slips(word)
            if slip not in words and slip not in vocabulary
        }

    def mended(self, text: str) -> str:
        if self.intended.keys().isdisjoint(LONG_WORD.findall(text.lower())):
            return text
        return LONG_WORD.sub(lambda word: self.intended.get(word[0].lower(), word[0]), text)


@lru_cache(maxsize=4)
def typos_of(taxonomy: Taxonomy, tokens: Tokens) -> Typos:
    return Typos(taxonomy, _vocabulary(tokens))


@lru_cache(maxsize=2)
def _vocabulary(tokens: Tokens) -> frozenset[str]:
    return frozenset(piece.lstrip("▁Ġ").lower() for piece in tokens.backend.get_vocab())


def _slips(word: str) -> Iterator[str]:
    """Yield the word with a letter left out, doubled or swapped. Its ends stay, where a change makes another word."""
    for i in range(1, len(word) - 2):
        yield word[:i] + word[i + 1 :]
        yield word[:i] + word[i] + word[i:]
        yield word[:i] + word[i + 1] + word[i] + word[i + 2 :]

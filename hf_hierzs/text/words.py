"""Words in any script, and their stems."""

import re
import threading
import unicodedata
from functools import lru_cache

import regex
import Stemmer

# Scripts that put no space between words. Each of their characters, with its marks, is taken as a word.
_SCRIPTS = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_CHARACTER = rf"[{_SCRIPTS}&&[\p{{L}}\p{{N}}]]\p{{M}}*"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_SCRIPTS}]"
UNSPACED = regex.compile(_CHARACTER, regex.VERSION1)
WORD = regex.compile(rf"{_CHARACTER}|{_LETTER}[{_LETTER}\p{{M}}\u200c\u200d]*(?:['’]\p{{Latin}}+)?", regex.VERSION1)
ASCII_WORD = re.compile(r"[A-Za-z0-9]+(?:'[A-Za-z]+)?")
_stemming = threading.Lock()


def words(text: str) -> list[str]:
    """Return the runs of letters, digits and combining marks, as they are written. "Can't" is one word.

    >>> words("वापसी, 退款 e-mail")
    ['वापसी', '退', '款', 'e', 'mail']
    """
    return ASCII_WORD.findall(text) if text.isascii() else WORD.findall(text)


def word_spans(text: str) -> list[tuple[int, int]]:
    """Return the start and the end of each of `words(text)`."""
    return [word.span() for word in WORD.finditer(text)]


def folded(text: str) -> str:
    """Return one spelling for all cases, widths and ways to compose an accent."""
    return unicodedata.normalize("NFKC", text).lower()


@lru_cache(maxsize=65536)
def stem(word: str, language: str) -> str:
    """Return the Snowball stem of a `folded` word, or the word itself in a language that Snowball lacks."""
    stemmer = _stemmer(language)
    if stemmer is None:
        return word
    with _stemming:  # a stemmer has state
        return stemmer.stemWord(word)


@lru_cache
def _stemmer(language: str) -> Stemmer.Stemmer | None:
    try:
        return Stemmer.Stemmer(language)
    except KeyError:
        return None

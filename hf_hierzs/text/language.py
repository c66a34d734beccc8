"""Which language a text is in, by py3langid. A short text says little, so the languages expected win when in doubt."""

import math
import re
import statistics
from collections.abc import Container, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from ..taxonomy import Taxonomy
from ..taxonomy.words import is_code
from .wording import readable

ENGLISH = "en"
# py3langid also knows dialects and small languages in Latin letters, which would claim many a brand and short title.
# Their texts count as the nearest of these.
LANGUAGES = """af am ar az be bg bn ca cs cy da de el en es et eu fa fi fr ga gu ha he hi hr hu hy id is it ja ka kk km
kn ko lo lt lv mk ml mn mr ms mt my ne nl no or pa pl pt ro ru si sk sl sq sr sv sw ta te th tl tr uk ur uz vi yo zh
zu""".split()
# The log-odds by which another language must beat the expected ones.
MARGIN = 6.0
# "Joiner" and "auto electrician" reach that by chance, so what may be an English title needs more.
TITLE_MARGIN = 12.0
TITLE_WORDS = 3
# English lists of dishes, brands or diseases look foreign, so labels need more.
LABELS_MARGIN = 25.0
NAMES_READ_TOGETHER = 8
CHARACTERS_READ = 200
SAMPLE_SIZE = 1000
# Two signs of English that settle most texts at a tenth of the cost: words that other languages hardly have, and
# letters in words that an English encoder knows.
ENGLISH_WORDS = frozenset(
    "the and you your with this that what how when where why which from does would should please they about".split()
)
WORDS_FOR_EACH_ENGLISH_WORD = 10
MIN_KNOWN_SHARE = 0.85
LETTERS = regex.compile(r"[\p{L}\p{M}]+")
ASCII_LETTERS = re.compile(r"[a-z]+")
LATIN = regex.compile(r"\p{Latin}")


class Guess(NamedTuple):
    language: str
    """An ISO 639-1 code."""
    lead: float = 0.0
    """The log-odds against the expected languages, if it is none of them."""


def guess(text: str, expected: Sequence[str] = (ENGLISH,), english_words: Container[str] = ()) -> Guess:
    """Return the likeliest language of `text`, and how far it leads the likeliest of `expected`."""
    opening = text[:CHARACTERS_READ].lower()
    found = ASCII_LETTERS.findall(opening) if opening.isascii() else LETTERS.findall(opening)
    if not found:
        return Guess(ENGLISH)
    letters = " ".join(found)
    if ENGLISH in expected and _is_plainly_english(found, english_words):
        return Guess(ENGLISH)
    scores = dict(_identifier().rank(letters))
    best = next(iter(scores))
    likeliest = max(expected, key=scores.__getitem__)
    if likeliest == ENGLISH != best and not LATIN.search(letters):
        return Guess(best, math.inf)
    lead = scores[best] - scores[likeliest]
    margin = TITLE_MARGIN if _may_be_an_english_title(found, english_words) else MARGIN
    return Guess(best, lead) if lead > margin else Guess(likeliest)


def sample(texts: Sequence[str]) -> Sequence[str]:
    """Return enough of `texts`, evenly spread, to tell their languages."""
    return texts[:: len(texts) // SAMPLE_SIZE + 1]


@lru_cache(maxsize=8)
def language_of_labels(taxonomy: Taxonomy) -> str:
    """Return the language that most of the labels' names are in."""
    names = sample(sorted({readable(name) for name in taxonomy.names if not is_code(name)}))
    num_groups = max(len(names) // NAMES_READ_TOGETHER, 1)
    guesses = [guess(" ".join(names[start::num_groups])) for start in range(num_groups)]
    return statistics.mode(language if lead > LABELS_MARGIN else ENGLISH for language, lead in guesses)


def likeliest_language(text: str) -> str:
    """Return the best guess at the language of `text`, however unsure."""
    return _identifier().classify(text[:CHARACTERS_READ].lower())[0]


def _is_plainly_english(words: list[str], english_words: Container[str]) -> bool:
    if WORDS_FOR_EACH_ENGLISH_WORD * len(ENGLISH_WORDS.intersection(words)) >= len(words):
        return all(map(str.isascii, words))
    known = [word for word in words if word in english_words and word.isascii()]
    return len("".join(known)) >= MIN_KNOWN_SHARE * len("".join(words))


def _may_be_an_english_title(words: list[str], english_words: Container[str]) -> bool:
    if len(words) > TITLE_WORDS or not all(map(str.isascii, words)):
        return False
    return len(words) == 1 or not english_words or any(len(word) > 3 and word in english_words for word in words)


@lru_cache(maxsize=1)
def _identifier() -> LanguageIdentifier:
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages(LANGUAGES)
    return identifier

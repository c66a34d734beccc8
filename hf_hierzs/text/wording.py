"""Putting labels into words, and correcting what an encoder misreads: capitals, spaced letters and typos."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from functools import lru_cache

from ..taxonomy import Taxonomy
from ..taxonomy.words import is_catch_all

# Both halves must look like words, so that "iPhone", "McDonald" and "mRNA" stay whole.
CAMEL_HUMP = re.compile(r"(?<=[A-Za-z][a-z]{2})(?=[A-Z][a-z]{2})")
_EXCEPT = r"(?:except(?: for)?|excluding|excl\.?|other than|not including)\s+"
EXCEPTION = re.compile(rf"\s*\({_EXCEPT}([^()]+)\)|,?\s+{_EXCEPT}([^();]+)", re.IGNORECASE)
LIST_SEPARATOR = re.compile(r",\s*(?:(?:and|or)\s+)?|\s+(?:and|or)\s+", re.IGNORECASE)
# A shorter word is too often one slip away from another word.
LONG_WORD = re.compile(r"[^\W\d_]{7,}")
LONGEST_ACRONYM = 5
# Five letters, each alone, are more than a list of sizes or initials usually has.
SPACED_WORD = re.compile(r" [^\W\d_] [^\W\d_] [^\W\d_] [^\W\d_] [^\W\d_](?!\w)")
SPACED_RUN = re.compile(r"(?<!\S)\S(?: \S(?!\w))+")


def readable(name: str) -> str:
    """Spell `Face_skincare` and `SoccerPlayer` as words."""
    return " ".join(CAMEL_HUMP.sub(" ", name).replace("_", " ").split()) or name


def path_words(taxonomy: Taxonomy, label: int) -> list[str]:
    """Return the readable names from the top level down to `label`."""
    return [readable(taxonomy.names[i]) for i in taxonomy.chain(label)]


@lru_cache(maxsize=4)
def label_phrases(taxonomy: Taxonomy) -> list[str]:
    """Return one phrase a label: its name, followed by its ancestors where the name alone is not enough.

    A flat list of labels stays as typed, as it does in Transformers' own pipeline.
    """
    if taxonomy.depth == 1 and len(set(taxonomy.names)) == len(taxonomy):
        return list(taxonomy.names)
    uses = Counter(name.casefold() for name in taxonomy.names)
    texts = []
    for i, name in enumerate(taxonomy.names):
        unclear = (uses[name.casefold()] > 1 or is_catch_all(name)) and not taxonomy.is_top[i]
        above = f" ({', '.join(path_words(taxonomy, i)[-2::-1])})" if unclear else ""
        texts.append(readable(name) + above)
    return texts


def without_exceptions(name: str) -> str:
    """Return "Animal Slaughtering" for "Animal (except Poultry) Slaughtering"."""
    return EXCEPTION.sub("", name).strip() or name


def exceptions(name: str) -> list[str]:
    """Return what a name says that it does not cover."""
    clauses = (in_brackets or trailing for in_brackets, trailing in EXCEPTION.findall(name))
    return [item.strip() for clause in clauses for item in LIST_SEPARATOR.split(clause) if item.strip()]


def lowercase_if_all_caps(text: str) -> str:
    """Put a text that is all in capitals in lower case, since a cased tokenizer would break it into letters."""
    return text.lower() if len(text) > LONGEST_ACRONYM and text.isupper() else text


def join_spaced_letters(text: str) -> str:
    """Return "Invoice  for  March" for "I n v o i c e  f o r  M a r c h", as OCR and PDF extraction give it."""
    if not SPACED_WORD.search(" " + text.replace("\n", " ")):
        return text
    return SPACED_RUN.sub(lambda run: readable(run[0].replace(" ", "")), text)


class TypoCorrector:
    """Corrects a word that the tokenizer does not know, and that is one slip away from a word in the labels' names."""

    def __init__(self, taxonomy: Taxonomy, vocabulary: Container[str]) -> None:
        names = (readable(name) for label in taxonomy.labels for name in (label.name, *label.synonyms))
        words = {word for name in names for word in LONG_WORD.findall(name.lower())}
        # Sorted, so that the order of the labels does not decide between two words.
        self.intended = {slip: word for word in sorted(words) for slip in _slips(word) if slip not in words}
        self.vocabulary = vocabulary

    def corrected(self, text: str) -> str:
        if self.intended.keys().isdisjoint(LONG_WORD.findall(text.lower())):
            return text
        return LONG_WORD.sub(self._intended_word, text)

    def _intended_word(self, match: re.Match[str]) -> str:
        word = match[0].lower()
        return self.intended[word] if word in self.intended and word not in self.vocabulary else match[0]


def _slips(word: str) -> Iterator[str]:
    """Yield the word with a letter left out, doubled or swapped. Its ends stay, where a change makes another word."""
    for i in range(1, len(word) - 2):
        yield word[:i] + word[i + 1 :]
        yield word[:i] + word[i] + word[i:]
        yield word[:i] + word[i + 1] + word[i] + word[i + 2 :]

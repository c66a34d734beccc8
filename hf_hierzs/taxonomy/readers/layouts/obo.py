"""OBO ontologies: `[Term]` stanzas linked by `is_a`."""

import re

from ...words import tidy
from ..entries import Entry, check_count
from ..table import LabelTable

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_INEXACT = ("BROAD", "RELATED")
_TRAILER = re.compile(r"\s(?:!(?:\s.*)?|\{[^{}]*=[^{}]*\}(?:\s+!.*)?)$")


def read_obo(table: LabelTable) -> list[Entry]:
    """Read the terms. Other stanzas, and relations other than `is_a`, are not part of the hierarchy."""
    text = table.content
    check_count(text.count("[Term]"))
    entries: list[Entry] = []
    term = None
    for line, content in enumerate(text.split("\n"), start=1):
        content = content.strip()
        if content.startswith("["):
            term = Entry("", "", line=line, row=len(entries)) if content.casefold() == "[term]" else None
            entries += [term] if term else []
        elif term:
            tag, _, value = content.partition(":")
            _set(term, tag.strip(), value.strip())
    for term in entries:
        term.name = term.name or term.id
    return entries


def _set(term: Entry, tag: str, value: str) -> None:
    if tag in ("def", "synonym", "exact_synonym", "narrow_synonym"):
        text = _unescaped(quoted[1] if (quoted := _QUOTED.match(value)) else value)
        if tag == "def":
            term.description = text
        # A broad or related synonym also names things that are not this term.
        elif not (quoted and _first_word(value[quoted.end() :].strip()) in _INEXACT):
            term.lists["synonyms"] = tuple(dict.fromkeys([*term.lists.get("synonyms", ()), text]))
    elif tag == "name":
        term.name = _unescaped(_TRAILER.sub("", value))
    elif tag == "id":
        term.id = _first_word(value)
    elif tag == "is_a":
        term.parents.append(_first_word(value))
    elif tag == "is_obsolete":
        term.retired = _first_word(value).casefold() == "true"


def _first_word(value: str) -> str:
    return re.split(r"[\s!{]", value, maxsplit=1)[0]


def _unescaped(text: str) -> str:
    return tidy(re.sub(r"\\(.)", lambda escape: " " if escape[1] in "ntW" else escape[1], text))

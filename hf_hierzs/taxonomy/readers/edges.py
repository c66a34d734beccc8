"""Labels written as links: a parent, then its children. A name with two parents is one label."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from ..words import loose, usual_spelling
from .entries import Entry, check_count
from .paths import warn_respelled


def from_edges(rows: Iterable[tuple[int, Sequence[str]]]) -> list[Entry]:
    """Read rows of a parent and its children, with their line. A name that is nobody's child is a top label."""
    links = [(line, names) for line, cells in rows if (names := [cell for cell in cells if cell])]
    usual = _usual_parents([names for _, names in links])
    labels: dict[str, Entry] = {}
    for line, (parent, *children) in links:
        parent = usual.get(parent, parent)
        if parent not in labels:
            labels[parent] = Entry(parent, parent, line=line)
        for child in children:
            entry = labels.setdefault(child, Entry(child, child))
            entry.parents.append(parent)
            entry.line = line
        check_count(len(labels))
    return list(labels.values())


def _usual_parents(links: list[list[str]]) -> dict[str, str]:
    """Map parents typed in another case to their usual spelling. Children that differ in case stay apart."""
    children = {child for names in links for child in names[1:]}
    as_child, as_parent = defaultdict(list), defaultdict[str, Counter[str]](Counter)
    for child in children:
        as_child[loose(child)].append(child)
    for parent, count in Counter(names[0] for names in links if names[0] not in children).items():
        as_parent[loose(parent)][parent] = count
    below = {(names[0], child) for names in links for child in names[1:]}
    usual = {}
    for key, spellings in as_parent.items():
        twins = as_child.get(key, [])
        meant = twins[0] if len(twins) == 1 else usual_spelling(spellings)
        for name in spellings:
            # "Biochemistry" above "biochemistry" is two labels.
            if name != meant and (name, meant) not in below:
                usual[name] = meant
    warn_respelled(list(usual))
    return usual

"""Labels written as links from parents to children. A name with two parents is one label."""

from collections import Counter, defaultdict
from dataclasses import replace

from ...words import loose, usual_spelling
from ..columns import Detection
from ..entries import Entry
from ..paths import warn_respelled


def read_edges(detection: Detection) -> list[Entry]:
    """Link each row's parents to its children. A name that is nobody's child is a top label."""
    table = detection.table
    rows = table.entries()
    parent_columns, child_columns = table.with_role("parent"), table.with_role("child")
    links = []
    for i, entry in enumerate(rows):
        parents = [column.cells[i] for column in parent_columns if column.cells[i]]
        children = [entry.name] if entry.name else [name for column in child_columns for name in column.listed(i)]
        links += [(entry, parent, child) for parent in parents for child in children]
        if not (parents and children):
            links += [(entry, name, "") for name in parents + children]
    usual = _usual_parents([(parent, child) for _, parent, child in links])
    above = {child: [usual.get(parent, parent)] for _, parent, child in reversed(links)}
    entries = []
    seen: set[str] = set()
    for entry, parent, child in links:
        parent = usual.get(parent, parent)
        if not child:
            entries.append(replace(entry, id=parent, name=parent, parents=above.get(parent, [])))
            continue
        if parent not in seen:  # labels keep the order of their first mention
            entries.append(Entry(parent, parent, above.get(parent, []), entry.line))
        entries.append(replace(entry, id=child, name=child, parents=[parent]))
        seen.update((parent, child))
    return entries


def _usual_parents(links: list[tuple[str, str]]) -> dict[str, str]:
    """Map parents typed in another case to their usual spelling. Children that differ in case stay apart."""
    children = {child for _, child in links if child}
    as_child, as_parent = defaultdict(list), defaultdict[str, Counter[str]](Counter)
    for child in children:
        as_child[loose(child)].append(child)
    for parent, count in Counter(parent for parent, _ in links if parent not in children).items():
        as_parent[loose(parent)][parent] = count
    linked = set(links)
    usual: dict[str, str] = {}
    for key, spellings in as_parent.items():
        twins = as_child.get(key, [])
        meant = twins[0] if len(twins) == 1 else usual_spelling(spellings)
        # "Biochemistry" above "biochemistry" is two labels.
        usual |= {name: meant for name in spellings if name != meant and (name, meant) not in linked}
    warn_respelled(list(usual))
    return usual

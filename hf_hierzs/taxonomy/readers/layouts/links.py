"""The layouts in which a row names its parents or its children."""

from collections import Counter, defaultdict
from dataclasses import replace

from ...messages import refusal, some, warn
from ...words import loose, usual_spelling
from ..entries import Entry, Finder, means_no_parent
from ..paths import warn_respelled
from ..table import Column, LabelTable
from .rows import level_paths, read_flat


def read_parents(table: LabelTable) -> list[Entry]:
    """Read rows that have a column of parents or of children. Level columns beside it are checked against it."""
    entries = read_flat(table)
    paths = [steps for steps, _ in level_paths(table)]
    for entry, path in zip(entries, paths, strict=True):
        # Some publishers fill the name column with the whole path.
        is_whole_path = path and entry.name.rstrip(" |").endswith((f" | {path[-1]}", f" > {path[-1]}"))
        if is_whole_path or (path and not table.with_role("name")):
            entry.name = path[-1]
            entry.id = entry.id if table.with_role("id") else entry.name
    if children := table.with_role("children"):
        return _link_children(entries, children[0], declared=bool(table.with_role("id") and table.with_role("name")))
    (link,) = table.with_role("parent")
    known = {entry.id for entry in entries}
    for row, (entry, cell) in enumerate(zip(entries, link.cells, strict=True)):
        entry.parents = list(_listed(link, row, known)) if cell else []
    if any(paths):
        _compare_with_levels(entries, paths, trusted=bool(link.values))
    _free_own_parents(entries, table.texts("depth"))
    # In "parent id, parent name, child id, child name" the top labels appear only as parents.
    named = zip(link.cells, table.texts("parent name"), table.lines, strict=True)
    tops = [Entry(top, name, line=line) for top, name, line in named if top and name and top not in known]
    return tops + [entry for entry in entries if entry.id or entry.name or entry.parents]


def _listed(link: Column, row: int, known: set[str], marks: str = "") -> tuple[str, ...]:
    """Return the labels in a cell, which is tried whole before it is split."""
    is_text = isinstance(link.typed[row], str)
    return (link.cells[row],) if is_text and link.cells[row] in known else link.items(row, marks)


def _free_own_parents(entries: list[Entry], depths: list[str]) -> None:
    """Put on top the labels that are their own parent, which is how some databases mark them."""
    own = [(entry, depth) for entry, depth in zip(entries, depths, strict=True) if entry.parents == [entry.id]]
    top = min(depths, default="")
    doubtful = [entry for entry, depth in own if not depth or depth != top]
    if doubtful and not all(entry.parents for entry in entries):
        ids = some([entry.id for entry in doubtful])
        warn(f"Read as top labels, since each is its own parent: {ids}. Correct those that are not.", doubtful[0].line)
    for entry, _ in own:
        entry.parents = []


def _link_children(entries: list[Entry], link: Column, declared: bool) -> list[Entry]:
    """With `declared`, children are ids that must have rows; else they are names."""
    known = {entry.id: entry for entry in entries}
    ids = set(known)
    for row, entry in enumerate(entries[:]):
        for child in _listed(link, row, ids, "|;,"):
            if child not in known:
                if declared:
                    raise refusal(f"The child {child!r} of {entry.id!r} is not in the taxonomy. Add it.", entry.line)
                known[child] = Entry(child, child, line=entry.line)
                entries.append(known[child])
            known[child].parents.append(entry.id)
    for entry in entries:
        entry.parents = list(known[entry.id].parents)
    return entries


def _compare_with_levels(entries: list[Entry], paths: list[tuple[str, ...]], trusted: bool) -> None:
    """Keep the parent column where it can be used, else take the level columns, and say so for either."""
    by_id = {entry.id: entry for entry in entries}
    by_path = {tuple(map(loose, path)): entry.id for entry, path in zip(entries, paths, strict=True)}
    finder = Finder(entries)
    overruled, repaired = [], []
    for entry, path in zip(entries, paths, strict=True):
        if not path:
            continue
        above = tuple(map(loose, path[:-1]))
        cells = [cell for cell in entry.parents if cell in by_id or not means_no_parent(cell)]
        stated = [parent for cell in cells for parent in ([cell] if cell in by_id else finder.find(cell))]
        if not trusted or entry.id in stated or len(stated) < len(cells):
            if not above or above in by_path:
                entry.parents = [by_path[above]] if above else []
                repaired.append(entry)
            continue
        entry.parents = stated
        names = [loose(by_id[parent].name) for parent in stated]
        if (above[-1] not in names and by_path.get(above) not in stated) if above else stated:
            overruled.append(entry)
    if ids := some([entry.id for entry in overruled]):
        warn(f"The parent column and the level columns disagree for {ids}; the parent column wins.", overruled[0].line)
    if ids := some([entry.id for entry in repaired]):
        warn(f"The parent of {ids} is the label itself or is missing; the level columns decide.", repaired[0].line)


def read_edges(table: LabelTable) -> list[Entry]:
    """Link each row's parents to its children. A name is one label, and on top if it is nobody's child."""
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

"""Tables and records in which a row names its parents or its children."""

from collections.abc import Sequence

from ..messages import refusal, some, warn
from ..words import loose, whole_number
from .columns import ITEM, Column, Columns
from .edges import from_edges
from .entries import Entry, Finder, means_no_parent, split_cell
from .levels import Level, level_paths


def _overlap(references: Column, key: Column) -> float:
    """Return the share of `references` that are values of `key`, or 0 if the one column just copies the other."""
    pairs = [(cell, own) for cell, own in zip(references.cells, key.cells, strict=True) if cell]
    cells = [cell for cell, _ in pairs if cell in key.values or not means_no_parent(cell)]
    if not cells or sum(cell.rstrip(ITEM) == own for cell, own in pairs) > len(pairs) / 2:
        return 0
    firsts = (whole_number(cell.split(ITEM)[0]) for cell in cells)
    return sum(cell in key.values or cell.split("|")[0] in key.values for cell in firsts) / len(cells)


def find_parent_column(table: Columns) -> None:
    """Recognise a parent column under an unknown header: it refers to other rows, and some row has no parent."""
    keys = [column for column in table.having("id", "name", "") if column.is_key][:8]
    for column in table.having("", "rank", "id"):
        for key in keys:
            if key is column or _overlap(column, key) < 0.9:
                continue
            items = [item for cell in column.cells for item in cell.split(ITEM) if item]
            if any(ITEM in cell for cell in column.cells) and len(items) == len(set(items)):
                # Lists that name each label once are children, unless no list is long enough to tell.
                if len(items) > sum(map(bool, column.cells)):
                    column.recast("children")
                    key.recast(key.field.role or "id")
                    return
            elif all(cell in key.values for cell in column.cells):
                continue
            numbers = all(value.isdecimal() for value in column.values)
            if numbers and all(column.cells) and not any(map(means_no_parent, column.values)):
                continue
            column.recast("parent")
            key.recast(key.field.role or ("id" if len(table.all) > 2 else "name"))
            return


def read_parents(table: Columns, levels: Sequence[Level]) -> list[Entry]:
    """Read rows that have a parent column, a column of children, or both. `levels` are checked against them."""
    table.without([column for level in levels for column in level.columns])
    links = table.having("parent") or table.having("children")
    key, link = _choose_key(table, links)
    names = table.name_columns(key)
    if key is None and not names:
        raise refusal(f"Beside {link.header!r} there is no column of labels. Head that column 'name' or 'id'.")
    paths = [steps for steps, _ in level_paths(table, levels)] if levels else []
    entries = table.entries(key, names)
    for i, entry in enumerate(entries):
        # Some publishers fill the name column with the whole path.
        if paths and paths[i] and (not names or entry.name.endswith((f" | {paths[i][-1]}", f" > {paths[i][-1]}"))):
            entry.name = paths[i][-1]
        entry.id = entry.id if key else entry.name
    if link.field.role == "children":
        return _link_children(entries, link, declared=bool(key and names))
    for entry, cell in zip(entries, link.cells, strict=True):
        entry.parents = [parent for parent in cell.split(ITEM) if parent]
    if paths:
        _compare_with_levels(entries, paths, trusted=bool(link.values))
    elif depths := table.depths():
        _free_top_rows(entries, depths)
    is_edge_list = not any(ITEM in cell for cell in link.cells) and (all(link.cells) or bool(table.having("child")))
    if is_edge_list and not (key and names) and not any(map(means_no_parent, link.values)):
        return _add_unlisted_parents(entries)
    if names and names[0].field.role == "child" and key:
        return _add_named_parents(entries, link, links)
    return [entry for entry in entries if entry.id or entry.name or entry.parents]


def _free_top_rows(entries: list[Entry], depths: list[int]) -> None:
    """Some shops mark a top label by making it its own parent. That is no cycle where a column of depths agrees."""
    top = min(depths)
    for entry, depth in zip(entries, depths, strict=True):
        if depth == top and entry.parents == [entry.id]:
            entry.parents = []


def _choose_key(table: Columns, links: list[Column]) -> tuple[Column | None, Column]:
    """Return the column of ids, if any, and the link column that refers to it."""
    if not table.having("id", "name") and len(children := table.having("child")) > 1:
        next((column for column in children if "child" in column.field.stem), children[0]).recast("id")
    keys = table.having("id") or [c for c in table.having("") if c.is_key and any(_overlap(k, c) > 0.5 for k in links)]
    if not keys:
        return None, max(links, key=lambda column: max((_overlap(column, n) for n in table.having("name")), default=0))
    key, link = max(((key, link) for key in keys for link in links), key=lambda pair: _overlap(pair[1], pair[0]))
    if not key.field.role and key.has_codes:
        key.recast("id")
    return key, link


def _add_unlisted_parents(entries: list[Entry]) -> list[Entry]:
    """In a list of edges the top labels have no row of their own."""
    linked = from_edges((entry.line, [*entry.parents, child]) for entry in entries for child in entry.id.split(ITEM))
    details = {entry.id: entry for entry in reversed(entries)}
    for entry in linked:
        if row := details.get(entry.id):
            entry.description, entry.synonyms, entry.retired = row.description, row.synonyms, row.retired
    return linked


def _add_named_parents(entries: list[Entry], link: Column, links: list[Column]) -> list[Entry]:
    """In "parent id, parent name, child id, child name" the top labels appear only as parents."""
    known = {entry.id for entry in entries}
    names = next((column for column in links if column is not link), None)
    rows = zip(link.cells, names.cells, entries, strict=True) if names else ()
    return [Entry(top, name, line=entry.line) for top, name, entry in rows if top and top not in known] + entries


def _link_children(entries: list[Entry], link: Column, declared: bool) -> list[Entry]:
    """With `declared`, children are ids that must have rows; else they are names."""
    known = {entry.id: entry for entry in entries}
    for entry, cell in zip(entries[:], link.cells, strict=True):
        for child in filter(None, cell.split(ITEM) if ITEM in cell or cell in known else split_cell(cell)):
            if child not in known and declared:
                raise refusal(
                    f"The label {entry.id!r} has the child {child!r}, which is not in the taxonomy.", entry.line
                )
            if child not in known:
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
    if overruled:
        listed = some([entry.id for entry in overruled])
        warn(
            f"The parent column and the level columns disagree for {listed}; the parent column wins.", overruled[0].line
        )
    if repaired:
        listed = some([entry.id for entry in repaired])
        warn(f"The parent of {listed} is the label itself or is missing; the level columns decide.", repaired[0].line)

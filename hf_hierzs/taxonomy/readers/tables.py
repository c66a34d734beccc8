"""Choosing the layout of a table from its columns."""

from ..graph import SEPARATOR
from ..messages import refusal, some, two_ways, warn
from ..words import is_code, mostly
from .codes import code_parents, is_serial, link_codes
from .columns import Column, Columns
from .entries import Entry
from .levels import named_levels, numbered_levels, read_coded_levels, read_levels, stepped_levels
from .outline import nest
from .parents import find_parent_column, read_parents
from .paths import ARROW, PathRow, from_paths, other_separator, split_path, unify_spellings


def read_columns(table: Columns, layout: str | None) -> list[Entry]:
    """Read a table or flat records: by a parent column, else by levels, paths, codes or a column of depths."""
    if not table.lines:
        return []
    headers = some([column.header for column in table.all], 12)
    levels = numbered_levels(table)
    if layout in (None, "parents", "edges", "child-parent"):
        if not table.having("parent", "children") and not levels:
            find_parent_column(table)
        if table.having("parent", "children"):
            return read_parents(table, levels)
    if layout in (None, "levels") and levels:
        return read_levels(table, levels)
    if layout in (None, "paths") and (entries := _read_path_column(table)):
        return entries
    if layout in (None, "levels", "codes") and (entries := read_coded_levels(table)):
        return entries
    named = (stepped_levels(table) or named_levels(table)) if layout in (None, "levels") else []
    if len(named) < 2 and layout in (None, "codes", "outline") and (entries := _read_nested_rows(table, layout)):
        return entries
    if named:
        return read_levels(table, named)
    key = _key(table)
    names = table.name_columns(key)
    if layout not in (None, "flat") or not (key or names):
        raise refusal(
            f"The columns {headers} do not fit {f'the layout {layout!r}' if layout else 'any layout'}. "
            "Head them 'id', 'name' and 'parent', or 'Level 1', 'Level 2' and so on."
        )
    unread = [column.header for column in table.having("", "rank", "depth") if column not in (key, *names)]
    if unread and not layout:
        warn(f"Read as a flat list, without the columns {some(unread)}. If one names the parents, head it 'parent'.")
    entries = table.entries(key, names)
    for entry in entries:
        entry.id = entry.id if key else entry.name
    return entries


def _keys(table: Columns) -> list[Column]:
    """Return the columns that could hold ids: those headed so, then codes under any other header."""
    coded = [column for column in table.having("", "rank", "name") if column.has_codes and column.is_key]
    return table.having("id") + (coded if len(table.all) > 1 else [])


def _key(table: Columns) -> Column | None:
    return next((key for key in _keys(table) if key.field.role != "name"), None)


def _read_path_column(table: Columns) -> list[Entry]:
    for column in table.having("path") + table.having("name", "rank", "", "id"):
        cells = [cell for cell in column.cells if cell]
        headed = column.field.role == "path"
        separator = other_separator(cells) if headed or column.is_key else ""
        # A bare slash is common in names and ids, so there it takes a header such as "Category" as well.
        if not headed and column.field.role != "rank" and (column.field.role != "name" or len(separator) < 2):
            separator = ""
        arrows = sum(bool(ARROW.search(cell)) if headed else SEPARATOR in cell for cell in cells)
        if not separator and arrows < max(1, 0 if headed else len(cells) / 3):
            if headed and not table.having("name"):
                column.recast("name")
            continue
        key = next((key for key in _keys(table) if key is not column), None)
        entries = table.entries(key, table.having("name") if column.field.role != "name" else [])
        paths = [split_path(c, line, separator) if c else () for c, line in zip(column.cells, table.lines, strict=True)]
        pairs = list(zip(paths, entries, strict=True))
        named = bool(table.having("name")) and column.field.role != "name"
        # The path may spell out ids or slugs, or lead only as far as the parent.
        if named and not mostly(steps[-1:] == (entry.name,) for steps, entry in pairs):
            if len(set(paths)) < len(paths) or not all(paths):
                return from_paths([PathRow((*steps, entry.name), entry) for steps, entry in pairs])
            ids = {steps: entry.id or cell for (steps, entry), cell in zip(pairs, column.cells, strict=True)}
            for steps, entry in pairs:
                entry.id = ids[steps]
                entry.parents = [ids.get(steps[:-1], SEPARATOR.join(steps[:-1]))] if steps[1:] else []
            return entries
        for steps, entry in pairs:
            if not steps:
                raise refusal(f"The row of {entry.id or entry.description!r} has no path. Give it one.", entry.line)
        rows = [PathRow(steps, entry) for steps, entry in pairs]
        unify_spellings(rows)
        return from_paths(rows)
    return []


def _read_nested_rows(table: Columns, layout: str | None) -> list[Entry]:
    """Read rows that nest by their codes, or by their order and a column of depths."""
    depths = table.depths()
    for key in _keys(table) if layout != "outline" else []:
        parents = code_parents(key.cells)
        if not parents or (not layout and not _believable(table, key, parents, depths)):
            continue
        key.recast("id")
        return link_codes(table.entries(key, table.name_columns(key)), parents)
    if depths is None or layout == "codes":
        return []
    if depths == sorted(depths) and depths.count(depths[0]) > 1 and not layout:
        raise refusal("The rows are sorted by level, so their order does not show the parents. Add a 'parent' column.")
    first = _key(table)
    entries = table.entries(first, table.name_columns(first))
    return from_paths(nest(((depth,), entry) for depth, entry in zip(depths, entries, strict=True)))


def _believable(table: Columns, key: Column, parents: dict[str, str], depths: list[int] | None) -> bool:
    """Tell codes that nest by design from ids of which one happens to start with another."""
    codes = [code for code in key.cells if code]
    if depths:
        depth = dict(zip(key.cells, depths, strict=True))
        return all(depth[parents[c]] < depth[c] if c in parents else depth[c] == min(depths) for c in codes)
    if is_serial(codes):
        return False
    if all(code.isdecimal() for code in codes):
        in_tree_order = codes == sorted(codes) and codes != sorted(codes, key=int)
        longer = [code for code in codes if len(code) > min(map(len, codes))]
        if longer and not mostly((code in parents for code in longer), 0.7):
            return False
        if key.field.role == "id" and key.field.preference % 100 < 3 and not in_tree_order and codes[0][0] != "0":
            child = next(iter(parents))
            raise two_ways(
                {"codes": f"{child!r} is under {parents[child]!r}", "flat": "the ids are only numbers"},
                table.lines[key.cells.index(child)],
            )
        return True
    # Slugs such as "art" and "artists" nest by accident; "art.modern" and "A01" do not.
    marked = mostly(not child[len(parent) :][:1].isalnum() for child, parent in parents.items())
    return (marked and len(parents) >= len(codes) / 3) or mostly((is_code(c) or c.isupper() for c in codes), 0.7)

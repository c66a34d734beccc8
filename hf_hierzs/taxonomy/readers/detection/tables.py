"""Choosing the layout of a table from its columns."""

from ...graph import SEPARATOR
from ...messages import refusal, some, two_ways, warn
from ...words import is_code, mostly
from ..codes import code_parents, is_serial
from ..columns import IGNORED, Column, Columns, Detection
from ..entries import split_cell
from ..paths import ARROW, other_separator, steps_of
from .levels import (
    assign_beside_levels,
    assign_coded_levels,
    assign_levels,
    named_levels,
    numbered_levels,
    stepped_levels,
)
from .links import assign_links, find_link_column, overlap
from .markers import indent
from .roles import assign_label, check_kinds, depth_column, name_columns


def detect_table(table: Columns, layout: str | None) -> Detection:
    """Give each column its role, and warn of any left over that may be part of the hierarchy."""
    if not table.lines:
        return Detection("flat", table)
    check_kinds(table)
    found = _choose_layout(table, layout)
    if not layout:
        _warn_of_ignored(table, found)
        _warn_of_texts(table, found)
        _warn_of_groups_as_names(table, found)
    return Detection(found, table)


def _choose_layout(table: Columns, layout: str | None) -> str:
    """Try the strongest evidence first: parents, numbered levels, paths, named levels, codes, depths."""

    def may_be(*layouts: str) -> bool:
        return layout is None or layout in layouts

    if _assign_indented(table):
        return "outline"
    levels = numbered_levels(table)
    if may_be("parents", "edges", "child-parent"):
        if not table.of_kind("parent", "children") and not levels:
            find_link_column(table)
        if table.of_kind("parent", "children"):
            assign_levels(table, levels)
            return assign_links(table)
    if not (levels and may_be("levels")):
        if may_be("paths") and _assign_paths(table):
            return "paths"
        if may_be("levels", "codes") and assign_coded_levels(table):
            return "levels"
        _ignore_types(table)
        levels = (stepped_levels(table) or named_levels(table)) if may_be("levels") else []
        if len(levels) < 2 and may_be("codes") and _assign_codes(table, layout):
            return "codes"
        if len(levels) < 2 and may_be("outline") and _assign_depths(table, layout):
            return "outline"
    if levels:
        assign_levels(table, levels)
        assign_beside_levels(table)
        return "levels"
    key = _key(table)
    names = name_columns(table, key)
    if not may_be("flat") or not (key or names):
        raise refusal(
            f"The columns {some(list(map(str, table.free)), 12)} do not fit "
            f"{f'the layout {layout!r}' if layout else 'any layout'}. "
            "Head them 'id', 'name' and 'parent', or 'Level 1', 'Level 2' and so on."
        )
    assign_label(table, key, names)
    return "flat"


def _keys(table: Columns) -> list[Column]:
    """Return the columns that could hold ids: those headed so, then codes under any other header."""
    coded = [column for column in table.of_kind("", "rank", "name") if column.has_codes and column.is_key]
    coded.sort(key=lambda column: len(column.values), reverse=True)
    return table.of_kind("id") + (coded if len(table.free) > 1 else [])


def _key(table: Columns) -> Column | None:
    return next((key for key in _keys(table) if key.kind != "name"), None)


def _assign_indented(table: Columns) -> bool:
    """Recognise names that are indented inside their cells."""
    names = table.of_kind("name", "rank")
    if len(names) != 1 or table.of_kind("parent", "children", "depth"):
        return False
    margins = [indent(str(cell)) for cell in names[0].typed]
    if sum(margin > margins[0] + 1 for margin in margins) < max(2, len(margins) / 3):
        return False
    assign_label(table, next(iter(table.of_kind("id")), None), names)
    table.add("depth", list(map(str, margins)))
    return True


def _assign_paths(table: Columns) -> bool:
    for column in table.of_kind("path") + table.of_kind("name", "rank", "", "id"):
        _unbracket_paths(column)
        cells = [cell for cell in column.cells if cell]
        headed = column.kind == "path"
        separator = other_separator(cells) if headed or column.is_key else ""
        # A bare slash is common in names and ids, so there it takes a header such as "Category" as well.
        if not headed and column.kind != "rank" and (column.kind not in ("name", "") or len(separator) < 2):
            separator = ""
        arrows = sum(bool(ARROW.search(cell)) if headed else SEPARATOR in cell for cell in cells)
        if not separator and arrows < max(1, 0 if headed else len(cells) / 3):
            if headed and not table.of_kind("name"):
                column.kind = "name"
            continue
        key = next((key for key in _keys(table) if key is not column), None)
        column.role, column.separator = "path", separator
        assign_label(table, key, table.of_kind("name") if column.kind != "name" else [])
        # The path may spell out ids or slugs, or lead only as far as the parent.
        paths = steps_of(column, table.lines) if table.with_role("name") else []
        if paths and not mostly(steps[-1:] == (name,) for steps, name in zip(paths, table.texts("name"), strict=True)):
            column.role = "path of ids" if all(paths) and len(set(paths)) == len(paths) else "parent path"
        return True
    return False


def _unbracket_paths(column: Column) -> None:
    """Rewrite cells like `["A", "B"]` as paths, if the header says so or most are another row's list and one item."""
    if not all(cell.startswith("[") and cell.endswith("]") for cell in column.cells):
        return
    paths = [tuple(split_cell(cell)) for cell in column.cells]
    known = set(paths)
    if column.kind == "path" or (len(known) == len(paths) and mostly(path[:-1] in known for path in paths if path[1:])):
        column.kind, column.cells, column.typed = "path", list(map(SEPARATOR.join, paths)), paths


def _ignore_types(table: Columns) -> None:
    """Set aside a column that says of what type a row is, which shows by its following the depth of the row's code."""
    columns = [column for column in table.of_kind("", "rank", "name") if not column.is_key and all(column.cells)]
    for key in table.of_kind("id") if columns else ():
        parents = code_parents(key.cells)
        if not parents or is_serial(key.cells) or len(key.values - parents.keys()) < 2:
            continue
        depths = [_depth(code, parents) for code in key.cells]
        for column in columns:
            if len(set(zip(depths, column.cells, strict=True))) == len(set(depths)):
                column.role = IGNORED


def _depth(code: str, parents: dict[str, str]) -> int:
    depth = 1
    while code in parents and depth <= len(parents):
        code, depth = parents[code], depth + 1
    return depth


def _assign_codes(table: Columns, layout: str | None) -> bool:
    for key in _keys(table):
        parents = code_parents(key.cells)
        if parents and (layout or _nest_by_design(table, key, parents)):
            key.kind = "id"
            assign_label(table, key, name_columns(table, key))
            return True
    return False


def _nest_by_design(table: Columns, key: Column, parents: dict[str, str]) -> bool:
    """Tell codes that nest from ids of which one happens to start with another."""
    codes = [code for code in key.cells if code]
    if column := depth_column(table):
        depth = dict(zip(key.cells, map(int, column.cells), strict=True))
        top = min(depth.values())
        agree = all(depth[parents[c]] < depth[c] if c in parents else depth[c] == top for c in codes)
        return agree and all(key.cells)
    if is_serial(codes):
        return False
    if all(code.isdecimal() for code in codes):
        in_tree_order = codes == sorted(codes) and codes != sorted(codes, key=lambda code: (len(code), code))
        shortest = min(map(len, codes))
        longer = [code for code in codes if len(code) > shortest]
        if longer and not mostly((code in parents for code in longer), 0.7):
            return False
        if key.kind == "id" and key.header.is_plain_id and not in_tree_order and codes[0][0] != "0":
            child = next(iter(parents))
            readings = {"codes": f"{child!r} is under {parents[child]!r}", "flat": "the ids are only numbers"}
            raise two_ways(readings, table.lines[key.cells.index(child)])
        return True
    # Slugs such as "art" and "artists" nest by accident; "art.modern" and "A01" do not.
    marked = mostly(not child[len(parent) :][:1].isalnum() for child, parent in parents.items())
    return (marked and len(parents) >= len(codes) / 3) or mostly((is_code(c) or c.isupper() for c in codes), 0.7)


def _assign_depths(table: Columns, layout: str | None) -> bool:
    """Recognise rows that nest by their order and a column of depths."""
    if not (column := depth_column(table)):
        return False
    depths = list(map(int, column.cells))
    if depths == sorted(depths) and depths.count(depths[0]) > 1 and not layout:
        raise refusal("The rows are sorted by level, so their order does not show the parents. Add a 'parent' column.")
    key = _key(table)
    column.role = "depth"
    assign_label(table, key, name_columns(table, key))
    return True


def _warn_of_ignored(table: Columns, layout: str) -> None:
    """Point out ignored columns that look like parents or levels."""
    unread = [column for column in table.free if column.values]
    if layout == "flat":
        unknown = [column for column in unread if column.kind in ("", "rank", "depth", "parent")]
        others = [column for column in unread + table.with_role("status") if column not in unknown]
        if titles := list(map(str, unknown + [c for c in others if c.has_names and _splits_labels(table, c)])):
            warn(
                f"Read as a flat list, without the columns {some(titles)}. If one names the parents, head it 'parent'."
            )
    elif titles := [str(c) for c in unread if _may_be_parents(table, c, layout) or _may_be_level(table, c, layout)]:
        warn(
            f"Columns not read: {some(titles)}. If they are part of the hierarchy, head the levels 'Level 1', "
            "'Level 2' and so on, or a column of parents 'parent'."
        )


def _warn_of_texts(table: Columns, layout: str) -> None:
    """Point out a table of labelled texts, whose rows repeat their labels beside sentences that are not read."""
    rows = zip(*(column.cells for column in table.all if column.level or column.role in ("name", "leaf")), strict=True)
    if layout not in ("flat", "levels") or not 0 < len(set(rows)) < 0.9 * len(table.lines):
        return
    for column in table.all:
        if column.role in ("", IGNORED) and column.is_key and column.has_sentences:
            warn(
                f"The rows look like texts to classify, such as {column.sample[0][:80]!r}, with their labels. "
                "A taxonomy lists each category once; check that this is the right file."
            )
            return


def _warn_of_groups_as_names(table: Columns, layout: str) -> None:
    """Point out a "Section name" that repeats, beside a "Description" that may hold the labels' own names."""
    names = table.with_role("name")[:1] if layout in ("flat", "codes") else []
    descriptions = [column for column in table.with_role("description") if column.is_key]
    if names and names[0].repeats and descriptions:
        warn(
            f"The names were read from {str(names[0])!r}, and most of them repeat. "
            f"If {str(descriptions[0])!r} holds the names, head it 'name'."
        )


def _may_be_parents(table: Columns, column: Column, layout: str) -> bool:
    if layout in ("parents", "edges"):
        # Beside "Parent ID", "Parent name" says the same again. "Parent 2" refers to the same ids, and says more.
        link = (table.with_role("parent") + table.with_role("children"))[0]
        pairs = set(zip(link.cells, column.cells, strict=True))
        return column.kind == "parent" and len(pairs) > len(set(link.cells))
    labels = table.with_role("id") + table.with_role("name")[:1]
    # Flags and small counts match numeric ids by chance.
    is_telling = not column.kind and (column.has_names or len(column.values) > 2)
    return column.kind == "parent" or (is_telling and any(overlap(column, label) > 0.7 for label in labels))


def _may_be_level(table: Columns, column: Column, layout: str) -> bool:
    """Where parents, codes or paths give each label its place, no other column can be a missing level."""
    if layout not in ("levels", "outline") or not column.has_names or column.kind not in ("", "rank", "spare"):
        return False
    # Beside "Level 1" and "Level 2", an unknown column with values that repeat is most likely an attribute.
    is_attribute = not column.is_key and any(other.level and other.header.number for other in table.all)
    return (
        column.kind == "rank"
        or _splits_labels(table, column)
        or (not column.kind and layout == "levels" and not is_attribute)
    )


def _splits_labels(table: Columns, column: Column) -> bool:
    """Tell whether `column` differs between rows that are read as the same label."""
    placing = [other.cells for other in table.all if other.level or other.role in ("id", "name", "leaf")]
    return len(set(zip(*placing, column.cells, strict=True))) > len(set(zip(*placing, strict=True)))

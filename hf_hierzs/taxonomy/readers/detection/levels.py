"""Finding the columns that are levels. Each level is a group of columns, such as "Segment Code" and "Segment Title"."""

from collections import defaultdict
from collections.abc import Sequence

from ...words import loose, mostly
from ..codes import is_coded
from ..layouts.rows import level_paths
from ..table import IGNORED, Column, LabelTable
from .roles import assign_label, name_columns

Level = list[Column]
# On the left these group the labels; on the right they say who deals with each.
_HANDLERS = {"team", "queue"}


def numbered_levels(table: LabelTable) -> list[Level]:
    """Find columns like "Level 1", "Level 2", in any order and with any word."""
    kinds = ("", "depth", "rank", "id", "name", "description")
    numbered = [column for column in table.free if column.header.number is not None and column.kind in kinds]
    chosen = [column for column in numbered if column.header.is_numbered]
    if not chosen and len({column.header.stem for column in numbered}) == 1:
        chosen = [column for column in numbered if column.kind in ("", "name")]
    groups = defaultdict(list)
    for column in chosen:
        groups[column.header.number or 0].append(column)
    # "Category, Subcategory 1, Subcategory 2" numbers only some of its levels.
    if any(column.header.subs for column in chosen) or min(groups, default=0) == 2:
        first = [c for c in table.free if c.header.is_rank and c.header.number is None and c.kind != "parent"]
        for column in first + [column for column in table.of_kind("depth") if "top" in column.header.stem]:
            groups[column.header.subs - 2].append(column)
    if len(groups) < 2 and not any(column.kind == "depth" for column in chosen):
        return []
    levels = [groups[number] for number in sorted(groups)]
    # If the table starts with a row that has no first level, the top levels stand on the left under other headers.
    starts_higher = not any(column.cells[0] for level in levels for column in level)
    taken = [column for level in levels for column in level]
    left = [[c] for c in table.free if c.number < levels[0][0].number and c not in taken and c.has_names]
    return left + levels if starts_higher and not table.of_kind("parent") else levels


def _stepped_levels(table: LabelTable) -> list[Level]:
    """Find neighbouring columns of which each row fills exactly one, whatever their headers."""
    columns = [column for column in table.free if column.kind in ("", "rank") and not all(column.cells)]
    rows = zip(*(column.cells for column in columns), strict=True)
    if len(columns) < 2 or not columns[0].cells[0] or any(sum(map(bool, cells)) != 1 for cells in rows):
        return []
    return [[column] for column in columns]


def assign_coded_levels(table: LabelTable) -> bool:
    """Recognise "Section, Division, Group, Title", where a row is the label whose code stands furthest right."""
    columns = [column for column in table.free if column.kind in ("", "rank") and all(map(is_coded, column.values))]
    others = [column for column in table.free if column not in columns and not column.has_codes]
    if len(columns) < 2 or not any(all(column.cells) for column in others):
        return False
    rows = list(zip(*(column.cells for column in columns), strict=True))
    depths = [max((i for i, cell in enumerate(cells) if cell), default=-1) for cells in rows]
    codes = {cells[depth] for cells, depth in zip(rows, depths, strict=True)}
    # Every level has rows of its own, which is not so for a code beside a few cross-references.
    if set(depths) != set(range(len(columns))) or len(codes) < len(rows) or any(c.values - codes for c in columns):
        return False
    for number, column in enumerate(columns, start=1):
        table.assign("level id", [column], number)
    assign_label(table, None, name_columns(table, None) or others[:1])
    return True


def named_levels(table: LabelTable) -> list[Level]:
    """Find columns like "Department", "Category", "Subcategory", and those whose content puts them among these."""
    if stepped := _stepped_levels(table):
        return stepped
    groups: dict[object, Level] = defaultdict(list)
    for column in table.free:
        if column.has_lists:
            continue
        if column.header.is_rank and column.kind in ("rank", "id", "name", "description"):
            groups[column.header.stem].append(column)
        elif (column.kind == "spare" and column.has_names) or (not column.kind and not column.has_sentences):
            groups[column].append(column)
    ids = [column for column in table.free if column.has_codes or (column.kind == "id" and column.is_key)]
    candidates = [level for level in groups.values() if _names(level)[-1] not in ids]
    known = [level for level in candidates if level[0].kind not in ("", "spare")]
    if names := [column for column in table.of_kind("name") if not column.header.is_rank]:
        # Rows that repeat a code under other names are no labels of their own, unless it is the code of a level.
        for key in (key for key in table.of_kind("id") if key.header.plain and not key.is_key and not key.header.stem):
            if names[0].is_key and all(count_paths([[key], level]) > count_paths([level]) for level in known):
                return []
        # Beside a column of names, a level groups the rows; an unknown column could be any attribute.
        return _top_down(known)
    likely = [level for level in candidates if level[0].kind != "spare"]
    levels = likely[likely.index(known[0]) : likely.index(known[-1]) + 1] if known else likely[:1]
    # An unknown column is an attribute if it stands before a "Subcategory", or its values recur under many parents.
    last_sub = max((level[0].number for level in known if level[0].header.subs), default=0)
    nested = [level for level in levels if count_paths([levels[0], level]) <= 1.5 * count_paths([level])]
    levels = [level for level in levels if level in known or (level in nested and level[0].number > last_sub)]
    if len(levels) > 2 and _HANDLERS.intersection(levels[-1][0].header.stem):
        levels = levels[:-1]
    # A column is a level if rows would be the same label without it. Under a header such as "Position" or "Owner"
    # that must hold for many rows, and they must not be one row for each example.
    for level in sorted(candidates, key=lambda level: level not in likely):
        gain = count_paths([*levels, level]) / count_paths(levels) if levels else 0
        if gain > 1 and (level in likely or (gain > 1.25 and not table.of_kind("examples"))):
            levels.append(level)
    # The first row has no row above it to take its levels from.
    is_hierarchy = len(levels) > 1 and (known or any(level[0].cells[0] for level in levels))
    return _top_down([level for level in candidates if level in levels]) if is_hierarchy else []


def _names(level: Level) -> list[Column]:
    """Return the columns of a level that give its names. With none, its first column does."""
    names = [column for column in level if column.kind != "id" and not column.has_codes]
    return [column for column in names if column.kind != "description"] or names or level[:1]


def count_paths(levels: Sequence[Level]) -> int:
    return len(set(zip(*(map(loose, _names(level)[0].cells) for level in levels), strict=True)))


def _top_down(levels: list[Level]) -> list[Level]:
    headers = [level[0].header for level in levels]
    stems = {tuple(word for word in header.stem if word not in ("sub", "main")) for header in headers}
    if len(stems) == 1 and any(header.subs for header in headers):
        return sorted(levels, key=lambda level: level[0].header.subs)
    if len(levels) < 2:
        return levels
    first, last = levels[0], levels[-1]
    last_groups_first = all(_names(last)[0].cells) and count_paths([last]) < count_paths([first])
    last_groups_first &= count_paths([first]) == count_paths([first, last])
    is_reversed = ("sub", *headers[-1].stem) in (header.stem for header in headers) or last_groups_first
    return levels[::-1] if is_reversed else levels


def _assign_roles(table: LabelTable, levels: Sequence[Level]) -> None:
    for number, level in enumerate(levels, start=1):
        names = _names(level)
        table.assign("level", names, number)
        table.assign("level id", [c for c in level if c not in names and (c.kind == "id" or c.has_codes)], number)


def assign_levels_beside_parents(table: LabelTable, levels: Sequence[Level]) -> None:
    """Take the levels beside a column of parents as a second account of them, if they name the table's labels."""
    labels = {loose(cell) for column in table.of_kind("id", "name", "child") for cell in column.values}
    tops = _names(levels[0])[0].values if levels else set()
    if not table.of_kind("name", "child") or not labels.isdisjoint(map(loose, tops)):
        _assign_roles(table, levels)


def assign_levels(table: LabelTable, found: Sequence[Level]) -> None:
    """Give levels their roles, and decide what the ids and names beside them are: the row's own, or one more level."""
    _assign_roles(table, found)
    ends = [steps[-1] if steps else "" for steps, _ in level_paths(table)]
    levels = [column for column in table.all if column.role == "level"]
    keys = table.of_kind("id")
    # Levels may hold ids, with the names in a column of their own.
    own = next((key for key in keys if mostly(map(str.__eq__, key.cells, ends))), None)
    hold_ids = own or (all(column.has_codes for column in levels) and len(set(ends)) > 0.7 * len(ends))
    if hold_ids and (names := name_columns(table, own)):
        for column in table.all:
            column.role = {"level": "level id", "level id": IGNORED}.get(column.role, column.role)
        assign_label(table, None, names)
        return
    names = table.of_kind("name")
    repeats_last = any(mostly(loose(a) == loose(b) for a, b in zip(c.cells, ends, strict=True)) for c in names)
    assign_label(table, next((key for key in keys if key.is_key), None), names, "name" if repeats_last else "leaf")

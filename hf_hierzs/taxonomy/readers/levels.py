"""Tables with one column per level."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...files.cells import FILLERS
from ..messages import refusal, some, warn
from ..words import is_code, loose, mostly
from .codes import is_section
from .columns import ITEM, Column, Columns
from .entries import Entry
from .paths import PathRow, from_paths, unify_spellings

_BLANKS = {"", "-", "--", "–", "—"}
# On the left these group the labels; on the right they say who deals with each.
_HANDLERS = {"team", "queue"}


@dataclass
class Level:
    """The columns of one level, such as "Segment Code" and "Segment Title", as cells."""

    columns: list[Column]
    names: list[str]
    ids: list[str] | None


def _level(table: Columns, columns: list[Column]) -> Level:
    ids = [column for column in columns if column.field.role == "id" or column.has_codes]
    names = [column for column in columns if column not in ids]
    names = [column for column in names if column.field.role != "description"] or names
    if not names:
        return Level(columns, columns[0].cells, None)
    return Level([*ids, *names], table.translated(names), ids[0].cells if ids else None)


def numbered_levels(table: Columns) -> list[Level]:
    """Find columns like "Level 1", "Level 2", in any order and with any word."""
    numbered = [
        column
        for column in table.all
        if column.field.number is not None and column.field.role in ("", "depth", "rank", "id", "name", "description")
    ]
    chosen = [column for column in numbered if column.field.is_numbered]
    if not chosen and len({column.field.stem for column in numbered}) == 1:
        chosen = [column for column in numbered if column.field.role in ("", "name")]
    groups = defaultdict(list)
    for column in chosen:
        groups[column.field.number or 0].append(column)
    # "Category, Subcategory 1, Subcategory 2" numbers only some of its levels.
    if any(column.field.subs for column in chosen) or min(groups, default=0) == 2:
        first = [c for c in table.all if c.field.is_rank and c.field.number is None and c.field.role != "parent"]
        for column in first + [column for column in table.having("depth") if "top" in column.field.stem]:
            groups[column.field.subs - 2].append(column)
    if len(groups) < 2 and not any(column.field.role == "depth" for column in chosen):
        return []
    return [_level(table, groups[number]) for number in sorted(groups)]


def stepped_levels(table: Columns) -> list[Level]:
    """Find neighbouring columns of which each row fills exactly one, whatever their headers."""
    columns = [column for column in table.all if column.field.role in ("", "rank") and not all(column.cells)]
    rows = zip(*(column.cells for column in columns), strict=True)
    if len(columns) < 2 or not columns[0].cells[0] or any(sum(map(bool, cells)) != 1 for cells in rows):
        return []
    return [Level([column], column.cells, None) for column in columns]


def read_coded_levels(table: Columns) -> list[Entry]:
    """Read "Section, Division, Group, Title": a row is the label whose code stands furthest right. Else nothing."""
    columns = [
        column
        for column in table.all
        if column.field.role in ("", "rank") and all(is_code(value) or is_section(value) for value in column.values)
    ]
    others = [column for column in table.all if column not in columns and not column.has_codes]
    if len(columns) < 2 or not any(all(column.cells) for column in others):
        return []
    rows = list(zip(*(column.cells for column in columns), strict=True))
    depths = [max((i for i, cell in enumerate(cells) if cell), default=-1) for cells in rows]
    codes = [cells[depth] for cells, depth in zip(rows, depths, strict=True)]
    # Every level has rows of its own, which is not so for a code beside a few cross-references.
    if set(depths) != set(range(len(columns))) or len(set(codes)) < len(codes):
        return []
    if any(column.values.difference(codes) for column in columns):
        return []
    table.without(columns)
    entries = table.entries(None, table.name_columns(None) or others[:1])
    paths = level_paths(table, [Level([column], column.cells, None) for column in columns])
    return _link_by_steps(entries, [steps for steps, _ in paths])


def _link_by_steps(entries: list[Entry], paths: Sequence[tuple[str, ...]]) -> list[Entry]:
    for entry, steps in zip(entries, paths, strict=True):
        entry.id, entry.parents = steps[-1] if steps else "", list(steps[-2:-1])
    return entries


def named_levels(table: Columns) -> list[Level]:
    """Find columns like "Department", "Category", "Subcategory", and those whose content puts them among these."""
    groups: dict[object, list[Column]] = defaultdict(list)
    for column in table.all:
        if any(ITEM in cell for cell in column.cells):
            continue
        if column.field.is_rank and column.field.role in ("rank", "id", "name", "description"):
            groups[column.field.stem].append(column)
        elif not column.field.role and not column.has_codes and not column.has_sentences:
            groups[column].append(column)
    candidates = [_level(table, columns) for columns in groups.values()]
    candidates = [level for level in candidates if not level.columns[-1].has_codes]
    known = [i for i, level in enumerate(candidates) if level.columns[0].field.role]
    names = [column for column in table.having("name") if not column.field.is_rank]
    if names:
        # Beside a column of names, a level groups the rows; an unknown column could be any attribute.
        return _top_down([candidates[i] for i in known])
    levels = candidates[known[0] : known[-1] + 1] if known else candidates[:1]
    if len(levels) > 2 and _HANDLERS.intersection(levels[-1].columns[0].field.stem):
        levels = levels[:-1]
    for level in candidates:
        if level not in levels and _distinct([*levels, level]) > _distinct(levels):
            levels.append(level)
    if len(levels) < 2:
        return []
    if unread := [level.columns[0].header for level in candidates if level not in levels]:
        warn(f"Columns not read: {some(unread)}. If they are levels, head the levels 'Level 1', 'Level 2' and so on.")
    return _top_down([level for level in candidates if level in levels])


def _distinct(levels: Sequence[Level]) -> int:
    return len(set(zip(*(map(loose, level.names) for level in levels), strict=True)))


def _top_down(levels: list[Level]) -> list[Level]:
    fields = [level.columns[0].field for level in levels]
    if len({tuple(word for word in field.stem if word not in ("sub", "main")) for field in fields}) == 1 and any(
        field.subs for field in fields
    ):
        return sorted(levels, key=lambda level: level.columns[0].field.subs)
    if fields and ("sub", *fields[-1].stem) in (field.stem for field in fields):
        return levels[::-1]
    if len(levels) > 1:
        first, last = levels[0], levels[-1]
        if all(last.names) and _distinct([last]) < _distinct([first]) == _distinct([first, last]):
            return levels[::-1]
    return levels


def level_paths(table: Columns, levels: Sequence[Level]) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Yield each row's names and ids from the top down. Blanks on the left repeat the row above."""
    names: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    blanks = _blanks(levels)
    for row, line in enumerate(table.lines):
        cells = [level.names[row] for level in levels]
        filled = [i for i, cell in enumerate(cells) if cell not in blanks]
        if not filled:
            yield (), ()
            continue
        start, end = filled[0], filled[-1] + 1
        if start > len(names) or end - start != len(filled):
            gap = next(i for i in range(min(start, len(names)), end) if i not in filled)
            raise refusal(
                f"The label {cells[end - 1]!r} has no parent at level {gap + 1}. Fill that cell, or move it left.",
                line,
            )
        names = (*names[:start], *cells[start:end])
        ids = (*ids[:start], *(level.ids[row] if level.ids else "" for level in levels[start:end]))
        yield names, ids


def _blanks(levels: Sequence[Level]) -> set[str]:
    """Return what marks an unused level: `NULL` or `N/A` too, where it repeats in a table with no empty cell."""
    cells = [cell for level in levels[1:] for cell in level.names]
    return _BLANKS if "" in cells else _BLANKS | {filler for filler in FILLERS if cells.count(filler) > 1}


def read_levels(table: Columns, levels: Sequence[Level]) -> list[Entry]:
    """Read level columns, beside which a row may have an id, a name and a description."""
    table.without([column for level in levels for column in level.columns])
    paths = list(level_paths(table, levels))
    ends = [steps[-1] if steps else "" for steps, _ in paths]
    keys = table.having("id")
    names = table.having("name")
    # Levels may hold ids, with the names in a column of their own.
    own = next((key for key in keys if mostly(a == b for a, b in zip(key.cells, ends, strict=True))), None)
    if own or (all(level.columns[-1].has_codes for level in levels) and len(set(ends)) > 0.7 * len(ends)):
        entries = table.entries(None, table.name_columns(own)) if table.name_columns(own) else None
        if entries:
            return _link_by_steps(entries, [steps for steps, _ in paths])
    entries = table.entries(next((key for key in keys if key.is_key), None), names)
    repeats_last = not names or any(
        mostly(loose(a) == loose(b) for a, b in zip(column.cells, ends, strict=True)) for column in names
    )
    rows = []
    for entry, (steps, ids) in zip(entries, paths, strict=True):
        if not repeats_last and entry.name:
            steps, ids = (*steps, entry.name), (*ids, "")
        if steps:
            rows.append(PathRow(steps, entry, ids))
        elif entry.id or entry.name:
            raise refusal(f"The label {entry.id or entry.name!r} has nothing in the level columns.", entry.line)
    unify_spellings(rows)
    return from_paths(rows)

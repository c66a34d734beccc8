"""The layouts in which a row places itself by its code, depth, path, levels or column, and our own records."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from ....files.cells import FILLERS
from ...graph import SEPARATOR, Label
from ...messages import refusal
from ...words import tidy
from ..codes import link_codes
from ..entries import TEXT_LISTS, Entry, check_step
from ..paths import from_paths, steps_of
from ..table import LabelTable

LIST_FIELDS = ("parents", *TEXT_LISTS)
_BLANKS = {"", "-", "--", "–", "—"}
Steps = tuple[str, ...]


def read_flat(table: LabelTable) -> list[Entry]:
    entries = table.entries()
    if not table.with_role("id"):
        for entry in entries:
            entry.id = entry.name
    return entries


def read_codes(table: LabelTable) -> list[Entry]:
    return link_codes(table.entries())


def read_outline(table: LabelTable) -> list[Entry]:
    """Put each row under the nearest one above it that has a smaller depth. The default id is the path.

    Markdown headings have negative depths. Only they may come back out to a depth that no row above has.
    """
    entries = table.entries()
    above: list[tuple[int, str, str]] = []  # the depth, id and path of each open label
    for entry, depth in zip(entries, map(int, table.texts("depth")), strict=True):
        closed = depth
        while above and above[-1][0] >= depth:
            closed = above.pop()[0]
        if closed != depth >= 0:
            raise refusal(f"The indentation of {entry.name!r}, or its depth, matches no line above it.", entry.line)
        check_step(entry.name, len(above) + 1, entry.line)
        path = above[-1][2] + SEPARATOR + entry.name if above else entry.name
        entry.id = entry.id or path
        entry.parents = [above[-1][1]] if above else []
        above.append((depth, entry.id, path))
    return entries


def read_paths(table: LabelTable) -> list[Entry]:
    """Read a column whose paths lead to the row's label or to its parent, by names or by ids."""
    column = next(column for column in table.all if column.role in ("path", "parent path", "path of ids"))
    entries, paths = table.entries(), steps_of(column, table.lines)
    if column.role == "path of ids":
        ids = {path: entry.id or cell for path, entry, cell in zip(paths, entries, column.cells, strict=True)}
        for entry, path in zip(entries, paths, strict=True):
            entry.id, entry.parents = ids[path], [ids.get(path[:-1], SEPARATOR.join(path[:-1]))] if path[1:] else []
        return entries
    for entry, path in zip(entries, paths, strict=True):
        entry.path = (*path, entry.name) if column.role == "parent path" else path
        if not entry.path:
            raise refusal(f"The row of {entry.id or entry.description!r} has no path. Give it one.", entry.line)
    # Paths that stand on no line and in no column of the source are a program's, so `billing` is no slip for `Billing`.
    return from_paths(entries, exact_names=not column.number and not any(table.lines))


def read_columns(table: LabelTable) -> list[Entry]:
    """Read one column for each top label, which stands in the first row above its children."""
    rows = []
    for column in table.all:
        top = column.cells[0]
        for row, (cell, line) in enumerate(zip(column.cells, table.lines, strict=True)):
            if cell and not top:
                raise refusal(f"The column of {cell!r} has no top label in its first row. Give it one.", line)
            if cell:
                rows.append(Entry("", "", line=line, row=row, path=(top, cell) if row else (top,)))
    return from_paths(rows)


def read_levels(table: LabelTable) -> list[Entry]:
    """Read levels that hold names, names with their ids, or only ids beside a column of names."""
    entries, paths = table.entries(), level_paths(table)
    if not any(column.role == "level" for column in table.all):
        for entry, (steps, _) in zip(entries, paths, strict=True):
            entry.id, entry.parents = steps[-1] if steps else "", list(steps[-2:-1])
        return entries
    for entry, (steps, ids), leaf in zip(entries, _with_unique_ids(paths), table.texts("leaf"), strict=True):
        entry.path, entry.path_ids = ((*steps, leaf), (*ids, "")) if leaf else (steps, ids)
        if not entry.path and (entry.id or entry.name):
            raise refusal(f"The label {entry.id or entry.name!r} has nothing in the level columns.", entry.line)
    return from_paths([entry for entry in entries if entry.path])


def level_paths(table: LabelTable) -> list[tuple[Steps, Steps]]:
    """Return each row's names and ids from the top down. Blanks on the left repeat the row above."""
    numbers = sorted({column.level for column in table.all if column.level})
    level_ids = [table.texts("level id", level) for level in numbers]
    level_names = [table.texts("level" if table.with_role("level", level) else "level id", level) for level in numbers]
    lower = [cell for cells in level_names[1:] for cell in cells]
    # `NULL` or `N/A` marks an unused level too, where it repeats in a table with no empty cell.
    blanks = _BLANKS if "" in lower else _BLANKS | {filler for filler in FILLERS if lower.count(filler) > 1}
    names: Steps = ()
    ids: Steps = ()
    paths: list[tuple[Steps, Steps]] = []
    for row, line in enumerate(table.lines):
        cells = [column[row] for column in level_names]
        filled = [i for i, cell in enumerate(cells) if cell not in blanks]
        if not filled:
            paths.append(((), ()))
            continue
        start, end = filled[0], filled[-1] + 1
        if start > len(names) or end - start != len(filled):
            gap = next(i for i in range(min(start, len(names)), end) if i not in filled)
            raise refusal(
                f"The label {cells[end - 1]!r} has no parent at level {gap + 1}. Fill that cell, or move it left.", line
            )
        names = (*names[:start], *cells[start:end])
        ids = (*ids[:start], *(column[row] for column in level_ids[start:end]))
        paths.append((names, ids))
    return paths


def _with_unique_ids(paths: list[tuple[Steps, Steps]]) -> list[tuple[Steps, Steps]]:
    """Join each code to those above it, as in `2.1`, if the codes start again at each level or under each parent.

    Any other code with two names is a slip, and is left to be refused.
    """
    firsts: dict[Steps, tuple[str, str]] = {}  # the code and name of each parent's first child
    levels: dict[str, set[int]] = defaultdict(set)  # where each code occurs
    for names, ids in paths:
        for level, code in enumerate(ids):
            if code:
                firsts.setdefault(names[:level], (code, names[level]))
                levels[code].add(level)
    named = {(code, name) for names, ids in paths for code, name in zip(ids, names, strict=True)}
    shared = {code for code, count in Counter(code for code, _ in named).items() if code and count > 1}
    starts = Counter(code for code, _ in set(firsts.values()))
    if not any(len(levels[code]) > 1 or starts[code] > 1 for code in shared):
        return paths
    return [
        (names, tuple(".".join(ids[:end]) if all(ids[:end]) else "" for end in range(1, len(ids) + 1)))
        for names, ids in paths
    ]


def is_own_record(record: Any) -> bool:
    return (
        isinstance(record, Mapping)
        and {"id", "name", "parents"} <= record.keys() <= Label.__dataclass_fields__.keys()
        and all(isinstance(record.get(key, []), list) for key in LIST_FIELDS)
        and all(isinstance(text, str) for text in (record["id"], record["name"], record.get("description", "")))
        and all(isinstance(parent, str) for parent in record["parents"])
    )


def read_records(table: LabelTable) -> list[Entry]:
    entries = []
    for row, record in enumerate(table.content):
        parents = [tidy(parent) for parent in record["parents"] if parent]
        entry = Entry(tidy(record["id"]), tidy(record["name"]), parents, getattr(record, "line", 0), row)
        entry.description, entry.also_top = record.get("description", ""), bool(record.get("also_top"))
        entry.lists = {key: tuple(map(str, record[key])) for key in TEXT_LISTS if key in record}
        entries.append(entry)
    return entries

"""Tables with one column per level."""

from collections import Counter, defaultdict

from ....files.cells import FILLERS
from ...messages import refusal
from ..columns import Columns, Detection
from ..entries import Entry
from ..paths import PathRow, from_paths

_BLANKS = {"", "-", "--", "–", "—"}
Steps = tuple[str, ...]


def read_levels(detection: Detection) -> list[Entry]:
    """Read levels that hold names, names with their ids, or only ids beside a column of names."""
    table = detection.table
    entries, paths = table.entries(), level_paths(table)
    if not any(column.role == "level" for column in table.all):
        for entry, (steps, _) in zip(entries, paths, strict=True):
            entry.id, entry.parents = steps[-1] if steps else "", list(steps[-2:-1])
        return entries
    rows = []
    for entry, (steps, ids), leaf in zip(entries, _with_unique_ids(paths), table.texts("leaf"), strict=True):
        if leaf:
            rows.append(PathRow((*steps, leaf), entry, (*ids, "")))
        elif steps:
            rows.append(PathRow(steps, entry, ids))
        elif entry.id or entry.name:
            raise refusal(f"The label {entry.id or entry.name!r} has nothing in the level columns.", entry.line)
    return from_paths(rows)


def level_paths(table: Columns) -> list[tuple[Steps, Steps]]:
    """Return each row's names and ids from the top down. Blanks on the left repeat the row above."""
    numbers = sorted({column.level for column in table.all if column.level})
    level_ids = [table.texts("level id", level) for level in numbers]
    level_names = [table.texts("level" if table.with_role("level", level) else "level id", level) for level in numbers]
    blanks = _blanks([cell for cells in level_names[1:] for cell in cells])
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


def _blanks(cells: list[str]) -> set[str]:
    """Return what marks an unused level: `NULL` or `N/A` too, where it repeats in a table with no empty cell."""
    return _BLANKS if "" in cells else _BLANKS | {filler for filler in FILLERS if cells.count(filler) > 1}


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

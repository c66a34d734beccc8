"""The layout of a grid that has no header in known words, by what its cells hold."""

from collections import Counter
from itertools import takewhile

from ...graph import SEPARATOR
from ...messages import some, two_ways, warn
from ...words import is_catch_all, is_code, loose, mostly
from ..codes import is_section
from ..columns import Columns, Detection
from ..grid import Grid, GridRow
from ..vocabulary import header_score
from .links import find_link_column
from .tables import detect_table


def detect_headless(grid: Grid, layout: str | None, language: str | None) -> Detection:
    """Decide on rows that are all of one length."""
    if layout in (None, "levels", "codes", "outline") and (staircase := _staircase(grid)):
        return Detection("outline", staircase)
    _leave_out_title(grid)
    if layout not in ("edges", "child-parent", "levels", "columns") and (table := _keyed_table(grid, language)):
        return detect_table(table, layout)
    if layout is None:
        headed = _leave_out_unknown_header(grid)
        # Under a header, columns are levels unless the rows link up.
        unlinked = {row.cells[0] for row in grid.rows}.isdisjoint(row.cells[1] for row in grid.rows)
        layout = "levels" if headed and unlinked else choose_layout(grid.rows, headed)
    table = Columns(grid, [], language)
    first, *others = table.all
    if layout in ("edges", "child-parent", "columns"):
        roles = {"edges": ("parent", "child"), "child-parent": ("child", "parent"), "columns": ("branch", "branch")}
        for column in table.all:
            column.role = roles[layout][column is not first]
    elif layout == "levels":
        if first.has_codes and first.is_key and not others[0].has_codes:
            first.role = "id"
        for level, column in enumerate(table.free, start=1):
            table.assign("level", [column], level)
    else:
        first.kind, others[-1].kind = "name", "description"
        return detect_table(table, layout)
    return Detection(layout, table)


def _is_coded(cell: str) -> bool:
    return is_code(cell) or is_section(cell)


def _staircase(grid: Grid) -> Columns | None:
    """Return the table of rows that have just a code and a name, where the code moves right with each level."""
    above = list(takewhile(lambda row: not any(map(_is_coded, row.filled)), grid.rows))
    rows = grid.rows[len(above) :]
    if not all(list(map(_is_coded, row.filled)) == [True, False] for row in rows):
        return None
    depths = [row.cells.index(row.filled[0]) for row in rows]
    if not any(depths) or depths[0]:
        return None
    grid.leave_out("title or header", above)
    ids, names = zip(*(row.filled for row in rows), strict=True)
    return Columns.derived(grid, {"id": ids, "name": names, "depth": list(map(str, depths))})


def _leave_out_title(grid: Grid) -> None:
    """Leave out up to three lone cells on top that are set off by an empty row and never come up again."""
    rows = grid.rows
    size = next((i for i in range(1, min(len(rows) - 1, 4)) if rows[i].line > rows[i - 1].last_line + 1), 0)
    titles = [row.cells[0] for row in rows[:size]]
    if not size or not rows[size].cells[0] or any(any(row.cells[1:]) for row in rows[:size]):
        return
    if not any(title in row.cells for title in titles for row in rows[size:]):
        warn(f"Skipped {some(titles)} as a title. If it is a label, remove the empty row below it.", rows[0].line)
        grid.leave_out("title", rows[:size])


def _keyed_table(grid: Grid, language: str | None) -> Columns | None:
    """Return the table if its content shows a row to be one label: a column of parents, of paths or of codes."""
    first = grid.rows[0].cells
    body = Columns(Grid((row.line, row.typed) for row in grid.rows[1:] or grid.rows), [], language)
    paths = [column for column in body.free if mostly((SEPARATOR in cell for cell in column.cells), 0.3)]
    coded = [column for column in body.free if column.has_codes and column.is_key]
    texts = [column for column in body.free if not column.has_codes]
    if len(body.free) > 2 and not paths:
        find_link_column(body)
    parents = body.of_kind("parent")
    named = bool(coded and texts) and all(texts[0].cells) and texts[0].is_key
    if not (paths or named or (parents and all(all(key.cells) for key in body.of_kind("id", "name")))):
        return None
    # In such a table a header in unknown words shows by not looking like the rows below it.
    is_header = all(first) and not any(_is_coded(cell) or SEPARATOR in cell for cell in first)
    is_header = is_header and bool(coded or parents) and not any(cell in c.values for cell in first for c in body.all)
    grid.leave_out("header", grid.rows[:1] if is_header else [])
    table = Columns(grid, first if is_header else [], language)
    spare = [column for column in table.of_kind("") if column.has_sentences]
    if spare and (paths or len(texts) - len(parents) > 1):
        spare[-1].kind = "description"
    return table


def _leave_out_unknown_header(grid: Grid) -> bool:
    """Deal with a full first row that shares no cell with the others, and tell whether it is a header."""
    top, *rest = grid.rows
    first = top.cells
    others = {loose(cell) for row in rest for cell in row.cells}
    tops = Counter(row.cells[0] for row in rest)
    if not all(first) or any(loose(cell) in others for cell in first) or len(tops) == len(rest):
        return False
    if _has_column_per_top(grid.rows):
        return False
    if header_score(first) >= 1 or (len(rest) >= 4 and min(tops.values()) > 1):
        warn(f"Read {some(first)} as a header. If they are labels, state the layout with --layout.", top.line)
        grid.leave_out("header", [top])
        return True
    advice = "If they are a header, call the columns 'Level 1', 'Level 2' and so on."
    warn(f"Read {some(first)} as labels. {advice}", top.line)
    return False


def _has_column_per_top(rows: list[GridRow]) -> bool:
    """Tell whether each column could be a top label above its children: filled from the top, with no name twice."""
    columns = [list(takewhile(bool, cells)) for cells in zip(*(row.cells for row in rows), strict=True)]
    names = [loose(name) for column in columns for name in column if not is_catch_all(name)]
    is_whole = sum(map(len, columns)) == sum(len(row.filled) for row in rows)
    is_varied = len(set(names)) == len(names) and names[:1] != ["root"]
    return len(rows) > 2 and is_whole and is_varied and min(map(len, columns)) > 1


def choose_layout(rows: list[GridRow], headed: bool) -> str:
    """Tell edges from levels, or refuse where they would give different trees and nothing decides."""
    if headed or not _has_column_per_top(rows):
        return _choose_for_rows(rows)
    layout = "columns" if len(rows[0].cells) > 2 else _choose_for_rows(rows)
    top, beside = rows[0].cells[:2]
    readings = {
        "columns": f"{top!r} and {beside!r} are top labels, each above its column",
        "edges": f"{top!r} is the parent of {beside!r}",
        "levels": "each column is a level",
    }
    chosen = readings.pop(layout)
    others = ", or ".join(f"{meaning} (layout {other!r})" for other, meaning in readings.items())
    warn(f"Read so that {chosen} (layout {layout!r}). If instead {others}, say so with --layout.", rows[0].line)
    return layout


def _choose_for_rows(rows: list[GridRow]) -> str:
    if not all(row.cells[0] for row in rows):
        # A name on the right in one row and on the left in another is a link, which levels do not have.
        left = {row.cells[0] for row in rows} - {""}
        for row in rows if len(rows[0].cells) == 2 else ():
            if row.cells[1] in left and row.cells[0] != row.cells[1]:
                edges = f"{row.cells[1]!r} is one label in both columns"
                raise two_ways({"levels": "each column is a level", "edges": edges}, row.line)
        return "levels"
    links = [(row.line, row.filled) for row in rows if len(row.filled) > 1]
    firsts = Counter(loose(names[0]) for _, names in links)
    later = Counter(loose(name) for _, names in links for name in names[1:])
    chained = any(name in later for name in firsts)
    repeats = len(firsts) < len(links)
    line, names = max(links, key=lambda link: len(link[1]), default=(rows[0].line, rows[0].cells))
    if len(names) > 2:
        if not repeats and (chained or "root" in firsts):
            return "edges"
        shared_start = len({tuple(names[:2]) for _, names in links}) < len(links)
        with_ids = all(is_code(row.cells[0]) and not is_code(row.cells[1]) for row in rows)
        if with_ids or (repeats and (shared_start or not chained)):
            return "levels"
        readings = {
            "levels": f"the row is the path {SEPARATOR.join(names[:3])!r}",
            "edges": f"{names[0]!r} is the parent of {some(names[1:], 3)}",
            "columns": "each column lists the children of the label in its first row",
        }
        raise two_ways(readings, line)
    shared = next(((line, names) for line, names in links if later[loose(names[1])] > 1), None)
    lone = {loose(row.cells[0]) for row in rows if len(row.filled) == 1}
    if not repeats and not shared:
        shared = next(((line, names) for line, names in links if loose(names[1]) in lone), None)
    if shared and "root" not in firsts and (not repeats or not chained):
        line, (a, b) = shared
        other = {"levels": f"each parent has a {b!r} of its own"} if repeats else {}
        other = other or {"child-parent": f"{b!r} is the parent of {a!r}"}
        raise two_ways({"edges": f"{b!r} is one label, a child of {a!r}"} | other, line)
    if not repeats and not chained and mostly(len(names[1].split()) > 4 for _, names in links):
        raise two_ways({"edges": f"{names[1][:60]!r} is a child of {names[0]!r}", "flat": "it is a description"}, line)
    return "child-parent" if "root" in later and "root" not in firsts else "edges"

"""The layout of a grid that has no header in known words, by what its cells hold."""

from collections import Counter
from itertools import takewhile

from ...graph import SEPARATOR
from ...messages import some, two_ways, warn
from ...words import is_catch_all, is_code, loose, mostly
from ..codes import is_coded
from ..table import LabelTable, Options, Row
from ..vocabulary import header_score
from .roles import find_link_column


def detect_headless(table: LabelTable, options: Options, headed: bool = False) -> LabelTable:
    """Decide on rows that are all of one length. `headed` says that a header of edges was left out."""
    layout = options.layout or (_choose_for_rows(table.rows) if headed else None)
    if layout in (None, "levels", "codes", "outline") and not options.columns and _read_staircase(table):
        return table
    _leave_out_title(table)
    if layout not in ("edges", "child-parent", "levels", "columns") and _split_if_keyed(table):
        return table
    if options.columns:
        return table.split()
    if layout is None:
        headed = _leave_out_unknown_header(table)
        # Under a header, columns are levels unless the rows link up.
        unlinked = {row.cells[0] for row in table.rows}.isdisjoint(row.cells[1] for row in table.rows)
        layout = "levels" if headed and unlinked else _choose_layout(table.rows, headed)
    first, *others = table.split().all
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
        layout = ""
    return table.read_as(layout)


def _read_staircase(table: LabelTable) -> bool:
    """Recognise rows that have just a code and a name, where the code moves right with each level."""
    above = list(takewhile(lambda row: not any(map(is_coded, row.filled)), table.rows))
    rows = table.rows[len(above) :]
    depths = [row.cells.index(row.filled[0]) for row in rows if list(map(is_coded, row.filled)) == [True, False]]
    if len(depths) < len(rows) or not any(depths) or depths[0]:
        return False
    table.leave_out("title or header", above)
    ids, names = zip(*(row.filled for row in rows), strict=True)
    table.read_as("outline", id=ids, name=names, depth=list(map(str, depths)))
    return True


def _leave_out_title(table: LabelTable) -> None:
    """Leave out up to three lone cells on top that are set off by an empty row and never come up again."""
    rows = table.rows
    size = next((gap for gap in table.gaps() if gap < min(len(rows) - 1, 4)), 0)
    titles = [row.cells[0] for row in rows[:size]]
    if not size or not rows[size].cells[0] or any(any(row.cells[1:]) for row in rows[:size]):
        return
    if not any(title in row.cells for title in titles for row in rows[size:]):
        warn(f"Skipped {some(titles)} as a title. If it is a label, remove the empty row below it.", rows[0].line)
        table.leave_out("title", rows[:size])


def _split_if_keyed(table: LabelTable) -> bool:
    """Split the table if its content shows a row to be one label: a column of parents, of paths or of codes."""
    first = table.rows[0].cells
    body = LabelTable([(row.line, row.typed) for row in table.rows[1:] or table.rows]).split()
    paths = [column for column in body.free if mostly((SEPARATOR in cell for cell in column.cells), 0.3)]
    coded = [column for column in body.free if column.has_codes and column.is_key]
    texts = [column for column in body.free if not column.has_codes]
    if len(body.free) > 2 and not paths:
        find_link_column(body)
    parents = body.of_kind("parent")
    named = bool(coded and texts) and all(texts[0].cells) and texts[0].is_key
    if not (paths or named or (parents and all(all(key.cells) for key in body.of_kind("id", "name")))):
        return False
    # In such a table a header in unknown words shows by not looking like the rows below it.
    is_header = all(first) and not any(is_coded(cell) or SEPARATOR in cell for cell in first)
    is_header = is_header and bool(coded or parents) and not any(cell in c.values for cell in first for c in body.all)
    table.leave_out("header", table.rows[:1] if is_header else [])
    table.split(first if is_header else [])
    spare = [column for column in table.of_kind("") if column.has_sentences]
    if spare and (paths or len(texts) - len(parents) > 1):
        spare[-1].kind = "description"
    return True


def _leave_out_unknown_header(table: LabelTable) -> bool:
    """Deal with a full first row that shares no cell with the others, and tell whether it is a header."""
    top, *rest = table.rows
    first = top.cells
    others = {loose(cell) for row in rest for cell in row.cells}
    tops = Counter(row.cells[0] for row in rest)
    if not all(first) or any(loose(cell) in others for cell in first) or len(tops) == len(rest):
        return False
    if _has_column_per_top(table.rows):
        return False
    if header_score(first) >= 1 or (len(rest) >= 4 and min(tops.values()) > 1):
        warn(f"Read {some(first)} as a header. If they are labels, state the layout with --layout.", top.line)
        table.leave_out("header", [top])
        return True
    advice = "If they are a header, call the columns 'Level 1', 'Level 2' and so on."
    warn(f"Read {some(first)} as labels. {advice}", top.line)
    return False


def _has_column_per_top(rows: list[Row]) -> bool:
    """Tell whether each column could be a top label above its children: filled from the top, with no name twice."""
    columns = [list(takewhile(bool, cells)) for cells in zip(*(row.cells for row in rows), strict=True)]
    names = [loose(name) for column in columns for name in column if not is_catch_all(name)]
    is_whole = sum(map(len, columns)) == sum(len(row.filled) for row in rows)
    is_varied = len(set(names)) == len(names) and names[:1] != ["root"]
    return len(rows) > 2 and is_whole and is_varied and min(map(len, columns)) > 1


def _choose_layout(rows: list[Row], headed: bool) -> str:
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


def _choose_for_rows(rows: list[Row]) -> str:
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

"""Reading a grid that has no header in known words, by what its cells hold."""

from collections import Counter

from ..graph import SEPARATOR
from ..messages import some, two_ways, warn
from ..words import is_code, loose, mostly
from .codes import is_section
from .columns import Columns
from .edges import from_edges
from .entries import Entry
from .fields import header_score
from .levels import Level, read_levels
from .outline import nest
from .parents import find_parent_column
from .paths import from_paths
from .tables import read_columns

Row = tuple[int, list[str]]


def read_headless(rows: list[Row], layout: str | None, language: str | None) -> list[Entry]:
    """Read rows of tidy cells, all of one length."""
    if layout in (None, "levels", "codes", "outline") and (entries := _read_staircase(rows)):
        return entries
    rows = _without_title(rows)
    if layout not in ("edges", "child-parent", "levels") and (table := _keyed_table(rows, language)):
        return read_columns(table, layout)
    if layout is None:
        body = _without_unknown_header(rows)
        # Under a header, columns are levels unless the rows link up.
        unlinked = {cells[0] for _, cells in body}.isdisjoint(cells[1] for _, cells in body)
        rows, layout = body, "levels" if body is not rows and unlinked else choose_layout(body)
    if layout == "edges":
        return from_edges(rows)
    if layout == "child-parent":
        return from_edges((line, [parent, cells[0]]) for line, cells in rows for parent in cells[1:])
    table = Columns([], rows, language)
    if layout != "levels":
        table.all[0].recast("name")
        table.all[-1].recast("description")
        return read_columns(table, layout)
    if table.all[0].has_codes and table.all[0].is_key and not table.all[1].has_codes:
        table.all[0].recast("id")
    return read_levels(table, [Level([column], column.cells, None) for column in table.having("")])


def _read_staircase(rows: list[Row]) -> list[Entry]:
    """Read rows of just a code and a name, where the code moves one column right with each level. Else nothing."""
    items: list[tuple[tuple[int], Entry]] = []
    for line, cells in rows:
        filled = [cell for cell in cells if cell]
        coded = [is_code(cell) or is_section(cell) for cell in filled]
        if coded == [True, False]:
            items.append(((cells.index(filled[0]),), Entry(filled[0], filled[1], line=line)))
        elif items or any(coded):  # titles and a header may stand above
            return []
    columns = [column for (column,), _ in items]
    return from_paths(nest(items)) if any(columns) and columns[0] == 0 else []


def _without_title(rows: list[Row]) -> list[Row]:
    """Drop up to three lone cells on top that are set off by an empty row and never come up again."""
    size = next((i for i in range(1, min(len(rows) - 1, 4)) if rows[i][0] > rows[i - 1][0] + 1), 0)
    titles, body = [cells[0] for _, cells in rows[:size]], rows[size:]
    if not size or not body[0][1][0] or any(any(cells[1:]) for _, cells in rows[:size]):
        return rows
    if any(title in cells for title in titles for _, cells in body):
        return rows
    warn(f"Skipped {some(titles)} as a title. If it is a label, remove the empty row below it.", rows[0][0])
    return body


def _keyed_table(rows: list[Row], language: str | None) -> Columns | None:
    """Return the table if its content shows a row to be one label: a column of parents, of paths or of codes."""
    first = rows[0][1]
    body = Columns([], rows[1:] or rows, language)
    paths = [column for column in body.all if mostly((SEPARATOR in cell for cell in column.cells), 0.3)]
    coded = [column for column in body.all if column.has_codes and column.is_key]
    texts = [column for column in body.all if not column.has_codes]
    if len(body.all) > 2 and not paths:
        find_parent_column(body)
    parents = body.having("parent")
    named = bool(coded and texts) and all(texts[0].cells) and texts[0].is_key
    if not (paths or named or (parents and all(all(key.cells) for key in body.having("id", "name")))):
        return None
    # In such a table a header in unknown words shows by not looking like the rows below it.
    is_header = all(first) and not any(is_code(cell) or is_section(cell) or SEPARATOR in cell for cell in first)
    is_header = is_header and bool(coded or parents) and not any(cell in c.values for cell in first for c in body.all)
    table = Columns(first, rows[1:], language) if is_header else Columns([], rows, language)
    spare = [column for column in table.having("") if column.has_sentences]
    if spare and (paths or len(texts) - len(parents) > 1):
        spare[-1].recast("description")
    return table


def _without_unknown_header(rows: list[Row]) -> list[Row]:
    """Deal with a full first row that shares no cell with the others: it may be a header in unknown words."""
    (line, first), rest = rows[0], rows[1:]
    others = {loose(cell) for _, cells in rest for cell in cells}
    tops = Counter(cells[0] for _, cells in rest)
    if not all(first) or any(loose(cell) in others for cell in first) or len(tops) == len(rest):
        return rows
    if header_score(first) >= 1 or (len(rest) >= 4 and min(tops.values()) > 1):
        warn(f"Read {some(first)} as a header. If they are labels, state the layout with --layout.", line)
        return rest
    warn(f"Read {some(first)} as labels. If they are a header, call the columns 'Level 1', 'Level 2' and so on.", line)
    return rows


def choose_layout(rows: list[Row]) -> str:
    """Tell edges from levels, or refuse where they would give different trees and nothing decides."""
    if any(not cells[0] for _, cells in rows):
        # A name on the right in one row and on the left in another is a link, which levels do not have.
        left = {cells[0] for _, cells in rows if cells[0]}
        linked = len(rows[0][1]) == 2 and next(
            (row for row in rows if row[1][1] in left and row[1][0] != row[1][1]), None
        )
        if linked:
            readings = {"levels": "each column is a level", "edges": f"{linked[1][1]!r} is one label in both columns"}
            raise two_ways(readings, linked[0])
        return "levels"
    links = [(line, names) for line, cells in rows if len(names := [cell for cell in cells if cell]) > 1]
    firsts = Counter(loose(names[0]) for _, names in links)
    later = Counter(loose(name) for _, names in links for name in names[1:])
    chained = any(name in later for name in firsts)
    repeats = len(firsts) < len(links)
    line, names = max(links, key=lambda link: len(link[1]), default=rows[0])
    if len(names) > 2:
        if not repeats and (chained or "root" in firsts):
            return "edges"
        shared_start = len({tuple(names[:2]) for _, names in links}) < len(links)
        with_ids = all(is_code(cells[0]) for _, cells in rows) and not any(is_code(cells[1]) for _, cells in rows)
        if with_ids or (repeats and (shared_start or not chained)):
            return "levels"
        levels, edges = SEPARATOR.join(names[:3]), f"{names[0]!r} is the parent of {some(names[1:], 3)}"
        raise two_ways({"levels": f"the row is the path {levels!r}", "edges": edges}, line)
    shared = next(((line, names) for line, names in links if later[loose(names[1])] > 1), None)
    lone = {loose(cells[0]) for _, cells in rows if not any(cells[1:])}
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

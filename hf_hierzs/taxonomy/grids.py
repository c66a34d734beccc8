"""Finding the header in a grid of cells, and reading a grid that has none."""

import re
from collections import Counter
from collections.abc import Sequence

from .codes import is_section
from .columns import ITEM, Columns
from .edges import from_edges
from .entries import Entry, check_count
from .fields import describe, header_score
from .graph import SEPARATOR
from .levels import Level, read_levels
from .lines import read_lines
from .messages import refusal, some, two_ways, warn
from .outline import indent, nest
from .parents import find_parent_column
from .paths import from_paths
from .tables import read_columns
from .words import is_code, loose, mostly, tidy

Row = tuple[int, list[str]]
HEADER_WITHIN = 30
# These do not say which end is the parent, so the rows must.
_EDGE_HEADERS = (["source", "target"], ["from", "to"], ["src", "dst"])


def read_grid_entries(grid: Sequence[Row], layout: str | None, language: str | None) -> list[Entry]:
    """Read the cells of a CSV file or a sheet, each row with its line."""
    check_count(len(grid) - 1, "rows")
    raw = [(line, cells) for line, cells in grid if any(map(str.strip, cells)) and not _is_remark(cells)]
    used = sorted({i for _, cells in raw for i, cell in enumerate(cells) if cell.strip()})
    raw = [(line, [cells[i] if i < len(cells) else "" for i in used]) for line, cells in raw]
    if len(used) < 2:
        return read_lines([(line, cells[0]) for line, cells in raw], layout)
    rows = [(line, list(map(_shown, cells))) for line, cells in raw]
    if [loose(cell) for cell in rows[0][1]] in _EDGE_HEADERS and len(rows) > 1:
        return _read_headless(rows[1:], layout or _choose_layout(rows[1:]), language)
    start = find_header([cells for _, cells in rows])
    if start is None:
        return _read_headless(rows, layout, language)
    headers = rows[start][1]
    for i, header in enumerate(headers):
        if describe(header).role == "synonyms":
            for (_, cells), (_, typed) in zip(rows[start + 1 :], raw[start + 1 :], strict=True):
                cells[i] = ITEM.join(map(tidy, typed[i].split("\n")))
    body = [row for row in rows[start + 1 :] if row[1] != headers]
    if start and headers[0]:
        # Where a header takes two rows, a column may be named in the upper one only.
        headers = [cell or above for cell, above in zip(headers, rows[start - 1][1], strict=True)]
    _check_widths((rows[start][0], headers), body)
    _warn_of_footer(body)
    table = Columns(headers, body, language)
    if not table.having("parent", "children", "depth") and (
        entries := _read_indented(table, headers, raw[start + 1 :])
    ):
        return entries
    return read_columns(table, layout)


def _shown(cell: str) -> str:
    """Tidy a cell. Publishers write `="01"` so that a spreadsheet keeps the zero."""
    text = tidy(cell)
    return text[2:-1] if text.startswith('="') and re.fullmatch(r'="[^"]*"', text) else text


def _warn_of_footer(body: Sequence[Row]) -> None:
    """Point out a last row that sums the table up, or that alone is set off by an empty row."""
    if len(body) < 3:
        return
    line, cells = body[-1]
    texts = [cell for cell in cells if cell and not cell.isdecimal()]
    set_off = line > body[-2][0] + 1 and body[-2][0] - body[0][0] == len(body) - 2 and not any(cells[1:])
    if len(texts) == 1 and texts[0] == cells[0] and (set_off or loose(cells[0]) in ("total", "grand total")):
        warn(f"Read {cells[0]!r} as a label. If it is a note or a total, remove its row.", line)


def _is_remark(cells: Sequence[str]) -> bool:
    """Tell whether a row is a comment, a code fence or the rule under a Markdown table's header."""
    is_rule = all(not cell.strip(" :-") for cell in cells)
    return is_rule or cells[0].startswith("```") or (cells[0].startswith("# ") and header_score(cells[1:]) < 1)


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """Return the index of the row that reads best as a header, or None. Titles and notes may stand above it."""
    best, best_score = None, 0.0
    # "Family" and "Children" could be labels, but labels come up again in other rows and headers do not.
    counts = Counter(cell for cells in set(map(tuple, rows[:2000])) for cell in set(cells))
    only_titles = True
    for i, cells in enumerate(rows[:HEADER_WITHIN]):
        filled = [cell for cell in cells if cell]
        if any(SEPARATOR in cell for cell in filled):
            break
        if len(filled) < 2:
            continue
        own = [cell for cell in filled if counts[cell] == 1]
        score = header_score(own if len(filled) < 3 else filled)
        if score > best_score and _is_header(filled, score, only_titles, len(own) == len(filled)):
            best, best_score = i, score
        elif len(own) < len(filled) and not any(cell in rows[min(i + 1, len(rows) - 1)] for cell in filled[1:]):
            break
        only_titles = only_titles and filled[0].endswith(":")
    return best


def _is_header(cells: list[str], score: float, only_titles: bool, unique: bool) -> bool:
    """Judge a row by its known words. Fewer are needed at the top of the table, with no cell repeated below."""
    fields = [describe(cell) for cell in cells]
    telling = any(field.role in ("id", "name", "parent", "path", "description") or field.subs for field in fields)
    if not unique:
        return telling and score >= max(3, len(cells) / 2)
    if score >= 2 and (only_titles or telling or score > len(cells) / 2):
        return True
    all_known = all(field.role for field in fields)
    has_values = any(is_code(cell) and not field.plain for cell, field in zip(cells, fields, strict=True))
    clear = all_known or (only_titles and any(field.plain for field in fields))
    return telling and clear and not has_values and score >= max(1, len(cells) / 4)


def _check_widths(header: Row, body: Sequence[Row]) -> None:
    """Refuse a few rows that run past the header: a separator inside a name has shifted their cells."""
    width = max(i for i, cell in enumerate(header[1]) if cell) + 1
    longer = [(line, cells) for line, cells in body if any(cells[width:])]
    if longer and (len(longer) <= len(body) / 2 or describe(header[1][width - 1]).role in ("depth", "rank")):
        line, cells = longer[0]
        raise refusal(
            f"The row {some([cell for cell in cells if cell], 8)} has more cells than the header on line {header[0]}. "
            "Put quotes round a name that holds the separator, or give every column a header.",
            line,
        )


def _read_indented(table: Columns, headers: list[str], raw: Sequence[Row]) -> list[Entry]:
    """Read a table whose names are indented inside their cells."""
    names = table.having("name", "rank")
    if len(names) != 1 or len(raw) != len(table.lines):
        return []
    margins = [indent(cells[headers.index(names[0].header)]) for _, cells in raw]
    if sum(margin > margins[0] + 1 for margin in margins) < max(2, len(margins) / 3):
        return []
    entries = table.entries(next(iter(table.having("id")), None), names)
    return from_paths(nest(((margin,), entry) for margin, entry in zip(margins, entries, strict=True)))


def _read_headless(rows: list[Row], layout: str | None, language: str | None) -> list[Entry]:
    rows = _without_title(rows)
    if layout not in ("edges", "child-parent", "levels") and (table := _keyed_table(rows, language)):
        return read_columns(table, layout)
    if layout is None:
        body = _without_unknown_header(rows)
        # Under a header, columns are levels unless the rows link up.
        unlinked = {cells[0] for _, cells in body}.isdisjoint(cells[1] for _, cells in body)
        rows, layout = body, "levels" if body is not rows and unlinked else _choose_layout(body)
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


def _without_title(rows: list[Row]) -> list[Row]:
    """Drop a lone first cell that is set off by an empty row and never comes up again."""
    line, cells = rows[0]
    set_off = len(rows) > 2 and not any(cells[1:]) and rows[1][0] > line + 1 and rows[1][1][0]
    if not set_off or any(cells[0] in others for _, others in rows[1:]):
        return rows
    warn(f"Skipped {cells[0]!r} as a title. If it is a label, remove the empty row below it.", line)
    return rows[1:]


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


def _choose_layout(rows: list[Row]) -> str:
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

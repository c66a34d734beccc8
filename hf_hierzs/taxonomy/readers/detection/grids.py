"""From the cells of a CSV file or a sheet to a table: leaving out titles, remarks and footnotes."""

import re
from itertools import pairwise

from ...messages import refusal, some, warn
from ...words import is_sentence, loose, mostly
from ..columns import Columns, Detection
from ..entries import check_count
from ..grid import Grid, GridRow
from ..vocabulary import header_score, read_header
from .headers import find_header, numbered_repeats
from .headless import choose_layout, detect_headless
from .lines import detect_lines
from .tables import detect_table

# These do not say which end is the parent, so the rows must.
_EDGE_HEADERS = (["source", "target"], ["from", "to"], ["src", "dst"])
_PREDICATE = re.compile(r"(?:skos|rdfs?):|<?http://www.w3.org/.*(?:skos/core|rdf-schema|rdf-syntax-ns)#")


def detect_grid(grid: Grid, layout: str | None, language: str | None) -> Detection:
    """Find the header, if there is one, and then the layout of the rows below it."""
    check_count(len(grid.rows) - 1, "rows")
    grid.leave_out("comment or rule", filter(_is_remark, grid.rows))
    if grid.trim() < 2:
        return detect_lines(grid, layout)
    rows = grid.rows
    if len(rows[0].cells) == 3 and mostly(_PREDICATE.match(row.cells[1]) for row in rows[1:]):
        raise refusal("The rows are RDF triples. Export them as Turtle or RDF/XML, or as one row for each label.")
    if list(map(loose, rows[0].cells)) in _EDGE_HEADERS and len(rows) > 1:
        grid.leave_out("header", rows[:1])
        return detect_headless(grid, layout or choose_layout(grid.rows, headed=True), language)
    start = None if layout == "columns" else find_header([row.cells for row in rows])
    if start is None:
        _leave_out_footer(grid)
        return detect_headless(grid, layout, language)
    titles = rows[start].cells
    if sum(len(row.filled) >= len(rows[start].filled) for row in rows[:start]) > 2:
        warn(
            f"Read {some(titles)} as the header, and skipped the rows above. Move any labels below it.",
            rows[start].line,
        )
    grid.leave_out("above the header", rows[:start])
    grid.leave_out("header", (row for row in rows[start:] if row.cells == titles))
    if start and titles[0]:
        # Where a header takes two rows, a column may be named in the upper one only.
        titles = [cell or above for cell, above in zip(titles, rows[start - 1].cells, strict=True)]
    _check_widths(titles, rows[start].line, grid.rows)
    _leave_out_footer(grid)
    return detect_table(Columns(grid, numbered_repeats(titles), language), layout)


def _is_remark(row: GridRow) -> bool:
    """Tell whether a row is a comment, a code fence or the rule under a Markdown table's header."""
    is_rule = all(not cell.strip(" :-") for cell in row.cells)
    return is_rule or row.text.startswith("```") or (row.text.startswith("# ") and header_score(row.cells[1:]) < 1)


def _leave_out_footer(grid: Grid) -> None:
    """Leave out the notes below a table's only empty row, and point out other last rows that may be no labels."""
    rows = grid.rows
    if len(rows) < 3:
        return
    gaps = [i for i, (above, row) in enumerate(pairwise(rows), start=1) if row.line > above.last_line + 1]
    set_off = len(gaps) == 1 and gaps[0] > 1 and not any(any(row.cells[1:]) for row in rows[gaps[0] :])
    row = rows[gaps[0] if set_off else -1]
    first, *others = row.cells
    is_total = loose(first) in ("total", "grand total") and all(cell.isdecimal() for cell in others if cell)
    if set_off and (is_sentence(first) or re.search(r":\s|^[©*]", first)):
        warn(f"Skipped the notes from {first[:80]!r} on. If they are labels, remove the empty row above.", row.line)
        grid.leave_out("note below the table", rows[gaps[0] :])
    elif is_total or (set_off and gaps[0] == len(rows) - 1):
        warn(f"Read {first!r} as a label. If it is a note or a total, remove its row.", row.line)


def _check_widths(titles: list[str], line: int, rows: list[GridRow]) -> None:
    """Refuse a few rows that run past the header: a separator inside a name has shifted their cells."""
    width = max(i for i, title in enumerate(titles) if title) + 1
    longer = [row for row in rows if any(row.cells[width:])]
    if longer and (len(longer) <= len(rows) / 2 or read_header(titles[width - 1]).kind in ("depth", "rank")):
        raise refusal(
            f"The row {some(longer[0].filled, 8)} has more cells than the header on line {line}. "
            "Put quotes round a name that holds the separator, or give every column a header.",
            longer[0].line,
        )

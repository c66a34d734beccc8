"""From the cells of a CSV file or a sheet to a table: leaving out titles, remarks and footnotes."""

import re
from collections.abc import Sequence
from itertools import pairwise

from ..messages import refusal, some, warn
from ..words import is_sentence, loose, tidy
from .columns import ITEM, Columns
from .entries import Entry, check_count
from .fields import describe, header_score
from .headers import find_header, numbered_repeats
from .headless import Row, choose_layout, read_headless
from .lines import read_lines
from .markers import indent
from .outline import nest
from .paths import from_paths
from .tables import read_columns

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
        return read_headless(rows[1:], layout or choose_layout(rows[1:]), language)
    start = find_header([cells for _, cells in rows])
    if start is None:
        return read_headless(_without_footer(rows), layout, language)
    headers = rows[start][1]
    for i, header in enumerate(headers):
        if describe(header).role in ("synonyms", "children"):
            for (_, cells), (_, typed) in zip(rows[start + 1 :], raw[start + 1 :], strict=True):
                cells[i] = ITEM.join(map(tidy, typed[i].split("\n")))
    body = [row for row in rows[start + 1 :] if row[1] != headers]
    if start and headers[0]:
        # Where a header takes two rows, a column may be named in the upper one only.
        headers = [cell or above for cell, above in zip(headers, rows[start - 1][1], strict=True)]
    _check_widths((rows[start][0], headers), body)
    headers, body = numbered_repeats(headers), _without_footer(body)
    table = Columns(headers, body, language)
    if not table.having("parent", "children", "depth") and (
        entries := _read_indented(table, headers, raw[start + 1 : start + 1 + len(body)])
    ):
        return entries
    return read_columns(table, layout)


def _shown(cell: str) -> str:
    """Tidy a cell. Publishers write `="01"` so that a spreadsheet keeps the zero."""
    text = tidy(cell)
    return text[2:-1] if text.startswith('="') and re.fullmatch(r'="[^"]*"', text) else text


def _without_footer(body: list[Row]) -> list[Row]:
    """Drop the notes below a table's only empty row, and point out other last rows that may be no labels."""
    gaps = [i for i, (above, row) in enumerate(pairwise(body), start=1) if row[0] > above[0] + 1]
    set_off = len(gaps) == 1 and gaps[0] > 1 and not any(any(cells[1:]) for _, cells in body[gaps[0] :])
    if len(body) < 3:
        return body
    line, (first, *others) = body[gaps[0] if set_off else -1]
    if set_off and (is_sentence(first) or re.search(r":\s|^[©*]", first)):
        warn(f"Skipped the notes from {first[:80]!r} on. If they are labels, remove the empty row above.", line)
        return body[: gaps[0]]
    is_total = loose(first) in ("total", "grand total") and all(cell.isdecimal() for cell in others if cell)
    if is_total or (set_off and gaps[0] == len(body) - 1):
        warn(f"Read {first!r} as a label. If it is a note or a total, remove its row.", line)
    return body


def _is_remark(cells: Sequence[str]) -> bool:
    """Tell whether a row is a comment, a code fence or the rule under a Markdown table's header."""
    is_rule = all(not cell.strip(" :-") for cell in cells)
    return is_rule or cells[0].startswith("```") or (cells[0].startswith("# ") and header_score(cells[1:]) < 1)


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
    if len(names) != 1 or [line for line, _ in raw] != table.lines:
        return []
    margins = [indent(cells[headers.index(names[0].header)]) for _, cells in raw]
    if sum(margin > margins[0] + 1 for margin in margins) < max(2, len(margins) / 3):
        return []
    entries = table.entries(next(iter(table.having("id")), None), names)
    return from_paths(nest(((margin,), entry) for margin, entry in zip(margins, entries, strict=True)))

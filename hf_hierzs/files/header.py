"""From a grid to a table: finding the header under any titles, and matching each row's cells to it."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, zip_longest

from .cells import as_text, is_blank
from .delimited import Cells, Delimited
from .names import USUAL_NAMES, column_key
from .rows import Table, TableRow
from .workbook import Sheet

MAX_COLUMNS = 16_384
HEADER_WITHIN = 30

RowTest = Callable[[list[str]], bool | None]


def find_header(rows: Sequence[Cells], score: Callable[[list[str]], float], sure: float = math.inf) -> int | None:
    """Return the position of the row that best reads as a header, or None. Titles and notes may stand above it.

    `score` counts the known column names among a row's cells. Fewer than `sure` count only where a table could start.
    """
    best, best_score = None, 0.0
    for i, row in enumerate(rows[:HEADER_WITHIN]):
        merit = score([as_text(value).strip() for value in row.values])
        is_first = all(_filled(above) < _filled(row) or _is_note(above) for above in rows[:i])
        if merit > best_score and (merit >= sure or is_first or (i <= 5 and row.line > rows[i - 1].last_line + 1)):
            best, best_score = i, merit
    return best


def _is_note(row: Cells) -> bool:
    return as_text(row.values[0]).endswith(":") or is_split_prose(row.values)


def familiar_header(rows: Sequence[Cells], expected: Sequence[str]) -> int | None:
    """Return the position of a header of texts and labels, if one has a usual or an `expected` name."""
    known = {*USUAL_NAMES, *map(column_key, expected)}
    if [column_key(as_text(value)) for value in rows[0].values] == ["text"]:
        return 0
    full = rows[_first_full(rows)].values

    def score(cells: list[str]) -> int:
        keys = [column_key(cell) for cell in cells if 0 < len(cell) < 200]
        # Above several columns a lone `Comments` is a title, unless they are only texts cut at their commas.
        is_title = len(keys) == 1 < len(full) and keys != ["text"] and not is_split_prose(full)
        return 0 if is_title or any(map(str.isdigit, cells)) else sum(key in known for key in keys)

    return find_header(rows, score)


def _first_full(rows: Sequence[Cells]) -> int:
    """Return the position of the first row that is about as full as those below it."""
    sizes = [_filled(row) for row in rows]
    width = sorted(sizes)[len(sizes) * 3 // 4]
    if width == 1 and len(rows) > 1 and rows[1].line > rows[0].last_line + 1 and _reads_as_data(rows[0].values[0]):
        return 1
    return next((i for i, size in enumerate(sizes[:HEADER_WITHIN]) if size >= min(width, 2) and size * 2 > width), 0)


def grid_table(
    grid: Delimited | Sheet, name: str, expected: Sequence[str] = (), is_data: RowTest | None = None
) -> Table:
    """Return the table in `grid`. `expected` and `is_data` are as for `read_table`."""
    sample = list(islice(filter(_filled, grid), 200))
    if not sample:
        raise ValueError(f"{name} is empty. It needs a header row, then a row for each text.")
    familiar = familiar_header(sample, expected)
    position = _first_full(sample) if familiar is None else familiar
    header, body = sample[position], sample[position + 1 :]
    is_headless = False if familiar is not None else is_data and is_data(list(map(as_text, header.values)))
    if is_headless:
        header, body = Cells(header.line - 1, [""] * len(header.values)), sample[position:]
    if header.problem:
        raise ValueError(f"{name}, line {header.line}: {header.problem}.")
    # A single column has no other cells to show that its first one is different.
    lone_phrase = len(header.values) == 1 and re.search(r"\S[\s,;]+\S", as_text(header.values[0]))
    is_doubtful = is_headless is None and (position or lone_phrase or any(map(_reads_as_data, header.values)))
    above = [row for row in sample[:position] if _filled(row) > 1 and not _is_note(row)]
    under_cells = any(row.line + 1 == header.line or _filled(row) >= _filled(header) for row in above)
    if is_doubtful or under_cells:
        warnings.warn(
            f"{name}: line {header.line} was read as the header, so it and any lines above it are not data. "
            "If that is wrong, put a row of column names on top.",
            stacklevel=2,
        )
    delimiter = grid.delimiter if isinstance(grid, Delimited) else None
    reach = max(i for row in [header, *body] for i, value in enumerate(row.values, 1) if not is_blank(value))
    columns = _column_names(header, min(reach, len(header.values)) if delimiter else reach, name)
    # Rows may all end in the same spare delimiters. One longer row, though, means that its cells have shifted.
    usual = Counter(len(row.values) for row in body or [header]).most_common(1)[0][0]
    widths = {len(columns), len(header.values), max(usual, len(columns)) if reach == len(columns) else len(columns)}

    def to_row(line: int, values: list, problem: str) -> TableRow:
        spare = not all(map(is_blank, values[len(columns) :]))
        if delimiter and len(header.values) == 1:
            # With one column nothing needs separating, and programs do not quote the commas.
            values, spare = [delimiter.join(values)], False
        elif not problem and (spare or (delimiter and len(values) not in widths and len(columns) > 1)):
            advice = f"Quote any cell that holds {delimiter!r}, and give every column a cell"
            problem = f"the row has {len(values)} cells and the header has {len(columns)}. "
            problem += advice if delimiter else "Name every column"
        if spare:
            last = len(columns) - 1
            values = [*values[:last], (delimiter or " ").join(map(as_text, values[last:]))]
        return TableRow(f"line {line}", dict(zip_longest(columns, values[: len(columns)])), problem)

    def rows() -> Iterator[TableRow]:
        # A blank row is layout, except between the rows of a single column, where it is a blank text.
        blank_lines: list[int] = []
        for cells in grid.rows_below(header.line):
            if len(cells.values) == len(columns) > 1 and not is_blank(cells.values[0]):  # nearly every row
                yield TableRow(f"line {cells.line}", dict(zip(columns, cells.values, strict=True)), cells.problem)
            elif not all(map(is_blank, cells.values)) or (len(columns) == 1 and delimiter and len(cells.values) == 1):
                yield from (to_row(line, [], "") for line in blank_lines)
                blank_lines.clear()
                yield to_row(*cells)
            elif len(columns) == 1:
                blank_lines.append(cells.line)

    if isinstance(grid, Sheet):
        return Table(name, "xlsx", columns, rows, sheet=grid)
    return Table(name, "tsv" if delimiter == "\t" else "csv", columns, rows)


def _filled(row: Cells) -> int:
    return sum(not is_blank(value) for value in row.values)


def _reads_as_data(value: object) -> bool:
    text = as_text(value).strip()
    return len(text.split()) > 2 or text.replace(".", "").isdigit()


def is_split_prose(cells: Sequence[object]) -> bool:
    """Say whether a space follows a delimiter, as it follows a comma in a sentence."""
    return any(isinstance(cell, str) and cell.startswith(" ") for cell in cells[1:])


def _column_names(header: Cells, width: int, name: str) -> list[str]:
    if width > MAX_COLUMNS:
        raise ValueError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    columns: dict[str, None] = {}
    for number, value in zip_longest(range(1, width + 1), header.values[:width]):
        column = given = as_text(value).strip() or f"column_{number}"
        while column in columns:
            column = f"{column}_{number}"
        if column != given:
            warnings.warn(f"{name} has two columns named {given!r}; the later one is now {column!r}.", stacklevel=2)
        columns[column] = None
    return list(columns)

"""From a grid to a table: finding the header under any titles, and matching each row's cells to it."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

from .cells import as_text, is_blank
from .delimited import Cells, Delimited
from .names import BODY_NAMES, LABEL_NAMES, TITLE_NAMES, column_key
from .rows import Table, TableRow
from .workbook import Sheet

MAX_COLUMNS = 16_384
_MAX_TITLES = 20


def grid_table(grid: Delimited | Sheet, name: str, expected: Sequence[str] = ()) -> Table:
    """Return the table in `grid`. `expected` are column names that the user gave, which mark the header."""
    sample = list(islice(filter(_filled, grid), 200))
    if not sample:
        raise ValueError(f"{name} is empty. It needs a header row, then a row for each text.")
    known = {*BODY_NAMES, *TITLE_NAMES, *LABEL_NAMES, "id", *map(column_key, expected)}
    position = _header_position(sample, known)
    header, body = sample[position], sample[position + 1 :]
    if header.problem:
        raise ValueError(f"{name}, line {header.line}: {header.problem}.")
    # A single column has no other cells to show that its first one is different.
    lone_phrase = len(header.values) == 1 and re.search(r"\S[\s,;]+\S", as_text(header.values[0]))
    unfamiliar = not _names_in(header, known) and (position or lone_phrase or any(map(_reads_as_data, header.values)))
    if unfamiliar or any(_filled(row) > 1 and row.line + 1 == header.line for row in sample[:position]):
        warnings.warn(
            f"{name}: line {header.line} was read as the header, so it and any lines above it are not data. "
            "If that is wrong, put a row of column names on top.",
            stacklevel=2,
        )
    delimiter = grid.delimiter if isinstance(grid, Delimited) else None
    reach = max(map(_reach, [header, *body]))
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
            problem = f"the row has {len(values)} cells and the header has {len(columns)}. " + (
                f"Quote any cell that holds {delimiter!r}, and give every column a cell"
                if delimiter
                else "Name every column"
            )
        if spare:
            last = len(columns) - 1
            values = [*values[:last], (delimiter or " ").join(map(as_text, values[last:]))]
        return TableRow(f"line {line}", dict(zip_longest(columns, values[: len(columns)])), problem)

    def rows() -> Iterator[TableRow]:
        # A blank row is layout, except between the rows of a single column, where it is a blank text.
        last = header.line
        waiting = 0
        for cells in grid.rows_below(header.line):
            if not all(map(is_blank, cells.values)) or (len(columns) == 1 and delimiter and len(cells.values) == 1):
                if len(columns) == 1:
                    yield from (to_row(line, [], "") for line in range(last - waiting + 1, last + 1))
                waiting = 0
                yield to_row(*cells)
            else:
                waiting, last = waiting + 1, cells.line

    return Table(name, "xlsx" if delimiter is None else "tsv" if delimiter == "\t" else "csv", columns, rows)


def _filled(row: Cells) -> int:
    return sum(not is_blank(value) for value in row.values)


def _reach(row: Cells) -> int:
    return max((i for i, value in enumerate(row.values, 1) if not is_blank(value)), default=0)


def _names_in(row: Cells, known: set[str]) -> int:
    return sum(isinstance(value, str) and len(value) < 200 and column_key(value) in known for value in row.values)


def _reads_as_data(value: object) -> bool:
    text = as_text(value).strip()
    return len(text.split()) > 2 or text.replace(".", "").isdigit()


def _header_position(sample: list[Cells], known: set[str]) -> int:
    """Return the first row that is about as full as those below it, unless familiar names mark another."""
    top = sample[:_MAX_TITLES]
    sizes = [_filled(row) for row in sample]
    width = sorted(sizes)[len(sizes) * 3 // 4]
    first = next((i for i in range(len(top)) if sizes[i] >= min(width, 2) and sizes[i] * 2 > width), 0)
    after_gap = [i > 0 and row.line > top[i - 1].line + 1 for i, row in enumerate(top)]
    names = [0 if any(map(_is_number, row.values)) else _names_in(row, known) for row in top]
    # Below a lone `text`, the row `Question, please` is a text.
    is_prose = names[first] == 1 and any(names[:first]) and _split_prose(top[first])
    if names[first] and not is_prose:
        # `Name:, Ann` above the table is a note, and the real header is as full and has more familiar names.
        later = (i for i in range(first, len(top)) if after_gap[i] and sizes[i] >= sizes[first])
        return next((i for i in later if names[i] > names[first]), first)
    for i in (i for i, count in enumerate(names) if count):
        is_text = sizes[i] == 1 and column_key(as_text(top[i].values[0])) == "text"
        if i < first and sizes[i] == 1 and not is_text and not _split_prose(top[first]):
            continue  # a title such as `Comments`, not the header of one column whose texts have commas
        if i < first or (after_gap[i] and i <= 5) or (is_text and i <= 2) or sizes[i] > max(sizes[:i]):
            return i
    return 1 if width == 1 and after_gap[1:2] == [True] and _reads_as_data(top[0].values[0]) else first


def _split_prose(row: Cells) -> bool:
    return any(isinstance(value, str) and value.startswith(" ") for value in row.values[1:])


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and value.strip().isdigit())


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

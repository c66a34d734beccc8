"""The one reader of users' records: it recognises the format and hands over to that format's module."""

import json
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice

from .atomic import StrPath
from .delimited import Delimited
from .header import grid_table
from .names import BODY_NAMES, LABEL_NAMES, TITLE_NAMES, column_key
from .records import json_lines_table, json_table
from .rows import Table, TableRow
from .text import BAD_BYTE, bad_bytes, find_encoding, first_bytes, read_lines, suffix_of
from .workbook import Sheet, is_workbook


def read_table(
    path: StrPath,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    expected: Sequence[str] = (),
    name: str | None = None,
) -> Table:
    """Open a CSV, TSV, JSON, JSON Lines, Parquet or xlsx file, or one with a text a line; gzipped or not.

    `expected` are column names known to be there, which helps to find the header. `name` stands for the path in
    messages. A file of lines has the one column `text`. All formats but JSON are streamed.
    """
    name, suffix = name or str(path), suffix_of(path)
    if is_parquet(path):
        from .parquet import parquet_table

        return parquet_table(path, name)
    if is_workbook(path):
        return grid_table(Sheet(path, sheet, set(map(column_key, expected)) or BODY_NAMES), name, expected)
    encoding = find_encoding(path, encoding)
    if suffix in (".parquet", ".xlsx"):
        raise ValueError(f"{name} is not a real {suffix} file. If it is CSV or JSON, give it that suffix.")
    if suffix in (".html", ".htm", ".xml", ".yaml", ".yml", ".xls"):
        raise ValueError(f"{name}: records cannot be read from {suffix} files. Save them as CSV, xlsx or JSON Lines.")
    if delimiter:
        return grid_table(Delimited(path, encoding, delimiter), name, expected)
    lines = list(islice((line.strip() for _, line in read_lines(path, encoding) if line.strip()), 20))
    if format := _json_format(lines, suffix):
        return (json_lines_table if format == "jsonl" else json_table)(path, name, encoding)
    grid = Delimited(path, encoding)
    # A pipe has no suffix, and a first line of just `text` there is a header.
    if suffix in (".csv", ".tsv", ".tab", ".psv") or _has_header(grid, expected if suffix else [*expected, "text"]):
        return grid_table(grid, name, expected)
    return _lines_table(path, name, encoding)


def is_parquet(path: StrPath) -> bool:
    """Tell Parquet from a text that starts with the same four letters: in Parquet, control bytes follow."""
    head = first_bytes(path, 8)
    return head.startswith(b"PAR1") and (suffix_of(path) == ".parquet" or b"\x15" in head[4:])


def _json_format(lines: list[str], suffix: str) -> str | None:
    """Go by the content, since JSON Lines is often named `.json` and a pipe has no name."""
    named = suffix in (".json", ".jsonl", ".ndjson")
    if not lines:
        return "jsonl" if named else None
    opens = lines[0] in ("[", "{", "[{") or lines[0].startswith(('[{"', '["', '{"', '{ "', "[ {"))
    if not named and not (opens and suffix not in (".csv", ".tsv")):
        return None
    whole = [_is_json(line) for line in lines]
    if suffix in (".jsonl", ".ndjson") and lines[0] not in ("[", "{", "[{") and not lines[0].startswith("[{"):
        return "jsonl"
    one_a_line = len(lines) > 1 and not lines[0].startswith("[") and (whole[0] or sum(whole) * 2 > len(lines))
    return "jsonl" if one_a_line else "json"


def _is_json(line: str) -> bool:
    try:
        json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def _has_header(grid: Delimited, expected: Sequence[str]) -> bool:
    """Tell a table from one text a line, where the suffix does not say."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a doubt about quotes matters only if this is a table
        rows = [row.values for row in islice(grid, 50) if row.values]
    grid.warned = False
    wanted = set(map(column_key, expected))
    if any(len(row) == 1 and column_key(row[0]) in wanted for row in rows[:1]):
        return True
    for i, row in enumerate(rows[:5]):
        named = (wanted | BODY_NAMES | TITLE_NAMES).intersection(map(column_key, row))
        familiar = (wanted | BODY_NAMES | TITLE_NAMES | LABEL_NAMES | {"id"}).intersection(map(column_key, row))
        if any(cell.startswith(" ") for cell in row[1:]) and len(familiar) < 2 and not named & wanted:
            continue  # a sentence such as `Question, please`
        if len(row) > 1 and named and sum(len(below) == len(row) for below in rows[i:]) * 2 > len(rows[i:]):
            return True
    if len(rows) < 2 or len(rows[0]) < 2 or len({len(row) for row in rows}) > 1:
        return False
    if grid.delimiter == "\t":
        return True
    if any(cell.startswith(" ") for row in rows for cell in row[1:]):
        return False  # in prose, a space follows the comma
    # In any language, a header shows as a word above a column of numbers or dates.
    has_digits = [[any(map(str.isdigit, cell)) for cell in column] for column in zip(*rows, strict=True)]
    if not any(column[0] for column in has_digits) and any(all(column[1:]) for column in has_digits):
        return True
    warnings.warn(
        f"{grid.path} was read as one text a line, though each line has {len(rows[0])} parts between "
        f"{grid.delimiter!r}. If it is a table with a header, say so with --delimiter.",
        stacklevel=3,
    )
    return False


def _lines_table(path: StrPath, name: str, encoding: str) -> Table:
    def rows() -> Iterator[TableRow]:
        done = 0
        for number, line in read_lines(path, encoding):
            if line.strip():  # blank lines keep their rows, except those that end the file
                yield from (TableRow(f"line {blank}", {"text": ""}) for blank in range(done + 1, number))
                text = line.rstrip("\r\n").replace(BAD_BYTE, "\ufffd")
                yield TableRow(f"line {number}", {"text": text}, bad_bytes(encoding) if BAD_BYTE in line else "")
                done = number

    return Table(name, "lines", ["text"], rows)

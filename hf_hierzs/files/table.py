"""The one reader of users' records: it recognises the format and hands over to that format's module."""

import json
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice

from .atomic import StrPath
from .delimited import Delimited, TextRows, text_rows
from .header import RowTest, familiar_header, grid_table, is_split_prose
from .names import BODY_NAMES, USUAL_NAMES, column_key, matching_column
from .records import json_lines_table, json_table
from .rows import Table, TableRow
from .text import BAD_BYTE, bad_bytes, find_encoding, first_bytes, read_lines, suffix_of
from .workbook import Sheet, is_workbook

_FASTTEXT = re.compile(r"(?<!\S)__label__([^\s,]+),?")


def read_table(
    path: StrPath,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    expected: Sequence[str] = (),
    is_data: RowTest | None = None,
    name: str | None = None,
) -> Table:
    """Open a CSV, TSV, JSON, JSON Lines, Parquet or xlsx file, or one with a text a line; gzipped or not.

    `expected` are column names known to be there, which helps to find the header. If `is_data` holds for the
    cells of the would-be header, there is none, and the columns are `column_1` and so on; None is "cannot tell".
    `name` stands for the path in messages. All formats but JSON are streamed.
    """
    name, suffix = name or str(path), suffix_of(path)
    if is_parquet(path):
        from .parquet import parquet_table

        return parquet_table(path, name)
    if is_workbook(path):
        return grid_table(Sheet(path, sheet, set(map(column_key, expected)) or BODY_NAMES), name, expected, is_data)
    encoding = find_encoding(path, encoding)
    if suffix in (".parquet", ".xlsx"):
        raise ValueError(f"{name} is not a real {suffix} file. If it is CSV or JSON, give it that suffix.")
    if suffix in (".html", ".htm", ".xml", ".yaml", ".yml", ".xls"):
        raise ValueError(f"{name}: records cannot be read from {suffix} files. Save them as CSV, xlsx or JSON Lines.")
    if delimiter:
        return grid_table(Delimited(path, encoding, delimiter), name, expected, is_data)
    lines = list(islice((line.strip() for _, line in read_lines(path, encoding) if line.strip()), 20))
    if format := _json_format(lines, suffix):
        return (json_lines_table if format == "jsonl" else json_table)(path, name, encoding)
    if suffix != ".csv" and sum(_FASTTEXT.search(line) is not None for line in lines) * 2 > len(lines):
        return Table(name, "lines", ["text", "labels"], lambda: map(_with_fasttext_labels, _line_rows(path, encoding)))
    grid = Delimited(path, encoding)
    # A pipe has no suffix, and a first line of just `text` there is a header.
    if suffix in (".csv", ".tsv", ".tab", ".psv") or _has_header(grid, expected if suffix else [*expected, "text"]):
        return grid_table(grid, name, expected, is_data)
    return Table(name, "lines", ["text"], lambda: _line_rows(path, encoding))


def read_grid(path: StrPath, sheet: str | int | None = None) -> TextRows:
    """Return the line number and cells of each row of a CSV, TSV or xlsx file that is not blank."""
    return text_rows(Sheet(path, sheet).as_shown() if is_workbook(path) else Delimited(path), path)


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
    sample = grid.sample()
    rows = [row.values for row in sample]
    if sample and (position := familiar_header(sample, expected)) is not None:
        header, *body = rows[position:]
        is_expected = any(matching_column(name, header) for name in expected)
        if len(header) == 1:
            return position == 0 and is_expected
        # `Question, please` is a sentence, and `id, text` a header.
        num_usual = sum(column_key(cell) in USUAL_NAMES for cell in header)
        is_sentence = is_split_prose(header) and not is_expected and num_usual < 2
        if not is_sentence and sum(len(row) == len(header) for row in body) * 2 >= len(body):
            return True
    if len(rows) < 2 or len(rows[0]) < 2 or len({len(row) for row in rows}) > 1:
        return False
    if grid.delimiter == "\t":
        return True
    if any(map(is_split_prose, rows)):
        return False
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


def _line_rows(path: StrPath, encoding: str) -> Iterator[TableRow]:
    done = 0
    for number, line in read_lines(path, encoding):
        if line.strip():  # blank lines keep their rows, except those that end the file
            yield from (TableRow(f"line {blank}", {"text": ""}) for blank in range(done + 1, number))
            text = line.rstrip("\r\n").replace(BAD_BYTE, "\ufffd")
            yield TableRow(f"line {number}", {"text": text}, bad_bytes(encoding) if BAD_BYTE in line else "")
            done = number


def _with_fasttext_labels(row: TableRow) -> TableRow:
    """Move the words `__label__name` of a line into a column of their own."""
    line = row.values["text"]
    return row._replace(values={"text": _FASTTEXT.sub("", line).strip(), "labels": _FASTTEXT.findall(line) or None})

"""The one writer of users' records."""

import csv
import datetime
import gzip
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from decimal import Decimal
from itertools import chain, repeat, zip_longest
from pathlib import Path
from typing import IO, Any, NamedTuple

from .atomic import StrPath
from .cells import as_text, escaped, to_json
from .header import MAX_COLUMNS
from .outputs import writing
from .text import suffix_of

XLSX_ROWS = 1_048_575
XLSX_CELL = 32_767

Records = Iterable[Mapping[str, Any]]

_FORMATS = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json"}
_BINARY_FORMATS = {".parquet": "parquet", ".xlsx": "xlsx"}
# A spreadsheet that splits at another delimiter would see a formula start here.
_INNER_FORMULA = re.compile(r"[;,\t]\s*[=+\-@]")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LIKE_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")  # Excel would read `_x000D_` as a carriage return
_INSTEAD = "Write CSV, JSON Lines or Parquet instead."


class CellLook(NamedTuple):
    number_format: str | None
    link: Any


class Looks(NamedTuple):
    """For a workbook: the width of columns and whether they are hidden, by number, and the first cells of each row."""

    columns: dict[int, tuple[float, bool]]
    rows: Iterator[list[CellLook]]


def output_format(path: StrPath) -> str:
    """Return the format that the suffix of `path` asks for, or raise a ValueError."""
    if format := _FORMATS.get(suffix_of(path)) or _BINARY_FORMATS.get(Path(path).suffix.lower()):
        return format
    raise ValueError(
        f"Cannot tell which format to write {path} in. "
        "End its name with .csv, .tsv, .jsonl or .json (and .gz if you like), or with .parquet or .xlsx."
    )


def write_table(
    path: StrPath,
    columns: Sequence[str],
    rows: Records,
    *,
    types: Mapping[str, Any] | None = None,
    looks: Looks | None = None,
    writer: str | None = None,
) -> None:
    """Stream `rows` to `path` in the format its suffix names. The file appears whole or not at all.

    `types` gives Arrow types for some columns of a Parquet file; the others are inferred. See `writing` for `writer`.
    """
    format = output_format(path)
    with writing(path, writer) as temporary:
        if format == "parquet":
            from .parquet import write_parquet

            write_parquet(temporary, columns, rows, types or {})
        elif format == "xlsx":
            _write_xlsx(temporary, columns, rows, looks or Looks({}, repeat([])))
        else:
            with open(temporary, "wb") as file:
                zipped = str(path).lower().endswith(".gz")
                stream: Any = gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) if zipped else file
                # Without a BOM, Excel reads a CSV file in the local code page.
                with io.TextIOWrapper(stream, "utf-8-sig" if format in ("csv", "tsv") else "utf-8", newline="") as text:
                    write_text_table(text, format, columns, rows)


def write_text_table(stream: IO[str], format: str, columns: Sequence[str], rows: Records) -> None:
    """Write `csv`, `tsv`, `jsonl` or `json` to an open stream. In JSON a row has only the keys that it came with."""
    if format in ("csv", "tsv"):
        delimiter = "," if format == "csv" else "\t"
        plain = csv.writer(stream, delimiter=delimiter)
        quoting = csv.writer(stream, delimiter=delimiter, quoting=csv.QUOTE_ALL)
        for values in chain([columns], ([row.get(column) for column in columns] for row in rows)):
            cells = list(map(_inert, values))
            (quoting if _INNER_FORMULA.search("\0".join(cells)) else plain).writerow(cells)
        return
    records = (to_json({column: row[column] for column in columns if column in row}) for row in rows)
    if format == "jsonl":
        stream.writelines(f"{_one_line(record)}\n" for record in records)
        return
    stream.write("[")
    stream.writelines(f"{',' if i else ''}\n{record}" for i, record in enumerate(records))
    stream.write("\n]\n")


def _one_line(record: str) -> str:
    """Escape the characters that JSON allows in a string but that some readers take for a line end."""
    return record.replace("\x85", "\\u0085").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def _inert(value: Any) -> str:
    """Return a CSV cell, with an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, float) and not math.isnan(value):
        return repr(float(value))
    return escaped(value) if isinstance(value, str) else as_text(value)


def check_xlsx_row(number: int, values: Mapping[str, Any], place: str) -> None:
    """Raise a ValueError if `values` cannot be data row `number`, counted from 1, of a sheet."""
    if number > XLSX_ROWS:
        raise ValueError(f"An xlsx sheet holds {XLSX_ROWS:,} rows under its header, and there are more. {_INSTEAD}")
    if len(values) > MAX_COLUMNS:
        raise ValueError(f"An xlsx sheet holds {MAX_COLUMNS:,} columns, not {len(values):,}. {_INSTEAD}")
    for column, value in values.items():
        text = as_text(value)
        if len(text) > XLSX_CELL // 2 and (length := len(text.encode("utf-16-le")) // 2) > XLSX_CELL:
            raise ValueError(
                f"{place}: {column!r} has {length:,} characters, and an xlsx cell holds {XLSX_CELL:,}. {_INSTEAD}"
            )
        if control := _NOT_XML.search(text):
            raise ValueError(
                f"{place}: {column!r} has the control character {control[0]!r}, which xlsx cannot hold. {_INSTEAD}"
            )


def as_xlsx_text(text: str) -> str:
    """Return as much of `text` as a cell is sure to hold, with a space for each character that it cannot."""
    return _NOT_XML.sub(" ", text[: XLSX_CELL // 2])


def _write_xlsx(path: Path, columns: Sequence[str], rows: Records, looks: Looks) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    sheet.freeze_panes = "A2"
    for number, (width, is_hidden) in looks.columns.items():
        dimensions = sheet.column_dimensions[openpyxl.utils.get_column_letter(number)]
        dimensions.width, dimensions.hidden = width, is_hidden

    def cell(value: Any, look: CellLook | None = None) -> Any:
        if _is_native(value):
            written = WriteOnlyCell(sheet, value)
        elif isinstance(value, Decimal) and value.is_finite() and len(re.sub(r"\D", "", f"{value:f}")) <= 15:
            written = WriteOnlyCell(sheet, value)
            if decimals := len(f"{value:f}".partition(".")[2]):
                written.number_format = "0." + "0" * decimals
        elif text := as_text(value):
            written = WriteOnlyCell(sheet, _LIKE_ESCAPE.sub("_x005F_", text))
            written.data_type = "s"  # openpyxl would take "=1+1" for a formula and "#N/A" for an error
        else:
            return None
        if look is not None and look.link is not None:
            written.style, written.hyperlink = "Hyperlink", copy(look.link)
        if look is not None and look.number_format not in (None, "General"):
            written.number_format = look.number_format
        return written

    try:
        check_xlsx_row(0, {column: column for column in columns}, "The header")
        sheet.append([cell(column) for column in columns])
        for number, row in enumerate(rows, 1):
            values = {column: row.get(column) for column in columns}
            check_xlsx_row(number, values, f"Row {number}")
            sheet.append([cell(value, look) for value, look in zip_longest(values.values(), next(looks.rows))])
    except BaseException:
        with suppress(Exception):
            sheet.close()  # else its half-written XML raises again when collected
        raise
    book.save(path)


def _is_native(value: Any) -> bool:
    """Say whether Excel holds `value` without loss. It keeps 15 digits, no time zone, and no date before 1900."""
    if isinstance(value, int):
        return abs(value) < 10**15
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, datetime.timedelta):
        return value.days >= 0
    dated = isinstance(value, datetime.date | datetime.time)
    return dated and getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900

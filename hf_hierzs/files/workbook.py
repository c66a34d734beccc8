"""Reading one sheet of an xlsx workbook, through openpyxl.

Faster readers such as calamine give values without number formats or indents, which would lose the zeros of `007`.
"""

import datetime
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from .atomic import StrPath
from .delimited import Cells
from .names import column_key, listed
from .text import first_bytes, open_bytes

MAX_UNPACKED = 4_000_000_000
# How a workbook spells a control character, or the underscore of text that looks like such a spelling.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F)_")
# A formula that a script wrote and nothing has computed. A computed "" has the type `str`.
_UNCOMPUTED = rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f(?:[^<>]*/>|[^<>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'


def is_workbook(path: StrPath) -> bool:
    return first_bytes(path, 4) == b"PK\x03\x04"


class Sheet:
    """The rows of a sheet, read afresh by each iteration, without the empty cells that end them.

    `sheet` is a name or a number from 1. Left out, it is the first visible sheet that looks most like a table, which
    one does that has any of the column keys `marks` near its top. A warning names the other sheets with data.
    """

    def __init__(self, path: StrPath, sheet: str | int | None = None, marks: Collection[str] = ()) -> None:
        self.path = path
        with self.open() as book:
            self.name = self._likeliest(book, marks) if sheet is None else self._named(book, sheet)
            if cell := next(search_xml(book[self.name], _UNCOMPUTED), b"").decode():
                warnings.warn(
                    f"{path}: formulas such as that in {cell} have no saved value, and are read as empty. Open the "
                    "file in a spreadsheet program and save it.",
                    stacklevel=2,
                )

    def _likeliest(self, book: Any, marks: Collection[str]) -> str:
        merits = {page.title: _merit(page, marks) for page in book.worksheets if page.sheet_state == "visible"}
        best = max(merits, key=merits.__getitem__, default=book.worksheets[0].title)
        if others := [name for name, merit in merits.items() if any(merit) and name != best]:
            message = f"{self.path}: read the sheet {best!r}, not {listed(others)}. Name the sheet to choose."
            warnings.warn(message, stacklevel=3)
        return best

    def _named(self, book: Any, sheet: str | int) -> str:
        names = [page.title for page in book.worksheets]
        known = {str(i): name for i, name in enumerate(names, 1)} | {name.casefold(): name for name in names}
        if str(sheet).casefold() not in known:
            raise ValueError(f"{self.path} has no sheet {sheet!r}. Its sheets are {', '.join(map(repr, names))}.")
        return known[str(sheet).casefold()]

    def __iter__(self) -> Iterator[Cells]:
        with self.open() as book:
            yield from _rows(book[self.name])

    def as_shown(self) -> Iterator[Cells]:
        """Yield the rows with two spaces for each step of Excel's indent button, and `01.10` with its zeros."""
        with self.open() as book:
            yield from _rows(book[self.name], _shown)

    def rows_below(self, header: int) -> Iterator[Cells]:
        """Yield the rows after line `header`. A cell merged down a column gives its value to each of its rows."""
        held: dict[int, tuple[int, Any]] = {}  # by column: the merge's last line, and its value
        with self.open() as book:
            merges = _merges(book[self.name])
            for row in islice(_rows(book[self.name]), header, None):
                for column, last in merges.get(row.line, ()):
                    if column < len(row.values):
                        held[column] = last, row.values[column]
                held = {column: merge for column, merge in held.items() if merge[0] >= row.line}
                for column, (_, value) in held.items():
                    row.values.extend([None] * (column + 1 - len(row.values)))
                    row.values[column] = value
                yield row

    @contextmanager
    def open(self) -> Iterator[Any]:
        import openpyxl

        with open_bytes(self.path) as opened:
            stream = opened if isinstance(opened, io.BufferedReader) else io.BytesIO(opened.read(MAX_UNPACKED))
            try:
                if sum(part.file_size for part in zipfile.ZipFile(stream).infolist()) > MAX_UNPACKED:
                    raise ValueError(f"it unpacks to more than {MAX_UNPACKED:,} bytes, the limit")
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
                    book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            except (zipfile.BadZipFile, zlib.error, KeyError, OSError, SyntaxError, TypeError, ValueError) as error:
                raise self._unreadable(error) from None
            try:
                yield book
            except (zipfile.BadZipFile, zlib.error, SyntaxError) as error:
                raise self._unreadable(error) from None
            finally:
                book.close()

    def _unreadable(self, error: Exception) -> ValueError:
        return ValueError(f"{self.path} cannot be read as an xlsx workbook ({error}). Save it as .xlsx or CSV.")


def _merit(page: Any, marks: Collection[str]) -> tuple[bool, bool, int]:
    """Rank a sheet, so that a cover sheet with a few lines of notes loses to the data behind it."""
    rows = [row.values for row in islice(_rows(page), 200) if row.values][:10]
    marked = any(isinstance(value, str) and column_key(value) in marks for row in rows for value in row)
    return marked, sum(len(row) > 1 for row in rows) > 1, min(len(rows), 5)


def _merges(page: Any) -> dict[int, set[tuple[int, int]]]:
    """Return, by first line, the column (from 0) and last line of each merged range."""
    from openpyxl.utils import column_index_from_string

    merges: dict[int, set[tuple[int, int]]] = {}
    for column, first, last in search_xml(page, rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"'):
        merges.setdefault(int(first), set()).add((column_index_from_string(column.decode()) - 1, int(last)))
    return merges


def search_xml(page: Any, pattern: bytes) -> Iterator[Any]:
    """Yield matches, some twice, in a sheet's XML, for what openpyxl's streaming mode has no public way to."""
    with page._get_source() as xml:
        block = b""
        while more := xml.read(1 << 20):
            block = block[-10_000:] + more  # a formula has at most 8,192 characters
            yield from re.findall(pattern, block)


def _rows(page: Any, read: Callable[[Any], Any] | None = None) -> Iterator[Cells]:
    page.reset_dimensions()  # some programs record a wrong size, which would hide rows
    for number, row in enumerate(page.iter_rows(), 1):
        values = list(map(read or _value, row))
        while values and values[-1] in (None, ""):
            values.pop()
        yield Cells(number, values)


def _shown(cell: Any) -> Any:
    value = _value(cell)
    if isinstance(value, float) and (zeros := re.fullmatch(r"0+\.(0+)", cell.number_format or "")):
        shown = f"{value:0{len(zeros[0])}.{len(zeros[1])}f}"
        return shown if float(shown) == value else value
    return "  " * int(cell.alignment.indent) + value if isinstance(value, str) and value else value


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), value) if "_x" in value else value
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return f"{value:0{len(cell.number_format)}d}"  # a code that Excel shows with its leading zeros
    if isinstance(value, datetime.datetime) and value.time() == datetime.time() and "h" not in cell.number_format:
        return value.date()
    return value

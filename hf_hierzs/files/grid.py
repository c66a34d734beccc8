"""A delimited file or a sheet as rows of text, for callers that find the header themselves."""

from collections.abc import Iterable

from .atomic import StrPath
from .cells import as_text
from .delimited import Cells, Delimited
from .workbook import Sheet, is_workbook


def read_grid(
    path: StrPath, *, sheet: str | int | None = None, encoding: str | None = None, delimiter: str | None = None
) -> list[tuple[int, list[str]]]:
    """Return the line number and cells of each row of a CSV, TSV or xlsx file that is not blank.

    Cells are not stripped, and rows may differ in length. Bad quoting or a bad byte is a ValueError naming its line.
    """
    grid = Sheet(path, sheet).as_shown() if is_workbook(path) else Delimited(path, encoding, delimiter)
    return _filled_rows(grid, path)


def split_text(text: str, path: StrPath, delimiter: str | None) -> list[tuple[int, list[str]]]:
    """Like `read_grid`, for the `text` of a delimited file that has been read from `path`."""
    return _filled_rows(Delimited(path, delimiter=delimiter, text=text), path)


def _filled_rows(grid: Iterable[Cells], path: StrPath) -> list[tuple[int, list[str]]]:
    rows = []
    for line, values, problem in grid:
        if problem:
            raise ValueError(f"{path}, line {line}: {problem}.")
        cells = [as_text(value) for value in values]
        if any(cell.strip() for cell in cells):
            rows.append((line, cells))
    return rows

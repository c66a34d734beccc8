"""A delimited file or a sheet as rows of text, for callers that find the header themselves."""

from .atomic import StrPath
from .cells import as_text
from .delimited import Delimited
from .workbook import Sheet, is_workbook


def read_grid(
    path: StrPath,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    text: str | None = None,
) -> list[tuple[int, list[str]]]:
    """Return the line number and cells of each row of a CSV, TSV or xlsx file that is not blank.

    `text` is the content of a delimited file, for a caller that has read it already. Cells are not stripped, and rows
    may differ in length. Bad quoting or a bad byte is a ValueError naming its line.
    """
    grid = Sheet(path, sheet).as_shown() if is_workbook(path) else Delimited(path, encoding, delimiter, text)
    rows = []
    for line, values, problem in grid:
        if problem:
            raise ValueError(f"{path}, line {line}: {problem}.")
        cells = [as_text(value) for value in values]
        if any(cell.strip() for cell in cells):
            rows.append((line, cells))
    return rows

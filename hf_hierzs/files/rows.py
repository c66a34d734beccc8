"""The one shape that every table is read into."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class TableRow(NamedTuple):
    """A row, where it is (`line 7`), and what is wrong with it. A bad row keeps what values could be read."""

    place: str
    values: dict[str, Any]
    problem: str = ""


@dataclass(frozen=True)
class Table:
    """Named columns, and rows that each iteration reads afresh.

    Iterating gives dicts, and raises a ValueError at a bad row. `rows()` gives every `TableRow`, bad or not.
    """

    name: str
    format: str
    columns: list[str]
    rows: Callable[[], Iterator[TableRow]]
    # Arrow fields, where the format records them.
    types: dict[str, Any] = field(default_factory=dict)
    # For a column of `datasets.ClassLabel`, the names that its numbers stand for.
    class_names: dict[str, list[str]] = field(default_factory=dict)
    # The `Sheet` that the rows come from, if the file is a workbook.
    sheet: Any = None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return ({column: row.values.get(column) for column in self.columns} for row in self.checked_rows())

    def checked_rows(self) -> Iterator[TableRow]:
        for row in self.rows():
            if row.problem:
                raise ValueError(f"{self.name}, {row.place}: {row.problem}.")
            yield row

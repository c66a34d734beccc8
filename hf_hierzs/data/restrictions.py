"""A column that gives each row the labels to keep to."""

from collections.abc import Iterator

from ..files import Table
from ..files.names import find_column
from ..taxonomy import Taxonomy
from .gold import GoldReader


def read_restrictions(table: Table, column: str, taxonomy: Taxonomy) -> Iterator[list[str]]:
    """Yield each row's label ids, spelled in any way that gold labels may be. A blank cell or a bad row has none."""
    column = find_column(column, table.columns, table.name)
    reader = GoldReader(taxonomy)
    for row in table.rows():
        try:
            yield [] if row.problem else reader.cell(row.values.get(column))
        except ValueError as error:
            raise ValueError(f"In {table.name}, {row.place}, column {column!r}: {error}") from None

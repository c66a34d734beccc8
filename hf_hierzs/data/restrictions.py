"""A column that gives each row the labels to keep to."""

import warnings
from collections.abc import Iterator, Sequence

from ..files import Table
from ..files.names import find_column
from ..taxonomy import Taxonomy
from ..taxonomy.messages import some
from .gold import GoldReader
from .old_gold import OldGoldReader, reader_for


def read_restrictions(
    table: Table, column: str, taxonomy: Taxonomy, rename: Sequence[tuple[str, str]] = ()
) -> Iterator[list[str]]:
    """Yield each row's label ids, spelled in any way that gold labels may be. A blank cell or a bad row has none.

    A label of another taxonomy stands for all those that `rename` leads it to, and if there are none, for any.
    """
    column = find_column(column, table.columns, table.name)
    cells = (row.values.get(column) for row in table.rows() if not row.problem)
    reader = reader_for(cells, taxonomy, rename, table.name) if rename else GoldReader(taxonomy)
    unmatched = set()
    for row in table.rows():
        cell = None if row.problem else row.values.get(column)
        if isinstance(reader, OldGoldReader) and not reader.is_missing(cell) and not reader.known(cell):
            unmatched.add(str(cell))
            cell = None
        try:
            yield reader.candidates(cell) if isinstance(reader, OldGoldReader) else reader.cell(cell)
        except ValueError as error:
            raise ValueError(f"In {table.name}, {row.place}, column {column!r}: {error}") from None
    if unmatched:
        warnings.warn(
            f"rename leads nowhere from {some(sorted(unmatched))}, so such rows may get any label.", stacklevel=1
        )

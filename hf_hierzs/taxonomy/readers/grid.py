"""The rows of a source, and the record of those that are left out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..words import tidy

# A cell is text or, in a record, a list of texts.
Cell = str | tuple[str, ...]


@dataclass(slots=True, eq=False)
class GridRow:
    """A row's line, its cells as they were typed, and the same cells as one tidy line each."""

    line: int
    typed: Sequence[Cell]
    cells: list[str]

    @property
    def text(self) -> str:
        """The first cell with its indentation, which for plain text is the whole line."""
        return str(self.typed[0])

    @property
    def last_line(self) -> int:
        return self.line + sum(cell.count("\n") for cell in self.typed)

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


class Grid:
    """Rows of cells. A row can only be removed with a reason, so that none is lost unseen."""

    def __init__(self, rows: Iterable[tuple[int, Sequence[Cell]]] = ()) -> None:
        self.rows = [GridRow(line, cells, list(map(_shown, cells))) for line, cells in rows]
        self.left_out: dict[str, list[int]] = defaultdict(list)

    def leave_out(self, reason: str, rows: Iterable[GridRow]) -> None:
        if gone := set(rows):
            self.left_out[reason] += sorted(row.line for row in gone)
            self.rows = [row for row in self.rows if row not in gone]

    def trim(self) -> int:
        """Drop the columns that are empty, give every row the same width, and return that width."""
        used = sorted({i for row in self.rows for i, cell in enumerate(row.cells) if cell})
        for row in self.rows:
            row.typed = [row.typed[i] if i < len(row.cells) else "" for i in used]
            row.cells = [row.cells[i] if i < len(row.cells) else "" for i in used]
        return len(used)


def _shown(cell: Cell) -> str:
    return "|".join(cell) if isinstance(cell, tuple) else tidy(cell)

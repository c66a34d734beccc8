"""A taxonomy as a spreadsheet that a person can edit, and that reads back as the same taxonomy."""

from collections.abc import Sequence

from ..files import write_table
from ..files.atomic import StrPath
from .graph import LabelGraph
from .readers.entries import TEXT_LISTS

COLUMNS = ("id", "name", "parents", "description", *TEXT_LISTS)


def write_sheet(taxonomy: LabelGraph, path: StrPath, writer: str | None = None) -> None:
    """Write one row a label, as CSV, TSV or xlsx."""
    rows = []
    for label in taxonomy.labels:
        parents = [*label.parents, "root"] if label.also_top else label.parents
        row = {"id": label.id, "name": label.name, "parents": _one_a_line(parents), "description": label.description}
        rows.append(row | {field: _one_a_line(getattr(label, field)) for field in TEXT_LISTS})
    write_table(path, COLUMNS, rows, writer=writer)


def _one_a_line(items: Sequence[str]) -> str:
    """End each item with a line break, so that a lone item with a comma in it is not read as several."""
    return "".join(" ".join(item.split()) + "\n" for item in items)

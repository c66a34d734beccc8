"""What an input sheet has besides values: number formats, links, and its columns' widths and visibility."""

import html
import re
from collections.abc import Iterator
from typing import Any

from ..files import Table
from ..files.workbook import search_xml
from ..files.writing import CellLook, Looks


def looks_of(table: Table) -> Looks | None:
    """Return the looks of a table that was read from a workbook, for `write_table`."""
    if table.sheet is None:
        return None
    with table.sheet.open() as book:
        page = book[table.sheet.name]
        links = _links(page)
        columns = {
            number: (float(found.get("width", 13)), found.get("hidden") in ("1", "true"))
            for found in _elements(page, "col")
            for number in range(int(found["min"]), min(int(found["max"]), len(table.columns)) + 1)
        }
    return Looks(columns, _rows(table, links))


def _rows(table: Table, links: dict[tuple[int, int], Any]) -> Iterator[list[CellLook]]:
    with table.sheet.open() as book:
        page = book[table.sheet.name]
        page.reset_dimensions()
        lines = enumerate(page.iter_rows(max_col=len(table.columns)), 1)
        for row in table.rows():
            line, cells = next(pair for pair in lines if f"line {pair[0]}" == row.place)
            yield [CellLook(cell.number_format, links.get((line, number))) for number, cell in enumerate(cells, 1)]


def _links(page: Any) -> dict[tuple[int, int], Any]:
    """Return the links that lead out of the workbook, by line and column from 1."""
    from openpyxl.packaging.relationship import get_dependents, get_rels_path
    from openpyxl.worksheet.cell_range import CellRange
    from openpyxl.worksheet.hyperlink import Hyperlink

    if not (found := [link for link in _elements(page, "hyperlink") if "id" in link]):
        return {}
    relationships = get_dependents(page.parent._archive, get_rels_path(page._worksheet_path))
    targets = {relationship.id: relationship.Target for relationship in relationships}
    return {
        place: Hyperlink(ref="", target=targets.get(link["id"]), location=link.get("location"))
        for link in found
        for place in CellRange(link["ref"]).cells
    }


def _elements(page: Any, tag: str) -> Iterator[dict[str, str]]:
    """Yield the attributes of a sheet's XML elements of one kind, which openpyxl's streaming mode does not give."""
    for element in search_xml(page, rb"<(?:\w+:)?%b ([^<>]*)>" % tag.encode()):
        yield {name: html.unescape(value) for name, value in re.findall(r'(\w+)="([^"]*)"', element.decode())}

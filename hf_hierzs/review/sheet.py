"""Picked texts as a spreadsheet to fill in, which `fit` reads back."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..data.columns import MODEL_LABELED
from ..data.output_columns import added_cells
from ..files import write_table
from ..files.outputs import writing
from ..files.writing import as_xlsx_text, output_format
from ..taxonomy import Taxonomy
from .source import Source, free_name, text_cells, text_id

NONE = "[]"
PROMPT = f"Choose a suggestion, or type any label's id or name. Put ; between several. {NONE} means that none fits."
WIDTHS = {"row": 7, "label": 26, "path": 34, "id": 16, "score": 19}
TEXT_WIDTH = 46
LINE_POINTS = 15
MAX_LINES = 14


def write_sheet(
    path: Path,
    source: Source,
    picked: Mapping[int, Mapping[str, Any]],
    answers: list[tuple[str, list[str]]],
    taxonomy: Taxonomy,
) -> None:
    """Write the `picked` rows of `source`, each with the suggestions of its result, and then the earlier `answers`."""
    ranks = range(1, max(1, *(len(result["suggestions"]) for result in picked.values())) + 1)
    # The paths stand together, so that a list can offer them.
    suggestions = [f"suggestion_{rank}_{part}" for part in ("path", "id", "score") for rank in ranks]
    texts = list(text_cells(source.texts[min(picked)]))
    shown = [column for column in texts if column in source.text_columns] or texts
    columns = list(dict.fromkeys(["row", *shown, "label", *suggestions, *texts]))
    # `fit` would take a source's own labels, and the marks of who made them, for this sheet's.
    reserved = [*columns, "labels", "predicted_id", "predicted_labels", "corrected", MODEL_LABELED]
    others = {column: free_name(column, reserved, "source_") for column in source.other_columns}

    def text_row(text: str, index: int | None) -> dict[str, Any]:
        if index is None:
            return text_cells(text)
        return {"row": index + 1} | text_cells(text) | {name: source.rows[index].get(c) for c, name in others.items()}

    rows = [_suggestion_cells(result) | text_row(source.texts[index], index) for index, result in picked.items()]
    rows += [text_row(text, source.first_row.get(text_id(text))) | _answer(ids, taxonomy) for text, ids in answers]
    is_workbook = output_format(path) == "xlsx"
    if is_workbook:
        rows = [{name: as_xlsx_text(v) if isinstance(v, str) else v for name, v in row.items()} for row in rows]
    with writing(path, None if answers else "pick") as temporary:
        write_table(temporary, [*columns, *others.values()], rows)
        if is_workbook:
            _make_fillable(temporary, len(shown), len(ranks))


def _suggestion_cells(result: Mapping[str, Any]) -> dict[str, Any]:
    cells = {column: cell for column, cell in added_cells(result).items() if column.startswith("suggestion_")}
    return {"label": None} | cells | {name: round(cell, 2) for name, cell in cells.items() if name.endswith("_score")}


def _answer(labels: Sequence[str], taxonomy: Taxonomy) -> dict[str, Any]:
    """Return the cell for an earlier answer, whose `labels` include their ancestors."""
    ends = taxonomy.path_ends(labels)
    return {"label": ends[0] if len(ends) == 1 else ends}


def _make_fillable(path: Path, num_fields: int, num_suggestions: int) -> None:
    import openpyxl
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = openpyxl.load_workbook(path)
    sheet = book.active
    label, first, last = (get_column_letter(2 + num_fields + offset) for offset in (0, 1, num_suggestions))
    # Several frozen fields could fill the window.
    sheet.freeze_panes = f"{first}2" if num_fields == 1 else "A2"
    for header, *cells in sheet.iter_cols():
        header.font = Font(header.font.name, header.font.size, bold=True)
        width = WIDTHS.get(str(header.value).rpartition("_")[2], TEXT_WIDTH)
        sheet.column_dimensions[header.column_letter].width = width
        for cell in cells:
            cell.alignment = Alignment(wrap_text=True, horizontal="left", vertical="top")
    # Not every program fits a row to its wrapped text on opening.
    for row in sheet.iter_rows(min_row=2, max_col=2 + num_fields + num_suggestions):
        widths = (int(sheet.column_dimensions[cell.column_letter].width) for cell in row)
        lines = max(len(textwrap.wrap(str(cell.value), width)) for cell, width in zip(row, widths, strict=True))
        sheet.row_dimensions[row[0].row].height = LINE_POINTS * min(lines + 0.5, MAX_LINES)
    for cell in sheet[label][1:]:
        cell.number_format = "@"  # as text, a typed 01.10 becomes neither 1.1 nor a date
        cell.fill = PatternFill("solid", fgColor="FFF8DC")
    # The list offers the row's own suggestions, and anything else may be typed.
    choices = DataValidation(
        type="list",
        formula1=f"${first}2:${last}2",
        allow_blank=True,
        showErrorMessage=False,
        showInputMessage=True,
        prompt=PROMPT,
    )
    choices.add(f"{label}2:{label}{sheet.max_row}")
    sheet.add_data_validation(choices)
    book.save(path)

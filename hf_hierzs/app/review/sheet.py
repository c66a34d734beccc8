"""Picked texts as a spreadsheet to fill in, which `fit` reads back."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...data.output_columns import added_cells
from ...files import read_table, write_table
from ...files.atomic import replacing
from ...files.cells import is_blank
from ...files.writing import XLSX_CELL, output_format
from ...taxonomy import Taxonomy
from .answers import text_id

NONE = "[]"
PROMPT = f"Choose a suggestion, or type any label's id or name. Put ; between several. {NONE} means that none fits."
WIDTHS = {"row": 7, "text": 46, "label": 26, "path": 34, "id": 16, "score": 19}
LINE_POINTS = 15
MAX_LINES = 14


def check_replaceable(path: Path) -> None:
    """Refuse to write over a file unless it is an earlier sheet in which nothing was filled in."""
    if not path.exists() or not path.stat().st_size:
        return
    table = read_table(path, expected=["text"])
    if not {"label", "suggestion_1_id"} <= set(table.columns):
        raise FileExistsError(f"{path} exists, and `hierzs pick` did not write it. Give --output another name.")
    if not all(is_blank(row["label"]) for row in table):
        raise FileExistsError(
            f"{path} has answers in it. For the next round, give it as --answers, and give --output a new name."
        )


def as_in_source(answers: list[tuple[str, list[str]]], texts: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Give answers their source's texts back, where a sheet has cut or changed them."""
    sources = {text_id(_for_a_cell(text)): text for text in texts} if answers else {}
    return [(sources.get(text_id(_for_a_cell(text)), text), labels) for text, labels in answers]


def question_row(number: int, text: str, result: Mapping[str, Any]) -> dict[str, Any]:
    """Return the row for a picked text. `number` is its row in the source, from 1."""
    suggestions = {column: cell for column, cell in added_cells(result).items() if column.startswith("suggestion_")}
    rounded = {column: round(cell, 2) for column, cell in suggestions.items() if column.endswith("_score")}
    return {"row": number, "text": text, "label": None} | suggestions | rounded


def answered_row(text: str, labels: Sequence[str], taxonomy: Taxonomy) -> dict[str, Any]:
    """Return the row for an earlier answer, whose `labels` include their ancestors."""
    parents = {parent for label in labels for parent in taxonomy[label].parents}
    ends = [label for label in labels if label not in parents]
    return {"text": text, "label": ends[0] if len(ends) == 1 else ends}


def write_sheet(path: Path, rows: list[dict[str, Any]], num_suggestions: int) -> None:
    """Write `rows` in the format that the suffix names. The paths stand together, so that a list can offer them."""
    ranks = range(1, num_suggestions + 1)
    columns = ["row", "text", "label", *(f"suggestion_{n}_{part}" for part in ("path", "id", "score") for n in ranks)]
    if output_format(path) != "xlsx":
        write_table(path, columns, rows)
        return
    with replacing(path) as temporary:
        write_table(temporary, columns, (row | {"text": _for_a_cell(row["text"])} for row in rows))
        _make_fillable(temporary, columns, num_suggestions)


def _for_a_cell(text: str) -> str:
    """Drop what a workbook cannot hold: control characters, and the end of a very long text."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]", " ", text[: XLSX_CELL // 2])


def _make_fillable(path: Path, columns: list[str], num_suggestions: int) -> None:
    import openpyxl
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = openpyxl.load_workbook(path)
    sheet = book.active
    sheet.freeze_panes = "D2"
    for column, (header, *cells) in zip(columns, sheet.iter_cols(), strict=True):
        header.font = Font(header.font.name, header.font.size, bold=True)
        sheet.column_dimensions[header.column_letter].width = WIDTHS[column.rpartition("_")[2]]
        for cell in cells:
            cell.alignment = Alignment(wrap_text=True, horizontal="left", vertical="top")
    # Not every program fits a row to its wrapped text on opening.
    for row in sheet.iter_rows(min_row=2):
        widths = (int(sheet.column_dimensions[cell.column_letter].width) for cell in row)
        lines = max(len(textwrap.wrap(str(cell.value), width)) for cell, width in zip(row, widths, strict=True))
        sheet.row_dimensions[row[0].row].height = LINE_POINTS * min(lines + 0.5, MAX_LINES)
    for cell in sheet["C"][1:]:
        cell.number_format = "@"  # as text, a typed 01.10 becomes neither 1.1 nor a date
        cell.fill = PatternFill("solid", fgColor="FFF8DC")
    # The list offers the row's own suggestions, and anything else may be typed.
    choices = DataValidation(
        type="list",
        formula1=f"$D2:${get_column_letter(3 + max(num_suggestions, 1))}2",
        allow_blank=True,
        showErrorMessage=False,
        showInputMessage=True,
        prompt=PROMPT,
    )
    choices.add(f"C2:C{sheet.max_row}")
    sheet.add_data_validation(choices)
    book.save(path)

"""The columns of a labelled table: the input's own, then ours."""

import re
import warnings
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import pyarrow as pa

from ..files import Table
from ..taxonomy import SEPARATOR

ERROR = "predicted_error"

_TYPES = {
    "predicted_id": pa.string(),
    "predicted_path": pa.string(),
    "predicted_score": pa.float64(),
    "predicted_labels": pa.list_(pa.string()),
    "predicted_scores": pa.list_(pa.float64()),
    "needs_review": pa.bool_(),
    "all_scores": pa.map_(pa.string(), pa.float64()),
    ERROR: pa.string(),
}
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,10})|-?(?=.{0,16}$)(0|[1-9][0-9]*)\.[0-9]+")


def added_cells(result: Mapping[str, Any]) -> dict[str, Any]:
    """Return a pipeline's result as flat cells, with scores to six decimals. `truncated` is kept for counting."""
    best = result["paths"][0] if result["paths"] else None
    cells = {
        "predicted_id": best and best["ids"][-1],
        "predicted_path": best and SEPARATOR.join(best["names"]),
        "predicted_score": best and round(best["score"], 6),
        "predicted_labels": list(result["labels"]),
        "predicted_scores": [round(score, 6) for score in result["scores"]],
    }
    cells |= {key: result[key] for key in ("needs_review", "truncated") if key in result}
    if "all_scores" in result:
        cells["all_scores"] = {label: round(score, 6) for label, score in result["all_scores"].items()}
    if "error" in result:
        cells[ERROR] = result["error"]
    return cells


class OutputColumns:
    """Joins input rows to added cells. `keys` are the cells that occur; an input column in their way is renamed."""

    def __init__(self, table: Table, keys: Iterable[str], format: str) -> None:
        self._added = [column for column in _TYPES if column in set(keys)]
        self._renamed = {}
        for column in (column for column in table.columns if column in self._added):
            name = f"previous_{column}"
            while name in table.columns:
                name = f"previous_{name}"
            self._renamed[column] = name
        if self._renamed:
            warnings.warn(
                f"{table.name} already has the columns {', '.join(self._renamed)}; "
                "they are kept with 'previous_' before their names.",
                stacklevel=2,
            )
        self.names = [self._renamed.get(column, column) for column in table.columns] + self._added
        self.types = {self._renamed.get(column, column): kind for column, kind in table.types.items()}
        self.types |= {column: _TYPES[column] for column in self._added}
        # CSV has no types, and a spreadsheet user expects to sum a column of numbers.
        self._numeric = _numeric_columns(table) if format == "xlsx" and table.format in ("csv", "tsv") else set()

    def row(self, values: Mapping[str, Any], cells: Mapping[str, Any]) -> dict[str, Any]:
        row = {
            self._renamed.get(column, column): Decimal(value) if column in self._numeric and value else value
            for column, value in values.items()
        }
        row |= {column: cells.get(column) for column in self._added if column != ERROR or ERROR in cells}
        if ERROR in cells and "needs_review" in self._added:
            row["needs_review"] = True
        return row


def _numeric_columns(table: Table) -> set[str]:
    """Return the columns in which Excel could show every cell, as a number, just as it is: -5 and 1.50, but not 007."""
    columns = set(table.columns)
    for row in table.rows():
        columns = {column for column in columns if _PLAIN_NUMBER.fullmatch(row.values[column] or "0")}
    return columns

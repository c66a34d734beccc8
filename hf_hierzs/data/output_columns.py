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
JUDGE_KEYS = ("judged", "judge_error")

_TYPES = {
    "predicted_id": pa.string(),
    "predicted_path": pa.string(),
    "predicted_score": pa.float64(),
    "predicted_labels": pa.list_(pa.string()),
    "predicted_scores": pa.list_(pa.float64()),
    "needs_review": pa.bool_(),
    "judged": pa.bool_(),
    "judge_error": pa.string(),
    "all_scores": pa.map_(pa.string(), pa.float64()),
    ERROR: pa.string(),
    "reason": pa.string(),
}
_PATH_TYPES = {"id": pa.string(), "path": pa.string(), "score": pa.float64()}
_SUGGESTION = re.compile(r"suggestion_\d+_(id|path|score)")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,10})|-?(?=.{0,16}$)(0|[1-9][0-9]*)\.[0-9]+")


def added_cells(result: Mapping[str, Any]) -> dict[str, Any]:
    """Return a pipeline's result as flat cells, with scores to six decimals. `truncated` is kept for counting."""
    cells = _path_cells("predicted", result["paths"][0] if result["paths"] else None)
    cells["predicted_labels"] = list(result["labels"])
    cells["predicted_scores"] = [round(score, 6) for score in result["scores"]]
    cells["reason"] = "unreadable" if "error" in result else result.get("reason")
    for rank, path in enumerate(result.get("suggestions", ()), 1):
        cells |= _path_cells(f"suggestion_{rank}", path)
    cells |= {key: result[key] for key in ("needs_review", "truncated", *JUDGE_KEYS) if key in result}
    if "all_scores" in result:
        cells["all_scores"] = {label: round(score, 6) for label, score in result["all_scores"].items()}
    if "error" in result:
        cells[ERROR] = result["error"]
    return cells


def expected_cells(classify: Any, **arguments: Any) -> set[str]:
    """Return the cells that a pipeline adds to a row. An error here is the pipeline's, and not a row's."""
    judge = arguments.get("judge")
    if judge is None:
        judge = getattr(classify, "arguments", {}).get("judge")
    if judge is None or judge is False:
        return set(added_cells(classify(["A short text."], **arguments)[0]))
    # A judge is paid for each text, so it is not asked about this one.
    return {*expected_cells(classify, **arguments | {"judge": False}), *JUDGE_KEYS}


class OutputColumns:
    """Joins input rows to added cells. `keys` are the cells that occur; an input column in their way is renamed."""

    def __init__(self, table: Table, keys: Iterable[str], format: str) -> None:
        types = _column_types(set(keys))
        self.added = {key: key for key in types}
        """The column of each added cell."""
        was_labeled = "predicted_id" in table.columns
        own_columns = table.columns[: table.columns.index("predicted_id")] if was_labeled else table.columns
        if "reason" in types and ("reason" in own_columns or "predicted_reason" in table.columns):
            self.added["reason"] = "predicted_reason"  # many tables have a reason of their own, such as for a return
        # An earlier run's suggestions would pass for this one's.
        outdated = {column for column in table.columns if was_labeled and _SUGGESTION.fullmatch(column)}
        self.renamed = {}
        for column in (column for column in table.columns if column in self.added.values() or column in outdated):
            name = f"previous_{column}"
            while name in table.columns:
                name = f"previous_{name}"
            self.renamed[column] = name
        if self.renamed:
            warnings.warn(
                f"{table.name} already has the columns {', '.join(self.renamed)}; "
                "they are kept with 'previous_' before their names.",
                stacklevel=2,
            )
        self.names = [*(self.renamed.get(column, column) for column in table.columns), *self.added.values()]
        self.types = {self.renamed.get(column, column): kind for column, kind in table.types.items()}
        self.types |= {column: types[key] for key, column in self.added.items()}
        # CSV has no types, and a spreadsheet user expects to sum a column of numbers.
        self._numeric = _numeric_columns(table) if format == "xlsx" and table.format in ("csv", "tsv") else set()

    def row(self, values: Mapping[str, Any], cells: Mapping[str, Any]) -> dict[str, Any]:
        row = {
            self.renamed.get(column, column): Decimal(value) if column in self._numeric and value else value
            for column, value in values.items()
        }
        row |= {column: cells.get(key) for key, column in self.added.items() if key != ERROR or ERROR in cells}
        if "judged" in self.added:
            row["judged"] = bool(row["judged"])
        if ERROR in cells and "needs_review" in self.added:
            row["needs_review"] = True
        return row


def _path_cells(prefix: str, path: Mapping[str, Any] | None) -> dict[str, Any]:
    return {
        f"{prefix}_id": path and path["ids"][-1],
        f"{prefix}_path": path and SEPARATOR.join(path["names"]),
        f"{prefix}_score": path and round(path["score"], 6),
    }


def _column_types(keys: set[str]) -> dict[str, pa.DataType]:
    """Return the type of each added column, in the order of the output."""
    types = {key: kind for key, kind in _TYPES.items() if key in keys}
    rank = 1
    while f"suggestion_{rank}_id" in keys:
        types |= {f"suggestion_{rank}_{part}": kind for part, kind in _PATH_TYPES.items()}
        rank += 1
    return types


def _numeric_columns(table: Table) -> set[str]:
    """Return the columns in which Excel could show every cell, as a number, just as it is: -5 and 1.50, but not 007."""
    columns = set(table.columns)
    for row in table.rows():
        columns = {column for column in columns if _PLAIN_NUMBER.fullmatch(row.values[column] or "0")}
    return columns

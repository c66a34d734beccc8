"""The columns of a labelled table: the input's own, then ours."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import count, takewhile
from typing import Any, Protocol

import pyarrow as pa

from ..files import Table
from ..files.cells import unescaped
from ..files.rows import TableRow
from ..taxonomy import SEPARATOR
from .choosers import ChooserError

ERROR = "predicted_error"
JUDGE_KEYS = ("judged", "judge_error")
# Many tables have a column of such a name themselves, such as the reason for a return. Ours then gets a prefix.
COMMON_NAMES = ("reason", "language", "why", "previous_id", "status")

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
    **dict.fromkeys(COMMON_NAMES, pa.string()),
}
_PATH_TYPES = {"id": pa.string(), "path": pa.string(), "score": pa.float64()}
_SUGGESTION = re.compile(r"suggestion_\d+_(id|path|score)")
_COPIED_KEYS = {"needs_review", "truncated", "language", "previous_id", "status", *JUDGE_KEYS}
PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,10})|-?(?=.{0,16}$)(0|[1-9][0-9]*)\.[0-9]+")

Result = dict[str, Any]
Columns = dict[str, list[Any]]


class Classify(Protocol):
    """What tables need of a `Classifier`, which stands above this module."""

    @property
    def arguments(self) -> dict[str, Any]: ...

    def __call__(self, inputs: Any, taxonomy: Any = None, **arguments: Any) -> Any: ...


def classify_rows(classify: Classify, texts: Sequence[str], within: Sequence[list[str]] = ()) -> list[Result]:
    """Classify `texts`, each `within` its own labels. A text that fails gets no labels and an `error`."""
    if not texts:
        return []
    try:
        return classify(texts, within=within) if any(within) else classify(texts)
    except ChooserError:
        raise
    except Exception as error:
        reason = f"the model failed on this text ({type(error).__name__}: {' '.join(str(error).split())[:200]})"
    expected_cells(classify)  # if the classifier itself has broken, end the job rather than blame every row
    if len(texts) == 1:
        return [{"labels": [], "scores": [], "paths": [], "error": reason}]
    half = len(texts) // 2
    return classify_rows(classify, texts[:half], within[:half]) + classify_rows(classify, texts[half:], within[half:])


def expected_cells(classify: Classify) -> set[str]:
    """Return the cells that a classifier adds to every row. An error here is the classifier's, and not a row's."""
    arguments = classify.arguments
    # A judge is paid for each text, so it is not asked about this one.
    keys = set(added_columns(classify(["A short text."], judge=False))) - {"language"}
    return keys.union(JUDGE_KEYS if arguments["judge"] is not None else (), ["why"] if arguments["explain"] else ())


def added_columns(results: Sequence[Mapping[str, Any]]) -> Columns:
    """Return results as flat columns, with scores to six decimals. `truncated` is kept for counting."""
    keys = set().union(*results)
    columns = _path_columns("predicted", [result["paths"][0] if result["paths"] else None for result in results])
    columns["predicted_labels"] = [result["labels"] for result in results]
    columns["predicted_scores"] = [[_rounded(score) for score in result["scores"]] for result in results]
    columns["reason"] = ["unreadable" if "error" in result else result.get("reason") for result in results]
    columns |= {key: [result.get(key) for result in results] for key in keys & _COPIED_KEYS}
    suggestions = [result.get("suggestions", ()) for result in results]
    for i in range(max(map(len, suggestions), default=0)):
        columns |= _path_columns(f"suggestion_{i + 1}", [paths[i] if i < len(paths) else None for paths in suggestions])
    if "all_scores" in keys:
        all_scores = (result.get("all_scores") for result in results)
        columns["all_scores"] = [scores and {i: _rounded(scores[i]) for i in scores} for scores in all_scores]
    if "why" in keys:
        columns["why"] = [_readable(result.get("why")) for result in results]
    if "error" in keys:
        columns[ERROR] = [result.get("error") for result in results]
    return columns


def added_cells(result: Mapping[str, Any]) -> dict[str, Any]:
    """Return one result's row of `added_columns`."""
    return {key: column[0] for key, column in added_columns([result]).items()}


def _rounded(score: float) -> float:
    return round(score * 1e6) / 1e6  # several times as fast as round(score, 6)


def _path_columns(prefix: str, paths: Sequence[Mapping[str, Any] | None]) -> Columns:
    return {
        f"{prefix}_id": [path and path["ids"][-1] for path in paths],
        f"{prefix}_path": [path and SEPARATOR.join(path["names"]) for path in paths],
        f"{prefix}_score": [path and _rounded(path["score"]) for path in paths],
    }


def _readable(why: Mapping[str, Any] | str | None) -> str | None:
    if why is None or isinstance(why, str):
        return why
    parts = [", ".join(word for word, _ in why.get("words", ()))]
    if "field" in why:
        parts.append(f"field: {why['field']}")
    if "wording" in why:
        parts.append(f"matches: {why['wording']}")
    if "example_row" in why:
        parts.append(f"like training row {why['example_row'] + 1}")
    if why.get("remembered"):
        parts.append("remembered")
    return "; ".join(filter(None, parts)) or None


def added_name(key: str, columns: Sequence[str]) -> str:
    """Return the name that the added column `key` has in a table with `columns`, or would get in it."""
    own = columns[: columns.index("predicted_id")] if "predicted_id" in columns else columns
    is_taken = key in COMMON_NAMES and (key in own or f"predicted_{key}" in columns)
    return f"predicted_{key}" if is_taken else key


def suggestion_prefixes(columns: Collection[str]) -> list[str]:
    """Return `suggestion_1`, `suggestion_2` and so on, as far as `columns` has their ids."""
    return list(takewhile(lambda prefix: f"{prefix}_id" in columns, (f"suggestion_{rank}" for rank in count(1))))


def as_first_written(table: Table) -> Table:
    """Return an earlier output without the apostrophes that CSV put before its formulas, and any other table as is."""
    if table.format not in ("csv", "tsv") or "predicted_score" not in table.columns:
        return table

    columns = list(map(unescaped, table.columns))

    def rows() -> Iterator[TableRow]:
        for place, values, problem in table.rows():
            cells = [unescaped(cell) if cell and cell[0] == "'" else cell for cell in values.values()]
            yield TableRow(place, dict(zip(columns, cells, strict=True)), problem)

    return replace(table, columns=columns, rows=rows)


class OutputColumns:
    """Joins input rows to added cells. `keys` are the cells that occur; an input column in their way is renamed."""

    def __init__(self, table: Table, keys: Iterable[str], format: str) -> None:
        keys = set(keys)
        types = {key: kind for key, kind in _TYPES.items() if key in keys}
        for prefix in suggestion_prefixes(keys):
            types |= {f"{prefix}_{part}": kind for part, kind in _PATH_TYPES.items()}
        self.added = {key: added_name(key, table.columns) for key in types}
        """The column of each added cell."""
        # An earlier run's suggestions, statuses and the like would pass for this one's.
        outdated = set()
        if "predicted_id" in table.columns:
            outdated = {added_name(key, table.columns) for key in COMMON_NAMES}
            outdated |= set(filter(_SUGGESTION.fullmatch, table.columns))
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
        is_text = table.format in ("csv", "tsv", "lines")
        own_types = dict.fromkeys(table.columns, pa.string()) if is_text else table.types
        self.types = {self.renamed.get(column, column): kind for column, kind in own_types.items()}
        self.types |= {column: types[key] for key, column in self.added.items()}
        # CSV has no types, and a spreadsheet user expects to sum a column of numbers.
        self._numeric = _numeric_columns(table) if format == "xlsx" and table.format in ("csv", "tsv") else set()

    def named(self, cells: Columns, num_rows: int) -> Columns:
        """Return every added column of `num_rows` rows under its name, given those that `added_columns` made."""
        columns = {key: cells.get(key) or [None] * num_rows for key in self.added}
        if "judged" in columns:
            columns["judged"] = list(map(bool, columns["judged"]))
        if "needs_review" in columns:
            errors = cells.get(ERROR) or [None] * num_rows
            columns["needs_review"] = [any(pair) for pair in zip(columns["needs_review"], errors, strict=True)]
        return {self.added[key]: column for key, column in columns.items()}

    def rows(self, values: Sequence[Mapping[str, Any]], cells: Columns) -> Iterator[dict[str, Any]]:
        """Yield each input row's `values` with its added `cells`."""
        columns = self.named(cells, len(values))
        for own, added in zip(values, zip(*columns.values(), strict=True), strict=True):
            row = self._converted(own) if self.renamed or self._numeric else dict(own)
            row.update(zip(columns, added, strict=True))
            if ERROR in columns and row[ERROR] is None:
                del row[ERROR]
            yield row

    def _converted(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {
            self.renamed.get(column, column): Decimal(value) if column in self._numeric and value else value
            for column, value in values.items()
        }


def _numeric_columns(table: Table) -> set[str]:
    """Return the columns in which Excel could show every cell, as a number, just as it is: -5 and 1.50, but not 007."""
    columns = set(table.columns)
    for row in table.rows():
        columns = {column for column in columns if PLAIN_NUMBER.fullmatch(row.values[column] or "0")}
    return columns

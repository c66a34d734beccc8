"""Reading back what `hierzs classify` wrote."""

import math
from contextlib import suppress
from itertools import count, takewhile

from ..data.columns import Names, find_text_columns, text_of
from ..data.examples import Examples
from ..data.gold import GoldReader, list_items
from ..files import Table, read_table
from ..files.atomic import StrPath
from ..files.names import listed
from ..taxonomy import Taxonomy

_COLUMNS = ("predicted_labels", "predicted_id", "predicted_path")


def read_predictions(
    path: StrPath, taxonomy: Taxonomy, examples: Examples | None = None, text_columns: Names = None
) -> list[list[str]]:
    """Return the label ids in each row that `hierzs classify` wrote, as given: no ancestor is added.

    With `examples`, check that the rows are theirs, and leave out those that they skipped. `text_columns` are those
    that the examples were read from, if they were named.
    """
    table = read_table(path, expected=_COLUMNS)
    column = next((c for c in _COLUMNS if c in table.columns), None)
    if column is None:
        raise ValueError(
            f"{path} has no column 'predicted_labels', which `hierzs classify` writes. "
            f"Its columns are {listed(table.columns)}."
        )
    reader = GoldReader(taxonomy)
    predictions, texts = [], []
    compared = _text_columns(table, text_columns) if examples is not None else []
    for row in table.checked_rows():
        try:
            ids = reader.cell(row.values.get(column))
        except ValueError as error:
            raise ValueError(f"In {path}, {row.place}: {error} Were these predicted with another taxonomy?") from None
        predictions.append(ids if column == "predicted_labels" else taxonomy.complete(ids))
        texts.append(text_of(row.values, compared))
    if examples is None:
        return predictions
    if len(predictions) != len(examples) + len(examples.skipped):
        raise ValueError(
            f"{path} has {len(predictions):,} rows and the data has {len(examples) + len(examples.skipped):,}. "
            "Give the output of `hierzs classify` for this data."
        )
    kept = sorted(set(range(len(predictions))).difference(examples.skipped))
    for position, text in zip(kept, examples.texts, strict=True):
        # The gold text may join more columns.
        if _bare(texts[position]) not in _bare(text):
            raise ValueError(
                f"Row {position + 1} of {path} has the text {texts[position][:60]!r}, but the data has {text[:60]!r}. "
                "The predictions must be for the same rows, in the same order."
            )
    return [predictions[position] for position in kept]


def _bare(text: str) -> str:
    """Leave out spaces, and apostrophes, since CSV output may put one in front of a cell."""
    return "".join(text.replace("'", "").split())


def _text_columns(table: Table, given: Names) -> list[str]:
    """Return the `given` columns or, if the file lacks them, the obvious one; none if there is no telling."""
    with suppress(ValueError):
        return find_text_columns(table, given) if len(table.columns) > 1 else []
    return _text_columns(table, None) if given else []


def read_scores(path: StrPath, examples: Examples, predictions: list[list[str]]) -> list[list[float]] | None:
    """Return the scores of what `read_predictions` found in the same file, or None if it has none."""
    table = read_table(path, expected=_COLUMNS)
    if not {"predicted_labels", "predicted_scores"} <= set(table.columns):
        return None
    skipped = set(examples.skipped)
    rows = (row for position, row in enumerate(table.checked_rows()) if position not in skipped)
    scores = []
    for row, labels in zip(rows, predictions, strict=True):
        cell = row.values.get("predicted_scores")
        try:
            values = [float(item) for item in list_items(cell) or []]
        except (TypeError, ValueError):
            values = [math.nan]
        if len(values) != len(labels) or not all(0 <= x <= 1 for x in values):
            raise ValueError(
                f"In {path}, {row.place}: predicted_scores is {str(cell)[:60]!r}, but needs a number from 0 to 1 for "
                "each of predicted_labels. Correct it, or remove that column."
            )
        scores.append(values)
    return scores


def read_suggestions(path: StrPath, taxonomy: Taxonomy, examples: Examples) -> list[list[str | None]] | None:
    """Return the ids in each row's suggestion columns, best first, or None if the file has none."""
    table = read_table(path, expected=_COLUMNS)
    columns = list(takewhile(table.columns.__contains__, (f"suggestion_{rank}_id" for rank in count(1))))
    if not columns:
        return None
    reader, skipped = GoldReader(taxonomy), set(examples.skipped)
    rows = (row for position, row in enumerate(table.checked_rows()) if position not in skipped)
    return [[next(iter(reader.cell(row.values.get(column))), None) for column in columns] for row in rows]

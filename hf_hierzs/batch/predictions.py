"""Reading back what `hierzs classify` wrote."""

from contextlib import suppress
from typing import Any, NamedTuple

from ..data.columns import Names, find_text_columns, text_of
from ..data.corrections import as_number
from ..data.examples import Examples
from ..data.gold import GoldReader, list_items
from ..data.output_columns import suggestion_prefixes
from ..files import Table, read_table
from ..files.atomic import StrPath
from ..files.names import listed
from ..metrics.suggestions import Suggested
from ..taxonomy import Taxonomy

_COLUMNS = ("predicted_labels", "predicted_id", "predicted_path")


class Predictions(NamedTuple):
    """For each text: its label ids, their scores, and its best suggestions. A file may lack the last two."""

    labels: list[list[str]]
    scores: list[list[float]] | None
    suggestions: list[Suggested] | None


def read_predictions(path: StrPath, taxonomy: Taxonomy, examples: Examples, with_scores: bool = False) -> Predictions:
    """Return what an output of `hierzs classify` says of `examples`, as given: no ancestor is added.

    The rows must be those of the examples. Rows that the examples skipped are left out.
    """
    table = read_table(path, expected=_COLUMNS)
    column = next((c for c in _COLUMNS if c in table.columns), None)
    if column is None:
        raise ValueError(
            f"{path} has no column 'predicted_labels', which `hierzs classify` writes. "
            f"Its columns are {listed(table.columns)}."
        )
    if (num_rows := sum(1 for _ in table.checked_rows())) != len(examples) + len(examples.skipped):
        raise ValueError(
            f"{path} has {num_rows:,} rows and the data has {len(examples) + len(examples.skipped):,}. "
            "Give the output of `hierzs classify` for this data."
        )
    with_scores = with_scores and {"predicted_labels", "predicted_scores"} <= set(table.columns)
    ranked = [f"{prefix}_id" for prefix in suggestion_prefixes(table.columns)]
    compared = _text_columns(table, examples.text_columns)
    reader, skipped = GoldReader(taxonomy), set(examples.skipped)
    rows = (row for position, row in enumerate(table.rows()) if position not in skipped)
    labels, scores, suggestions = [], [], []
    for (place, values, _), text in zip(rows, examples.texts, strict=True):
        own = text_of(values, compared)
        if _bare(own) not in _bare(text):  # the gold text may join more columns
            raise ValueError(
                f"In {path}, {place} has the text {own[:60]!r}, but the data has {text[:60]!r}. "
                "The predictions must be for the same rows, in the same order."
            )
        try:
            ids = reader.cell(values.get(column))
            suggestions.append([next(iter(reader.cell(values.get(name))), None) for name in ranked])
        except ValueError as error:
            raise ValueError(f"In {path}, {place}: {error} Were these predicted with another taxonomy?") from None
        labels.append(ids if column == "predicted_labels" else taxonomy.complete(ids))
        if with_scores:
            scores.append(_scores(values.get("predicted_scores"), len(ids), f"In {path}, {place}"))
    return Predictions(labels, scores if with_scores else None, suggestions if ranked else None)


def _scores(cell: Any, num_labels: int, where: str) -> list[float]:
    scores = list(map(as_number, list_items(cell) or ()))
    if len(scores) != num_labels or not all(0 <= score <= 1 for score in scores):
        raise ValueError(
            f"{where}: predicted_scores is {str(cell)[:60]!r}, but needs a number from 0 to 1 for each of "
            "predicted_labels. Correct it, or remove that column."
        )
    return scores


def _bare(text: str) -> str:
    """Leave out spaces, and apostrophes, since CSV output may put one in front of a cell."""
    return "".join(text.replace("'", "").split())


def _text_columns(table: Table, given: Names) -> list[str]:
    """Return the `given` columns or, if the file lacks them, the obvious one; none if there is no telling."""
    with suppress(ValueError):
        return find_text_columns(table, given) if len(table.columns) > 1 else []
    return _text_columns(table, None) if given else []

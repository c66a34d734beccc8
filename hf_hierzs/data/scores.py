"""The scores beside saved predictions."""

from ..files import read_table
from ..files.atomic import StrPath
from .examples import Examples
from .gold import list_items


def read_scores(path: StrPath, examples: Examples, predictions: list[list[str]]) -> list[list[float]] | None:
    """Return the scores of what `read_predictions` found in the same file, or None if it has none."""
    table = read_table(path, expected=["predicted_labels", "predicted_id", "predicted_path"])
    if not {"predicted_labels", "predicted_scores"} <= set(table.columns):
        return None
    skipped = set(examples.skipped)
    rows = (row for position, row in enumerate(table.checked_rows()) if position not in skipped)
    scores = []
    for row, labels in zip(rows, predictions, strict=True):
        cell = row.values.get("predicted_scores")
        values = list_items(cell) or []
        if len(values) != len(labels) or not all(isinstance(x, int | float) and 0 <= x <= 1 for x in values):
            raise ValueError(
                f"In {path}, {row.place}: predicted_scores is {str(cell)[:60]!r}, but needs a number from 0 to 1 for "
                "each of predicted_labels. Correct it, or remove that column."
            )
        scores.append([float(value) for value in values])
    return scores

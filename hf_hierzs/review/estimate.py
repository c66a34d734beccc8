"""How often the model is right on the texts that nobody has answered.

Picked texts are the hard ones, so they would understate it. Only texts drawn at random count, each judged by what the
model said before it had the answer.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# The model improves as answers come, so older ones describe a model that is gone.
LARGEST_SAMPLE = 50
SMALLEST_SAMPLE = 5


def prediction_cells(result: Mapping[str, Any], is_random: bool) -> dict[str, Any]:
    """Return the cells of the answers file that say what the model made of a text before it was answered."""
    predicted, suggested = (
        paths[0]["ids"][-1] if paths else None for paths in (result["paths"], result["suggestions"])
    )
    return {"sampling": "random" if is_random else "picked", "predicted_id": predicted, "suggested_id": suggested}


def verdict_cells(cells: Mapping[str, Any], labels: Sequence[str]) -> dict[str, str]:
    """Return the cells that say whether the `prediction_cells` among `cells` agree with the answer `labels`."""
    if not cells.get("sampling"):
        return {}
    predicted = cells.get("predicted_id")
    is_right = predicted in labels if labels else not predicted
    is_suggested = (cells.get("suggested_id") or predicted) in labels
    return {"predicted_right": "yes" if is_right else "no", "suggestion_right": "yes" if is_suggested else "no"}


def estimate(rows: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """Estimate the accuracy, with its 95% interval, from the answers file's rows, oldest first.

    `suggestion_right` is that of the first suggestion, which the model may have lacked the confidence to give.
    """
    from scipy.stats import binomtest

    sample = [row for row in rows if row.get("sampling") == "random"][-LARGEST_SAMPLE:]
    if (size := len(sample)) < SMALLEST_SAMPLE:
        return {"size": size}
    right = sum(row.get("predicted_right") == "yes" for row in sample)
    suggested = sum(row.get("suggestion_right") == "yes" for row in sample)
    low, high = binomtest(right, size).proportion_ci(method="wilson")
    return {"size": size, "right": right / size, "low": low, "high": high, "suggestion_right": suggested / size}

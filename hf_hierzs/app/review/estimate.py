"""How often the model is right on the texts that nobody has answered.

Picked texts are the hard ones, so they would understate it. Only texts drawn at random count, each judged by what the
model said before it had the answer.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

# The model improves as answers come, so older checks describe a model that is gone.
LATEST_CHECKS = 50
FEWEST_CHECKS = 5
Z_95 = 1.96


@dataclass(frozen=True)
class Guess:
    """What the model said of a text: the end of its best path, if it has one, and its suggestions with their scores."""

    label: str | None
    suggestions: dict[str, float]

    @classmethod
    def of(cls, result: Mapping[str, Any]) -> "Guess":
        label = result["paths"][0]["ids"][-1] if result["paths"] else None
        return cls(label, {path["ids"][-1]: path["score"] for path in result["suggestions"]})


@dataclass(frozen=True)
class Estimate:
    """The share of `checks` on which the model was `right`, with its 95% interval. With too few, it has no figures.

    `suggestion_right` is the share for its first suggestion, which it may have lacked the confidence to give.
    """

    checks: int
    right: float | None = None
    low: float | None = None
    high: float | None = None
    suggestion_right: float | None = None


def check_cells(guess: Guess, labels: list[str], is_random: bool) -> dict[str, Any]:
    """Return the cells of the answers file from which `estimate` counts."""
    is_right = guess.label in labels if labels else guess.label is None
    return {
        "sampling": "random" if is_random else "picked",
        "predicted_id": guess.label,
        "predicted_right": "yes" if is_right else "no",
        "suggestion_right": "yes" if next(iter(guess.suggestions), None) in labels else "no",
    }


def estimate(rows: Iterable[Mapping[str, Any]]) -> Estimate:
    """Estimate the accuracy from the answers file's rows, oldest first."""
    checks = [row for row in rows if row.get("sampling") == "random"][-LATEST_CHECKS:]
    if len(checks) < FEWEST_CHECKS:
        return Estimate(len(checks))

    def share(column: str) -> float:
        return sum(row.get(column) == "yes" for row in checks) / len(checks)

    right = share("predicted_right")
    return Estimate(len(checks), right, *wilson_interval(right, len(checks)), share("suggestion_right"))


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    weight = Z_95**2 / count
    centre = (share + weight / 2) / (1 + weight)
    margin = Z_95 * math.sqrt((share * (1 - share) + weight / 4) / count) / (1 + weight)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)

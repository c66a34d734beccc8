"""Thresholds at which a precision holds on new texts, by "learn then test" (Angelopoulos et al. 2021).

An answered text is right when all of its paths are. Thresholds are tested from the strictest down, each with an exact
binomial test, and a threshold that passes hands its share of the risk on to the next. One early error would end such a
sequence, so the risk is handed out at several starts (the fallback procedure of Wiens 2003).
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from ..models import Settings
from ..scoring.decoding import decode_as
from ..scoring.depth import path_ends_at
from ..scoring.paths import path_ends
from ..taxonomy import Taxonomy

MAX_THRESHOLDS = 200
# A sequence starts where so many times the fewest texts that could pass are answered, with this share of the risk.
STARTS = ((1.0, 0.1), (2.5, 0.4), (4.0, 0.5))


class Outcomes(NamedTuple):
    """What happens to some texts at each of the falling `thresholds`."""

    thresholds: np.ndarray
    answered: np.ndarray
    wrong: np.ndarray
    num_texts: int


def outcomes(scores: np.ndarray, gold: np.ndarray, taxonomy: Taxonomy, settings: Settings) -> Outcomes:
    """Count the answered and the wrong among texts with these `[texts, labels]` scores and gold labels."""
    known = np.nan_to_num(scores)
    best = known[:, path_ends_at(settings.depth, taxonomy)].max(axis=1)
    if settings.depth == "auto":
        best = np.concatenate([best, known.max(axis=1)])
    candidates = np.unique(best[best > 0])[::-1]
    thresholds = candidates[:: math.ceil(len(candidates) / MAX_THRESHOLDS) or 1]
    answered, wrong = [], []
    for threshold in thresholds.tolist():
        chosen = decode_as(settings.updated(threshold=threshold), scores, taxonomy)
        texts, ends = path_ends(chosen, scores, taxonomy)
        answered.append(len(np.unique(texts)))
        wrong.append(len(np.unique(texts[~gold[texts, ends]])))
    return Outcomes(thresholds, np.array(answered, dtype=int), np.array(wrong, dtype=int), len(scores))


def fewest_texts(precision: float, confidence: float) -> int:
    """Return how many texts, all of them right, it takes to show `precision`."""
    return math.ceil(math.log(1 - confidence) / math.log(precision))


def lowest_passing(found: Outcomes, precision: float, confidence: float) -> int | None:
    """Return the position of the lowest threshold at which `precision` is shown to hold, if there is one."""
    p_values = bdtr(found.wrong, found.answered, 1 - precision)
    risks = _risks(found.answered, precision, confidence)
    lowest, risk = None, 0.0
    for position, (p_value, added) in enumerate(zip(p_values, risks, strict=True)):
        risk += added
        if risk and p_value <= risk:
            lowest = position
        else:
            risk = 0.0
    return lowest


def _risks(answered: np.ndarray, precision: float, confidence: float) -> np.ndarray:
    """Share the risk out among the thresholds. This looks at how many texts are answered, never at which are right."""
    risks = np.zeros(len(answered))
    fewest = fewest_texts(precision, confidence)
    most = answered.max(initial=0)
    starts = [(times, share) for times, share in STARTS if times * fewest <= most]
    total = sum(share for _, share in starts)
    for times, share in starts:
        risk = (1 - confidence) * share / total
        needed = max(times * fewest, fewest_texts(precision, 1 - risk))
        risks[np.argmax(answered >= min(needed, most))] += risk
    return risks


def coverage_table(
    found: Outcomes, precisions: Iterable[float], confidence: float
) -> list[tuple[float, float, float | None]]:
    """Return for each precision the share of the texts that are answered at it, and the threshold."""
    rows: list[tuple[float, float, float | None]] = []
    for precision in sorted(set(precisions)):
        position = lowest_passing(found, precision, confidence)
        if position is None:
            rows.append((precision, 0.0, None))
        else:
            rows.append((precision, int(found.answered[position]) / found.num_texts, float(found.thresholds[position])))
    return rows


def describe_coverage(table: Iterable[tuple[float, float, float | None]]) -> str:
    """Return the coverage table as it is printed."""
    lines = ["precision  coverage  threshold"]
    for precision, coverage, threshold in table:
        lines.append(f"{precision:9g}  {coverage:8.1%}  {'none' if threshold is None else f'{threshold:.6g}':>9}")
    return "\n".join(lines)

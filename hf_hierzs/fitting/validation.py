"""What held-out texts decide: calibration, the coverage table, thresholds, and a reranker's weight."""

from dataclasses import replace

import numpy as np

from ..models import Link, Settings
from ..scoring.decoding import decode_as
from ..scoring.link import best_of_topics, noise_level
from ..store.saved_settings import UNREACHABLE_THRESHOLD
from ..taxonomy import Taxonomy
from .calibration import calibrated_settings
from .guarantee import coverage_table, outcomes
from .held_out import HeldOut
from .thresholds import example_f1, tune_thresholds

PRECISIONS = (0.7, 0.8, 0.9, 0.95, 0.99)
FEWEST_TO_TUNE = 30
RERANKER_WEIGHTS = (0.15, 0.0, 0.3, 0.5, 0.75, 1.0)
# The share of the labelled validation texts that may fall under the level of "no label".
MAX_REJECTED = 0.04
SUGGESTIONS_FOR_REVIEW = 3


def calibrate(settings: Settings, held: HeldOut, taxonomy: Taxonomy) -> Settings:
    rows = held.is_modelled
    return calibrated_settings(settings, held.scores(settings).probabilities[rows], held.gold[rows], taxonomy)


def with_coverage(
    settings: Settings, held: HeldOut, taxonomy: Taxonomy, target: float | None, confidence: float
) -> Settings:
    """Return `settings` with the coverage table, and with the threshold that reaches any `target` precision."""
    found = outcomes(held.scores(settings).probabilities, held.gold, taxonomy, settings)
    table = coverage_table(found, PRECISIONS if target is None else (*PRECISIONS, target), confidence)
    settings = settings.updated(coverage=table, target_precision=target)
    if target is None:
        return settings
    threshold = next(threshold for precision, _, threshold in table if precision == target)
    if threshold is not None:
        return settings.updated(threshold=threshold)
    return settings.updated(threshold=UNREACHABLE_THRESHOLD, top_k=settings.top_k or SUGGESTIONS_FOR_REVIEW)


def tune(settings: Settings, held: HeldOut, taxonomy: Taxonomy, has_reranker: bool) -> Settings:
    """Return calibrated `settings` with the reranker's weight and the thresholds that give the best Example-F1."""
    if has_reranker and len(held.gold) >= FEWEST_TO_TUNE:
        settings = settings.updated(reranker_weight=_reranker_weight(settings, held, taxonomy))
    settings = calibrate(settings.updated(link=_admitting(settings.link, held, taxonomy)), held, taxonomy)
    if len(held.gold) < FEWEST_TO_TUNE:
        return settings
    scores = held.scores(settings)
    return settings.updated(**tune_thresholds(scores.probabilities, held.gold, taxonomy, settings, scores.uncalibrated))


def _reranker_weight(settings: Settings, held: HeldOut, taxonomy: Taxonomy) -> float:
    """Return the first of the weights whose Example-F1 is within a standard error of the best."""
    scores = (held.scores(settings.updated(reranker_weight=weight)).uncalibrated for weight in RERANKER_WEIGHTS)
    by_text = np.array([example_f1(decode_as(settings, own, taxonomy), held.gold) for own in scores])
    losses = by_text[by_text.mean(axis=1).argmax()] - by_text
    is_close = losses.mean(axis=1) <= losses.std(axis=1) / len(held.gold) ** 0.5
    return RERANKER_WEIGHTS[is_close.argmax()]


def _admitting(link: Link, held: HeldOut, taxonomy: Taxonomy) -> Link:
    """Lower the level of "no label" if too many of the texts that have a label fall under it."""
    if link.kind != "softmax":
        return link
    (reading,) = held.readings
    best = np.full(len(held.gold), np.nan)
    for rows, found in reading.parts:
        best[rows] = best_of_topics(*found.first).max(axis=1)
    labelled = best[held.gold.any(axis=1) & held.is_modelled]
    if not len(labelled):
        return link
    # At the level itself a text has an even chance, which is not yet enough for a label.
    needed = noise_level(link, len(taxonomy)) + 1 / link.sharpness
    return replace(link, shift=max(link.shift, needed - float(np.quantile(labelled, MAX_REJECTED))))

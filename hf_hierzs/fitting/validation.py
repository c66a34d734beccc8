"""Choosing a fitted model's link, thresholds and reranker weight on validation texts."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..models import Link, Matcher, Settings
from ..models.saved_settings import UNREACHABLE_THRESHOLD
from ..plan import Plan
from ..scoring import route
from ..scoring.decoding import decode_as
from ..scoring.link import best_of_topics, noise_level
from .calibration import calibrate, example_f1, precision_threshold, tune_thresholds
from .learning import EXAMPLE_LOSS, Progress
from .rows import Labeled

FEWEST_FOR_THRESHOLDS = 30
RERANKER_WEIGHTS = (0.15, 0.0, 0.3, 0.5, 0.75, 1.0)


def tuned_settings(matcher: Matcher, plan: Plan, checks: Labeled, target: float | None, progress: Progress) -> Settings:
    """Return the plan's settings, calibrated on `checks` and with the thresholds that reach any `target` precision."""
    taxonomy, settings = plan.restricted_taxonomy, plan.settings.updated(threshold=None, target_precision=target)
    whole = plan.taxonomy or taxonomy
    gold = checks.gold(whole)[:, [whole.index[label] for label in taxonomy.ids]]
    parts = []
    for chunk in route.chunks(checks.texts, taxonomy):
        parts.append(route.opinions(matcher, chunk, taxonomy, settings, plan.runtime, plan.reranker))
        progress(len(chunk))

    def scores_with(**changes: Any) -> np.ndarray:
        return np.concatenate([route.linked(part, taxonomy, settings.updated(**changes)) for part in parts])

    def quality_with(weight: float) -> float:
        return example_f1(decode_as(settings, scores_with(reranker_weight=weight), taxonomy), gold).mean()

    if plan.reranker is not None and len(gold) >= FEWEST_FOR_THRESHOLDS:
        settings = settings.updated(reranker_weight=max(RERANKER_WEIGHTS, key=quality_with))
    link = calibrate(_admitting(settings.link, parts, gold.sum(axis=1) > 0), lambda link: scores_with(link=link), gold)
    scores, settings = scores_with(link=link), settings.updated(link=link)
    if len(gold) >= FEWEST_FOR_THRESHOLDS:
        settings = settings.updated(**tune_thresholds(scores, gold, taxonomy, settings))
    if target is None:
        return settings
    cut = precision_threshold(scores, gold, taxonomy, target, settings)
    if cut is None:
        warnings.warn(
            f"No threshold reaches a precision of {target} on these {len(gold)} validation texts, so every text will "
            "be marked for review. Give more validation texts or some examples, or lower the target.",
            stacklevel=3,
        )
    return settings.updated(threshold=UNREACHABLE_THRESHOLD if cut is None else cut)


def _admitting(link: Link, parts: list[route.Opinions], has_label: np.ndarray) -> Link:
    """Lower the level of "no label" if too many of the texts that have a label fall under it."""
    if link.kind != "softmax" or not has_label.any():
        return link
    best = np.concatenate([best_of_topics(*part.first).max(axis=1) for part in parts])
    weakest = float(np.quantile(best[has_label], EXAMPLE_LOSS))
    # At the level itself a text has an even chance, which is not yet enough for a label.
    needed = noise_level(link, parts[0].first.values.shape[1]) + 1 / link.sharpness
    return replace(link, shift=max(link.shift, needed - weakest))

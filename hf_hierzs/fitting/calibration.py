"""Fitting what makes scores as often right as they say. Each map is monotone, so it changes no order of texts."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ..models import Settings
from ..scoring.calibration import log_odds
from ..scoring.depth import path_ends_at
from ..store.saved_settings import Calibration
from ..taxonomy import Taxonomy

# How far the default calibration's log slope and intercept are from a corpus's own, as standard deviations.
SOFTMAX_PRIOR = (0.2, 0.3)
# A model that judges each label alone comes with no default.
SIGMOID_PRIOR = (0.5, 2.0)


def calibrated_settings(settings: Settings, scores: np.ndarray, targets: np.ndarray, taxonomy: Taxonomy) -> Settings:
    """Return `settings` with the map under which `scores`, which they gave, best predict `[texts, labels]` targets.

    Under a softmax each text's best label at the depth counts, and under a sigmoid every label that was scored.
    """
    if not len(scores):
        return settings
    if settings.link.kind == "sigmoid":
        known = ~np.isnan(scores)
        factor, shift = platt_scaling(log_odds(scores[known]), targets[known], SIGMOID_PRIOR)
        link = settings.link
        return settings.updated(link=replace(link, scale=factor * link.scale, shift=factor * link.shift + shift))
    ends = np.flatnonzero(path_ends_at(settings.depth, taxonomy))
    best = np.arange(len(scores)), ends[np.nan_to_num(scores[:, ends]).argmax(axis=1)]
    factor, shift = platt_scaling(log_odds(np.nan_to_num(scores[best])), targets[best], SOFTMAX_PRIOR)
    old = settings.calibration or Calibration()
    return settings.updated(calibration=replace(old, factor=factor * old.factor, shift=factor * old.shift + shift))


def platt_scaling(odds: np.ndarray, targets: np.ndarray, prior: tuple[float, float]) -> tuple[float, float]:
    """Return the factor and shift of log `odds` that minimise log loss, under a normal prior around no change."""
    odds, spreads = odds.astype(float), np.array(prior)

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = np.exp(point[0]) * odds
        moved = scaled + point[1]
        errors = expit(moved) - targets
        loss = (np.logaddexp(0, moved) - targets * moved).sum() + ((point / spreads) ** 2).sum() / 2
        return loss, np.array([errors @ scaled, errors.sum()]) + point / spreads**2

    best = minimize(loss_and_gradient, np.zeros(2), jac=True, method="L-BFGS-B", bounds=[(-5, 5), (None, None)]).x
    return float(np.exp(best[0])), float(best[1])

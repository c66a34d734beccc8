"""Letting the examples choose how much each feature counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax

# Labels that rank lower than this have no bearing on the gains.
CANDIDATES = 64


class Prior(NamedTuple):
    """A normal prior on a gain, cut off below `lowest`."""

    mean: float
    spread: float
    lowest: float = 0.0


class Choices(NamedTuple):
    """For each example, the features of its likeliest labels, and their shares of its gold labels."""

    features: np.ndarray
    """`[examples, candidates, features]`."""
    targets: np.ndarray
    """`[examples, candidates]`."""


def choices_among_best(
    features: Sequence[torch.Tensor], fixed: torch.Tensor, targets: torch.Tensor, priors: Sequence[Prior]
) -> Choices:
    """Keep the labels that the prior gains rank best. `fixed`, whose gain is 1, becomes the last feature.

    A gold label that ranks lower is not added, since that would teach that low ranks are a good sign.
    """
    logits = fixed.clone()
    for feature, prior in zip(features, priors, strict=True):
        logits.add_(feature, alpha=prior.mean)
    best = logits.topk(min(CANDIDATES, logits.shape[1]), dim=1).indices
    kept = torch.stack([feature.expand_as(logits).gather(1, best) for feature in (*features, fixed)], dim=2)
    return Choices(kept.cpu().numpy(), targets.gather(1, best).cpu().numpy())


def most_probable_gains(choices: Sequence[Choices], priors: Sequence[Prior], weight: float = 1.0) -> list[float]:
    """Return the gains of a softmax over the candidates, by maximum a posteriori. Each example has this `weight`."""
    features = np.concatenate([part.features for part in choices]).astype(np.float64)
    targets = weight * np.concatenate([part.targets for part in choices])
    means, spreads, lowest = np.array(priors).T
    # The search runs in units of the spreads, where the prior is a standard normal.
    start = features @ np.append(means, 1)
    scaled = (features[:, :, :-1] * spreads).reshape(-1, len(priors))
    weights = targets.sum(axis=1, keepdims=True)

    def loss_and_gradient(steps: np.ndarray) -> tuple[float, np.ndarray]:
        log_shares = log_softmax(start + (scaled @ steps).reshape(start.shape), axis=1)
        errors = np.exp(log_shares) * weights - targets
        return steps @ steps / 2 - (targets * log_shares).sum(), steps + errors.ravel() @ scaled

    bounds = [(bound, None) for bound in (lowest - means) / spreads]
    found = minimize(loss_and_gradient, np.zeros(len(priors)), jac=True, bounds=bounds, options={"ftol": 1e-7})
    return (means + found.x * spreads).tolist()

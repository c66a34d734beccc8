"""After the encoder is trained: going part of the way back, `fit`, and the comparison with `fit` alone."""

import numpy as np
import torch

from ..fitting import fit
from ..models import Matcher
from ..pipeline import ZeroShotHierarchicalPipeline
from ..scoring import probabilities
from ..taxonomy import Taxonomy
from .evaluation import judged
from .holdout import Texts

FEWEST_TO_CHOOSE = 30


def keep_share_of_training(trained: Matcher, untrained: Matcher, share: float) -> None:
    """Move the weights back toward those that they began as, which generalises better (Wortsman et al. 2022)."""
    with torch.no_grad():
        for weight, start in zip(trained.parameters(), untrained.parameters(), strict=True):
            weight.lerp_(start.to(weight), 1 - share)


class Finisher:
    """Fits and measures models that share one encoder, which reads each text once.

    `fit` weighs its signals by how well each predicts the rows without having learned them. An encoder that was trained
    on those rows has learned them all, so it seems to need no help. The gains of the signals, and what spelling adds,
    are therefore taken from the `untrained` encoder's finisher, if there is one.
    """

    def __init__(
        self, matcher: Matcher, taxonomy: Taxonomy, tunes_thresholds: bool, untrained: "Finisher | None" = None
    ) -> None:
        self.untrained = untrained
        self.can_learn = matcher.training_defaults.get("fit", False)  # other kinds of model are only calibrated
        self.taxonomy = taxonomy
        self.tunes_thresholds = tunes_thresholds
        self.classify = ZeroShotHierarchicalPipeline(model=matcher, taxonomy=taxonomy, device=matcher.device)
        self.classify._arguments["encoded"] = {}
        self._last_learned: tuple[Texts, ZeroShotHierarchicalPipeline] | None = None

    def fitted(self, train: Texts, validation: Texts) -> Matcher:
        classify = self._learned(train) if self.can_learn else self.classify
        if validation or not self.can_learn:
            # Rows that are known are passed over, but with them validation also weighs the labels that have none.
            classify = fit(classify, train=train, validation=validation or None)
        if not self.tunes_thresholds:
            classify.model.update(threshold=None, rollback_thresholds=None)
        return classify.model

    def _learned(self, train: Texts) -> ZeroShotHierarchicalPipeline:
        if self._last_learned is None or self._last_learned[0] != train:
            classify = fit(self.classify, train=train)
            classify._arguments["encoded"] = self.classify._arguments["encoded"]
            if self.untrained is not None:
                classify.model.correction.copy_gains_and_spelling(self.untrained._learned(train).model.correction)
            self._last_learned = train, classify
        return self._last_learned[1]

    def fitted_like(self, trial: Matcher, train: Texts) -> Matcher:
        """Learn all the rows, and take over the calibration of the trial model, which had some to spare for it."""
        matcher = self.fitted(train, [])
        matcher.copy_calibration(trial)
        return matcher

    def measured(self, matcher: Matcher, rows: Texts, unseen: np.ndarray) -> tuple[dict[str, float], np.ndarray]:
        """Return the metrics of the rows, and each one's Example-F1."""
        texts = [text for text, _ in rows]
        scores = probabilities(matcher, texts, self.taxonomy, runtime=self.classify._plan({}).runtime)
        gold = np.array([self.taxonomy.mask(labels) for _, labels in rows])
        return judged(scores, gold, self.taxonomy, unseen, matcher.settings)


def compared(trained: np.ndarray, fitted: np.ndarray) -> dict[str, float]:
    """Compare each text's Example-F1 after training with that after `fit` alone. The margin is for 95%."""
    gains = trained - fitted
    return {
        "fit_example_f1": float(fitted.mean()),
        "gain_over_fit": float(gains.mean()),
        "gain_over_fit_margin": float(1.96 * gains.std() / len(gains) ** 0.5),
    }


def is_behind(trained: np.ndarray, fitted: np.ndarray) -> bool:
    """Say whether the texts' Example-F1 is lower after training, by more than a standard error."""
    gains = trained - fitted
    return len(gains) >= FEWEST_TO_CHOOSE and bool(gains.mean() < -gains.std() / len(gains) ** 0.5)

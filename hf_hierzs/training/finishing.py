"""After the encoder is trained: `fit`, and the comparison with `fit` alone."""

import numpy as np

from ..fitting import fit
from ..models import Matcher
from ..pipeline import ZeroShotHierarchicalPipeline
from ..scoring import probabilities
from ..taxonomy import Taxonomy
from .evaluation import judged
from .holdout import Texts


class Finisher:
    """Fits and measures models that share one encoder, which reads each text once."""

    def __init__(self, matcher: Matcher, taxonomy: Taxonomy, tunes_thresholds: bool) -> None:
        self.taxonomy = taxonomy
        self.tunes_thresholds = tunes_thresholds
        self.classify = ZeroShotHierarchicalPipeline(model=matcher, taxonomy=taxonomy, device=matcher.device)
        self.classify._arguments["encoded"] = {}

    def fitted(self, train: Texts, validation: Texts) -> Matcher:
        matcher = fit(self.classify, train=train, validation=validation or None).model
        if not self.tunes_thresholds:
            matcher.update(threshold=None, rollback_thresholds=None)
        return matcher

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

"""After the encoder is trained: `fit`, and the comparison with `fit` alone."""

import numpy as np

from ..fitting import fit
from ..models import Matcher
from ..models.embedding.correction import Signals
from ..pipeline import ZeroShotHierarchicalPipeline
from ..scoring import probabilities
from ..taxonomy import Taxonomy
from .evaluation import judged
from .holdout import Texts

# Gains in logits, for each unit of the gain of the zero-shot logit.
CENTROID_GAIN, NEAREST_GAIN = 25.0, 8.0


class Finisher:
    """Fits and measures models that share one encoder, which reads each text once.

    `memorized` says that the encoder was trained on the rows for several epochs.
    """

    def __init__(self, matcher: Matcher, taxonomy: Taxonomy, tunes_thresholds: bool, memorized: bool = False) -> None:
        self.memorized = memorized
        self.taxonomy = taxonomy
        self.tunes_thresholds = tunes_thresholds
        self.classify = ZeroShotHierarchicalPipeline(model=matcher, taxonomy=taxonomy, device=matcher.device)
        self.classify._arguments["encoded"] = {}

    def fitted(self, train: Texts, validation: Texts) -> Matcher:
        classify = self.classify
        if self.memorized:
            classify = fit(classify, train=train)
            lean_on_examples(classify.model)
            classify._arguments["encoded"] = self.classify._arguments["encoded"]
        # Rows that a model has learned already are passed over.
        matcher = fit(classify, train=train, validation=validation or None).model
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


def lean_on_examples(matcher: Matcher) -> None:
    """Give a label's centroid and nearest example the weight that they earn on new texts.

    `fit` chooses those gains on its own rows. An encoder that knows the rows by heart gets them right from the labels'
    names alone, so there the examples seem to add nothing.
    """
    correction = matcher.correction
    gains = dict(zip(Signals._fields, correction.gains.tolist(), strict=True))
    added = max(NEAREST_GAIN * gains["prior"] - gains["nearest"], 0)
    gains["nearest"] += added
    gains["centroid"] = max(CENTROID_GAIN * gains["prior"], gains["centroid"])

    # A leaf without examples gets what its strongest rival typically gains from this.
    vectors, labels = correction.example_vectors, correction.example_labels
    to_rivals = matcher.recipe.similarities(vectors, vectors).masked_fill(labels[:, None] == labels, 0)
    handicap = added * float(to_rivals.amax(dim=1).square().mean())
    gains["unseen"] += handicap
    gains["inner"] -= handicap
    correction.gains = correction.gains.new_tensor(list(gains.values()))


def compared(trained: np.ndarray, fitted: np.ndarray) -> dict[str, float]:
    """Compare each text's Example-F1 after training with that after `fit` alone. The margin is for 95%."""
    gains = trained - fitted
    return {
        "fit_example_f1": float(fitted.mean()),
        "gain_over_fit": float(gains.mean()),
        "gain_over_fit_margin": float(1.96 * gains.std() / len(gains) ** 0.5),
    }

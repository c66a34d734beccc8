"""After the encoder is trained: going part of the way back, `fit`, and the comparison with `fit` alone."""

import numpy as np
import torch

from ..classifier import Classifier
from ..fitting import fit
from ..fitting.learning import learn
from ..fitting.rows import read_labeled
from ..fitting.thresholds import example_f1
from ..models import Matcher
from ..scoring.decoding import decode_as
from .evaluation import measure
from .holdout import Texts

FEWEST_TO_CHOOSE = 30


def keep_share_of_training(trained: Matcher, untrained: Matcher, share: float) -> None:
    """Move the weights back toward those that they began as, which generalises better (Wortsman et al. 2022)."""
    with torch.no_grad():
        for weight, start in zip(trained.parameters(), untrained.parameters(), strict=True):
            weight.lerp_(start.to(weight), 1 - share)


def fit_trained(
    trained: Classifier, untrained: Classifier | None, train: Texts, validation: Texts, confidence: float
) -> Classifier:
    """Run `fit` on an encoder that was trained on these rows.

    `fit` weighs its features by how well each predicts the rows without having learned them. This encoder has learned
    them all, so it seems to need no help. The gains and the character n-grams are therefore the `untrained` encoder's.
    """
    if untrained is not None:
        taxonomy, settings = untrained.restricted_taxonomy, untrained.settings
        examples = read_labeled(train, taxonomy, settings, "train")
        trained = fit(trained, train=train)
        trained.matcher.copy_gains_and_ngrams(learn(untrained.matcher, taxonomy, settings, untrained.runtime, examples))
        if not validation:
            return trained
    # Rows that are known are passed over, but with them validation also weighs the labels that have none.
    return fit(trained, train=train, validation=validation or None, confidence=confidence)


def measured(classifier: Classifier, rows: Texts, unseen: np.ndarray) -> tuple[dict[str, float], np.ndarray]:
    """Return the metrics of the rows, and each one's Example-F1."""
    taxonomy, settings = classifier.restricted_taxonomy, classifier.settings
    scores = classifier.score([text for text, _ in rows])
    gold = np.array([taxonomy.mask(labels) for _, labels in rows])
    by_text = example_f1(decode_as(settings, scores.deciding(settings), taxonomy), gold)
    return measure(scores, gold, taxonomy, unseen, settings), by_text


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

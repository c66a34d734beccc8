"""Each label's share of some texts, by prediction-powered inference (Angelopoulos et al. 2023).

The mean score of all the texts is precise but biased. A random sample that a person checked measures the bias.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

from ..classifier import Classifier, Classifying, classifier_of
from ..data.columns import Names
from ..data.examples import read_texts
from ..scoring.depth import Depth, path_ends_at
from ..scoring.route import prepared
from .rows import in_chunks, read_rows, scores_of

DRAWS = 4000
# With a smaller chance than this that a random sample has so many of the model's training texts, it is not one.
MIN_CHANCE_OF_OVERLAP = 0.001


def shares(
    classify: Classifying,
    texts: Any,
    checked: Any = None,
    depth: Depth = 1,
    *,
    text_column: Names = None,
    label_column: Names = None,
    skip_unknown: bool = False,
) -> pd.DataFrame:
    """Return the `id`, `path` and `share` of each label at `depth`, with a 95% interval from `low` to `high`.

    `checked` is a random sample of `texts` with the right labels, in any form that `fit` takes. Without one, shares are
    plain counts of the model's answers: `low` and `high` are NaN, and the columns `count` and `method` say so.
    Empty texts are left out.
    """
    classifier = classifier_of(classify, "shares")
    if classifier.settings.target_precision is not None:  # its threshold would leave the unsure texts uncounted
        classifier = classifier.with_settings(target_precision=None, threshold=None)
    classifier = classifier.with_arguments(depth=depth, explain=False)
    taxonomy = classifier.restricted_taxonomy
    reading: dict[str, Any] = {"text_columns": text_column, "label_column": label_column, "skip_unknown": skip_unknown}
    sample = None if checked is None else read_rows(classifier, checked, "checked rows", **reading)
    texts = [text for text in read_texts(texts, text_column, classifier.settings.fields) if text]
    if not texts:
        raise ValueError("Every text is empty, so there are no shares to give. Check the text column.")
    labels = np.flatnonzero(path_ends_at(depth, taxonomy))
    ids = [taxonomy.ids[label] for label in labels]
    table = pd.DataFrame({"id": ids, "path": list(map(taxonomy.path, ids))})
    if sample is None:
        results = (result for chunk in in_chunks(classifier, texts) for result in classifier.classify(chunk))
        counts = pd.Series(label for result in results for label in result["labels"]).value_counts()
        count = counts.reindex(ids, fill_value=0).to_numpy()
        return table.assign(share=count / len(texts), low=np.nan, high=np.nan, count=count, method="plain count")

    texts = prepared(texts, classifier.settings)
    _refuse_training_rows(classifier, sample.texts, texts)
    whole = classifier.taxonomy or taxonomy
    gold = sample.gold(whole)[:, [whole.index[label] for label in ids]]
    mean_scores = np.asarray(sum(own[labels] for own in scores_of(classifier, texts))) / len(texts)
    scores = np.array([own[labels] for own in scores_of(classifier, sample.texts)])
    # A sample from outside the texts says less of them, since they have errors of their own.
    outside = len(set(sample.texts).difference(texts)) / len(texts)
    share, low, high = corrected_shares(mean_scores, scores, gold, outside)
    return table.assign(share=share, low=low, high=high)


def corrected_shares(mean_scores: np.ndarray, scores: np.ndarray, gold: np.ndarray, outside: float = 0) -> np.ndarray:
    """Return the labels' shares, lower and upper bounds, given the sample's `[rows, labels]` `scores` and `gold`.

    A normal interval fails for a rare label, whose errors the sample may not show at all. So the bounds come from a
    Bayesian bootstrap with half a row of the worst error added. With scores of no use, that is Jeffreys' interval.
    """
    centred = scores - scores.mean(axis=0)
    # The scores count as far as they go with the truth, so that a bad model does not widen the intervals.
    weight = np.clip((centred * gold).sum() / (np.square(centred).sum() + 1e-9), 0, 1)
    errors = gold - weight * scores
    bias = errors.mean(axis=0)
    random = np.random.default_rng(0)
    worst = random.gamma(0.5, size=(DRAWS, 1))
    sums, total = np.zeros((DRAWS, len(bias))), worst.copy()
    for block in np.array_split(errors, len(errors) // 1000 + 1):
        row_weights = random.exponential(size=(DRAWS, len(block)))
        sums += row_weights @ block
        total += row_weights.sum(axis=1, keepdims=True)
    below = np.quantile((sums - weight * worst) / total, 0.025, axis=0) - bias
    above = np.quantile((sums + worst) / total, 0.975, axis=0) - bias
    share = weight * mean_scores + bias
    low, high = np.clip(share + np.sqrt(1 + outside) * np.array([below, above]), 0, 1)
    share = share.clip(0, 1)
    if (gold.sum(axis=1) == 1).all():
        share /= share.sum()
    return np.array([share, np.minimum(low, share), np.maximum(high, share)])


def _refuse_training_rows(classifier: Classifier, sample: list[str], texts: list[str]) -> None:
    """Real texts repeat, so a random sample may hold some that the model knows, but no more than all the texts do."""
    in_sample, in_texts = (sum(map(classifier.matcher.has_answer_for, part)) for part in (sample, texts))
    counts = [[in_sample, len(sample) - in_sample], [in_texts, len(texts) - in_texts]]
    if in_sample == len(sample) or fisher_exact(counts, "greater").pvalue < MIN_CHANCE_OF_OVERLAP:
        raise ValueError(
            f"The model was fitted on {in_sample:,} of the {len(sample):,} checked rows, so they cannot show how it "
            "errs on other texts. Check a new random sample, or use a model that was not fitted on these rows."
        )

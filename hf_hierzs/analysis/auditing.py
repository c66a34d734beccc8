"""Finding the labelled rows that are most likely wrong, by cross-validation."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..classifier import Classifier, Classifying, classifier_of
from ..data.columns import Names
from ..files.progress import slow_step
from ..fitting.learning import learn
from ..fitting.rows import Labeled
from ..models.embedding.answers import text_keys
from ..scoring.depth import path_ends_at
from ..taxonomy import Taxonomy
from .rows import read_rows, scores_of

FOLDS = 5
# Every row is judged, but only so many are learned from, which bounds the time and the memory of the fits.
MAX_LEARNED_ROWS = 20_000
# What the labels of a text's other copies add to the scores: enough to rank a row, too little to clear it.
WEIGHT_OF_COPIES = 0.1


def audit(
    classify: Classifying,
    rows: Any,
    *,
    text_column: Names = None,
    label_column: Names = None,
    skip_unknown: bool = False,
) -> pd.DataFrame:
    """Return the labelled rows, most suspect first. Each is judged by a model that learned only other texts.

    `rows` take any form that `fit` does. The columns are `row` (from 0), `label` (an id, or a list of none or several),
    `suggested` (the id that scores best) and `doubt` (above 0.5 if another label scores higher; NaN if unreadable).
    """
    classifier = classifier_of(classify, "audit")
    if classifier.matcher.is_trained:
        raise ValueError(
            "This model's encoder was trained, perhaps on these rows, so it cannot judge them afresh. Audit with a "
            "model that was at most fitted, such as the one that training started from, or name no model."
        )
    reading: dict[str, Any] = {"text_columns": text_column, "label_column": label_column, "skip_unknown": skip_unknown}
    labeled = read_rows(classifier, rows, "rows to audit", **reading)
    start = _before_fitting(classifier).with_one_encoder(labeled.texts)
    taxonomy = start.restricted_taxonomy
    groups = np.unique(text_keys(labeled.texts), return_inverse=True)[1]
    votes: dict[int, Counter[int]] = defaultdict(Counter)
    for group, ends in zip(groups, labeled.ends, strict=True):
        votes[group].update(ends)
    verdicts = []
    for row, scores in slow_step("Auditing", "rows", _held_out_scores(start, labeled, groups % FOLDS), len(labeled)):
        others = votes[groups[row]] - Counter(labeled.ends[row])
        for end, count in others.items():
            scores[end] += WEIGHT_OF_COPIES * count / others.total()
        ids = [taxonomy.ids[end] for end in labeled.ends[row]]
        label = ids[0] if len(ids) == 1 else ids
        verdicts.append((labeled.rows[row], label, *_verdict(scores, labeled.ends[row], taxonomy)))
    table = pd.DataFrame(verdicts, columns=["row", "label", "suggested", "doubt"], dtype=object)
    table = table.astype({"row": int, "doubt": float})
    return table.sort_values(["doubt", "row"], ascending=[False, True], ignore_index=True)


def _before_fitting(classifier: Classifier) -> Classifier:
    """Return the classifier over its whole taxonomy, with no reranker and nothing that it learned from rows."""
    matcher = classifier.as_matcher().without_examples()
    settings = matcher.settings.updated(within=(), exclude=(), rename=(), threshold=None, defer=1.0)
    return classifier.with_matcher(matcher.viewed_with(settings, classifier.taxonomy, None))


def _held_out_scores(start: Classifier, labeled: Labeled, folds: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each row with its labels' scores. Copies of a text must share a fold, or the model would recall it."""
    taxonomy = start.restricted_taxonomy
    learnable = np.sort(np.random.default_rng(0).permutation(len(labeled))[:MAX_LEARNED_ROWS])
    start = start.keeping_vectors(start.runtime.encoded or {})
    for fold in np.unique(folds):
        others = labeled.select(learnable[folds[learnable] != fold])
        matcher = learn(start.matcher, taxonomy, start.settings, start.runtime, others)
        judge = start.with_matcher(matcher.viewed_with(matcher.settings, taxonomy, None))
        if len(labeled) > MAX_LEARNED_ROWS:
            judge = judge.keeping_vectors(None)
        rows = np.flatnonzero(folds == fold).tolist()
        yield from zip(rows, scores_of(judge, labeled.select(rows).texts), strict=True)


def _verdict(scores: np.ndarray, ends: tuple[int, ...], taxonomy: Taxonomy) -> tuple[str | None, float]:
    """Return the best label that is as deep as the row's own, and the doubt.

    The row's weakest label is set against its best rival, so that a text which is merely vague is not suspect.
    """
    if not scores.any():
        return None, np.nan
    is_coarse = len(ends) == 1 and not taxonomy.is_leaf[ends[0]]
    choices = np.where(path_ends_at(int(taxonomy.levels[ends[0]]) if is_coarse else "leaf", taxonomy), scores, 0)
    own = scores[list(ends)].min() if ends else max(1 - choices.max(), 0)
    rival = np.delete(choices, ends).max(initial=0)
    return taxonomy.ids[choices.argmax()], rival / (rival + own)

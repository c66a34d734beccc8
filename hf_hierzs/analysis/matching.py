"""Matching the labels of one taxonomy to those of another.

A source label's wording, and any rows that were filed under it, are classified into the target. A leaf is matched to
leaves. An inner label is matched to the deepest label that holds both its own wording and its children.
"""

from typing import Any

import numpy as np
import pandas as pd

from ..classifier import Classifier, classifier_of
from ..data.columns import Names
from ..data.examples import read_examples
from ..data.texts import input_text
from ..scoring.depth import path_ends_at
from ..scoring.route import prepared
from ..taxonomy import Taxonomy
from ..text.wording import path_words
from .rows import scores_of

COLUMNS = ["source_id", "target_id", "rank", "score", "source_path", "target_path"]
# More rows of one source label than this would hardly change its match.
MAX_ROWS = 100


def crosswalk(
    source: Any,
    target: Any,
    top_k: int = 5,
    *,
    texts: Any = None,
    source_column: Names = None,
    text_column: Names = None,
    skip_unknown: bool = False,
    **arguments: Any,
) -> pd.DataFrame:
    """Return the `top_k` best labels of `target` for each label of `source`, in a table that `rename` reads.

    `source` is a taxonomy in any form. `target` is one too, or a pipeline that has one. `texts` are rows in any form
    that `fit` takes, whose `source_column` holds their labels in `source`. `arguments` are those of the pipeline, such
    as `model`; with a level as `depth`, all matches are at that level.
    """
    source, filed = Taxonomy.load(source), []
    if texts is not None:
        reading: dict[str, Any] = {"text_columns": text_column, "label_column": source_column}
        examples = read_examples(texts, source, split="train", skip_unknown=skip_unknown, **reading)
        filed = list(zip(examples.texts, examples.labels or (), strict=True))
    elif source_column is not None:
        raise ValueError("A source column is a column of the rows that were filed under the source. Give texts too.")
    if hasattr(target, "with_classifier"):
        classifier = classifier_of(target, "crosswalk").with_settings(target_precision=None)
        classifier = classifier.with_arguments(top_k=top_k, **arguments)
    else:
        classifier = Classifier.load(taxonomy=target, top_k=top_k, **arguments)
    target, depth = classifier.restricted_taxonomy, classifier.settings.depth
    scores = _with_rows(_by_wording(classifier, source), classifier, source, filed)
    scores = _with_children(scores, source, target)
    # Unless rows say otherwise, a label whose path has not changed is its own match, however alike its neighbours are.
    by_path = {} if filed else {target.path(label).casefold(): index for index, label in enumerate(target.ids)}
    ends, rows = np.flatnonzero(path_ends_at(depth, target)), []
    for label, is_leaf, own in zip(source.ids, source.is_leaf, scores, strict=True):
        choices, path = ends, source.path(label)
        if depth == "auto" and not is_leaf:
            choices, own = np.arange(len(target)), _stopping_at(own, target)
        if depth == "auto" and (same := by_path.get(path.casefold())) is not None:
            choices, own[same] = np.union1d(choices, same), 1
        for rank, index in enumerate(choices[np.argsort(-own[choices], kind="stable")[:top_k]], 1):
            rows.append((label, target.ids[index], rank, float(own[index]), path, target.path(target.ids[index])))
    return pd.DataFrame(rows, columns=COLUMNS)


def _by_wording(classifier: Classifier, source: Taxonomy) -> np.ndarray:
    """Return `[source, target]` scores. A name, a path, a description and synonyms are read apart, and must agree."""
    wordings = []
    for index, label in enumerate(source.labels):
        path = path_words(source, index)
        wordings.append(dict.fromkeys([path[-1], " > ".join(path), label.description, ", ".join(label.synonyms)]))
    found = scores_of(classifier, prepared([text for own in wordings for text in own], classifier.settings))
    target = classifier.restricted_taxonomy
    scores = np.zeros((len(source), len(target)), dtype=np.float32)
    for row, own in zip(scores, wordings, strict=True):
        if read := [part for part in (next(found) for _ in own) if part.any()]:
            agreed = np.exp(np.log(np.maximum(read, 1e-30)).mean(axis=0))
            # A geometric mean loses mass. What is put back is the chance that any label fits.
            row[:] = agreed * np.mean(read, axis=0)[target.top].sum() / agreed[target.top].sum()
    return scores.clip(max=1)


def _with_rows(
    scores: np.ndarray, classifier: Classifier, source: Taxonomy, filed: list[tuple[str, list[str]]]
) -> np.ndarray:
    """Return the mean scores of each source label's rows, among which its wording counts as one."""
    counts, chosen = np.zeros(len(source), dtype=np.float32), []
    for row in np.random.default_rng(0).permutation(len(filed)):
        text, labels = input_text(filed[row][0], fields=classifier.settings.fields), filed[row][1]
        parents = {parent for label in labels for parent in source[label].parents}
        for end in (source.index[label] for label in labels if label not in parents):
            if text and counts[end] < MAX_ROWS:
                counts[end] += 1
                chosen.append((text, end))
    texts = prepared([text for text, _ in chosen], classifier.settings)
    for (_, end), own in zip(chosen, scores_of(classifier, texts), strict=True):
        scores[end] += own
    return scores / (counts + 1)[:, None]


def _with_children(scores: np.ndarray, source: Taxonomy, target: Taxonomy) -> np.ndarray:
    """Make each inner label's scores half its own and half the mean of its children's, from the bottom up.

    A leaf of the target, unless it has no parent to take its place, must hold every one of the children.
    """
    num_ancestors = source.ancestry.sum(axis=1)
    for label in np.argsort(-num_ancestors, kind="stable"):
        if children := list(source.children[label]):
            mean = (scores[label] + scores[children].mean(axis=0)) / 2
            scores[label] = np.where(target.is_leaf & ~target.is_top, scores[[label, *children]].min(axis=0), mean)
    return scores


def _stopping_at(scores: np.ndarray, target: Taxonomy) -> np.ndarray:
    """Return for each label the chance that it holds the source label, and that its best child does not."""
    best_child = np.zeros_like(scores)
    for children, parents in target.edges:
        np.maximum.at(best_child, parents, scores[children])
    return scores * (1 - best_child)

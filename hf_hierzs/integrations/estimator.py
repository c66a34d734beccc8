"""The classifier as a scikit-learn estimator."""

from collections.abc import Mapping
from itertools import compress
from typing import Any, Self

import numpy as np

from ..classifier import Classifier, classifier_of
from ..data.texts import input_text
from ..files.extras import require
from ..fitting import fit
from ..scoring.depth import Depth, path_ends_at
from ..scoring.route import chunks
from ..taxonomy import Taxonomy

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d  # noqa: E402


class TaxonomyClassifier(ClassifierMixin, BaseEstimator):
    """Gives each text one label. `X` holds texts, dicts of fields, or a table whose columns are the fields.

    Args:
        taxonomy: The labels, in any form that the pipeline takes. By default the model's own, or else those of `y`.
        model: A Hub id, a folder, a pipeline or a `Classifier`. By default the encoder suits the language.
        learn: Whether `fit` learns from its rows, or leaves the model to go by the labels' names.
        arguments: Other arguments of the pipeline, such as `index` or `max_length`.
    """

    def __init__(
        self, taxonomy: Any = None, model: Any = None, *, learn: bool = True, arguments: Mapping[str, Any] | None = None
    ) -> None:
        self.taxonomy = taxonomy
        self.model = model
        self.learn = learn
        self.arguments = arguments

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Learn from `y`: one id, name or path for each text. With no `y`, the labels' names are all there is."""
        arguments = {"taxonomy": self.taxonomy, **(self.arguments or {})}
        if hasattr(self.model, "with_classifier"):
            classifier = classifier_of(self.model, "TaxonomyClassifier").with_arguments(**arguments)
        else:
            classifier = Classifier.load(self.model, **arguments)
        labels = [] if y is None else column_or_1d(y).tolist()
        if classifier.taxonomy is None and labels:
            classifier = classifier.with_arguments(taxonomy=Taxonomy.flat(labels))
        ids = _class_ids(classifier.restricted_taxonomy, labels, classifier.settings.depth)
        if labels and self.learn:
            texts = _texts(X, classifier)
            check_consistent_length(texts, labels)
            classifier = fit(classifier, [(text, [ids[label]]) for text, label in zip(texts, labels, strict=True)])
        self.classifier_ = classifier
        self.classes_ = np.array(sorted(ids))
        self.label_ids_ = [ids[label] for label in sorted(ids)]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return `[texts, classes_]` probabilities that sum to 1. They are even for a text that cannot be read."""
        check_is_fitted(self)
        taxonomy = self.classifier_.restricted_taxonomy
        columns = [taxonomy.index[label] for label in self.label_ids_]
        parts = map(self.classifier_.score, chunks(_texts(X, self.classifier_), taxonomy))
        scores = np.nan_to_num(np.concatenate([part.for_suggestions[:, columns] for part in parts], dtype=float))
        # A label's score includes its subtree's, so beside its own leaves it stands for "none of them".
        is_leaf = taxonomy.is_leaf[columns]
        scores -= (scores * is_leaf) @ taxonomy.ancestry[columns][:, columns] * ~is_leaf
        scores = scores.clip(min=1e-30)
        return scores / scores.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def _texts(X: Any, classifier: Classifier) -> list[str]:
    if isinstance(X, str):
        raise TypeError("X must hold several texts, and not be one. Put it in a list.")
    if hasattr(X, "columns"):
        X = X.to_dict("records") if X.shape[1] > 1 else X.iloc[:, 0]
    elif isinstance(X, np.ndarray):
        X = column_or_1d(X)
    return [input_text(value, position, classifier.settings.fields) for position, value in enumerate(X)]


def _class_ids(taxonomy: Taxonomy, labels: list[Any], depth: Depth) -> dict[Any, str]:
    """Return the id of each class: the `labels` as they are spelled, and the others as deep, spelled alike."""
    ids = {label: taxonomy.resolve(label) for label in dict.fromkeys(labels)}
    is_given = taxonomy.mask(ids.values())
    if ids and not (is_given & taxonomy.is_leaf).any():
        depth = int(taxonomy.levels[is_given].max())
    are_names = bool(ids) and all(label == taxonomy[label].name for label in ids)
    are_numbers = any(not isinstance(label, str) for label in ids)
    for other in compress(taxonomy.labels, path_ends_at(depth, taxonomy) & ~taxonomy.with_descendants(is_given)):
        if not are_numbers:
            ids[other.name if are_names and len(taxonomy.matches(other.name)) == 1 else other.id] = other.id
        elif other.id.isdecimal():
            ids[int(other.id)] = other.id
    return ids

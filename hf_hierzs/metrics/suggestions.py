"""Scores of each text's best suggestions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scipy import sparse

from ..taxonomy import Taxonomy

TOP = 5

Suggested = list[Any]
"""One text's suggested labels, best first. None stands in a place for which there was no label."""


def _suggested_in(result: Mapping[str, Any]) -> Suggested:
    return [path["ids"][-1] if isinstance(path, Mapping) else path for path in result.get("suggestions", ())]


def with_suggestions(predictions: Any) -> tuple[Any, list[Suggested] | None]:
    """Return `predictions`, read out if they are a stream, and their suggestions if all of them have some."""
    if isinstance(predictions, Iterator):
        predictions = list(predictions)
    is_list = isinstance(predictions, list | tuple) and len(predictions) > 0
    if is_list and all(isinstance(row, Mapping) and "suggestions" in row for row in predictions):
        return predictions, [_suggested_in(row) for row in predictions]
    return predictions, None


def top_suggestions(result: Mapping[str, Any]) -> Suggested:
    """Return the five best labels of a result for which five or more were asked."""
    return [*_suggested_in(result), *[None] * TOP][:TOP]


def suggestion_scores(suggestions: Sequence[Suggested], gold: sparse.csr_array, taxonomy: Taxonomy) -> dict[str, float]:
    """Return how often a gold label is first, and among the first five, for the texts that have a gold label."""
    if len(suggestions) != gold.shape[0]:
        raise ValueError(f"There are {len(suggestions)} lists of suggestions for {gold.shape[0]} references.")
    first, among_top, texts = 0, 0, 0
    for text, labels in enumerate(suggestions):
        right = {taxonomy.ids[i] for i in gold.indices[gold.indptr[text] : gold.indptr[text + 1]]}
        hits = [label is not None and taxonomy.resolve(label) in right for label in labels[:TOP]]
        first += any(hits[:1])
        among_top += any(hits)
        texts += bool(right)
    scores = {"leaf_accuracy": first / max(texts, 1)}
    if max(map(len, suggestions)) >= min(TOP, taxonomy.is_leaf.sum()):
        scores["top_5_accuracy"] = among_top / max(texts, 1)
    return scores

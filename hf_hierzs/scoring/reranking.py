"""A second model's opinion on each text's best labels, and how it is blended with the first's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logsumexp

from ..models import Matcher, Runtime, Settings
from ..taxonomy import Taxonomy
from .depth import path_ends_at
from .link import best_of_topics

# At weight 1, how many logits a label gains when the second model is sure of it rather than sure against it.
CERTAINTY_LOGITS = 8.0


def second_opinion(
    reranker: Matcher,
    texts: Sequence[str],
    best: np.ndarray,
    taxonomy: Taxonomy,
    settings: Settings,
    runtime: Runtime,
) -> np.ndarray:
    """Return the reranker's `[texts, labels]` logits for the shortlist of `best` and its ancestors; NaN elsewhere."""
    if settings.depth != "auto":
        # A label above the depth would take the place of one that can be the answer.
        best = np.where(taxonomy.with_descendants(path_ends_at(settings.depth, taxonomy)), best, -np.inf)
    wanted = np.zeros(best.shape, dtype=bool)
    for row, labels in zip(wanted, np.argsort(-best, axis=1, kind="stable")[:, : settings.shortlist], strict=True):
        # One chain each: on a DAG all the ancestors would be no bounded number.
        row[[ancestor for label in labels for ancestor in taxonomy.chain(label)]] = True
    reranker.cache.refresh(reranker)
    max_length = min(reranker.limit(), reranker.limit(settings))
    own = reranker.settings.updated(rename=settings.rename, max_length=max_length)
    runtime = replace(runtime, encoded=None)  # those vectors are the first model's
    if runtime.dtype == "int8":
        runtime = replace(runtime, dtype="auto")  # that was chosen for the first model
    second = best_of_topics(*reranker.logits(texts, taxonomy, own, runtime, wanted))
    # A label that the reranker does not know stays in the running, with no opinion on it.
    return np.where(wanted, np.nan_to_num(own.link.scale * second + own.link.shift), np.float32("nan"))


def blend(logits: np.ndarray, second: np.ndarray, taxonomy: Taxonomy, settings: Settings) -> np.ndarray:
    """Return `logits` moved toward the `second` ones wherever there are any."""
    weight, known = settings.reranker_weight, ~np.isnan(second)
    if settings.link.kind == "sigmoid":
        return np.where(known, (1 - weight) * logits + weight * second, logits)
    # Labels that compete stand for whole paths, so the opinion along the path counts as much as a label's own.
    own = np.nan_to_num(expit(second))
    along = (own @ taxonomy.ancestry.T) / np.maximum(known @ taxonomy.ancestry.T, 1)
    before = np.where(known, logits, -np.inf)
    after = before + weight * CERTAINTY_LOGITS * (own + along) / 2
    # The shortlist only divides its share anew: how sure it is as a whole stays the first model's call.
    return np.where(known, after + (logsumexp(before, axis=1) - logsumexp(after, axis=1))[:, None], logits)

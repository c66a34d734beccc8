"""Texts to probabilities: the matcher, any reranker, then the link."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from .matchers import Matcher, Runtime, Settings
from .reranking import blend, second_opinion
from .taxonomy import Taxonomy

# Enough texts at once to batch them well by length, and few enough that their scores take little memory.
MAX_TEXTS = 1024
MAX_SCORES = 4_000_000
# Between two reports of progress, for a model that makes a pass for each text and label.
REPORTED_PAIRS = 2048


class TopicLogits(NamedTuple):
    logits: np.ndarray
    """`[topics, labels]`."""
    owners: np.ndarray
    """Each topic's text, in rising order."""
    second: np.ndarray | None = None
    """A reranker's `[texts, labels]` logits. A label that it did not score is not chosen."""


def chunk_size(taxonomy: Taxonomy) -> int:
    return max(1, min(MAX_TEXTS, MAX_SCORES // len(taxonomy)))


def chunks(texts: Sequence[str], taxonomy: Taxonomy) -> Iterator[Sequence[str]]:
    size = chunk_size(taxonomy)
    return (texts[start : start + size] for start in range(0, len(texts), size))


def probabilities(
    matcher: Matcher,
    texts: Sequence[str],
    taxonomy: Taxonomy,
    settings: Settings | None = None,
    runtime: Runtime | None = None,
    reranker: Matcher | None = None,
    progress: Callable[[int], object] | None = None,
) -> np.ndarray:
    """Return `[texts, labels]` probabilities; NaN where a label was not scored, as for every label of a blank text.

    `progress` is called with the number of texts done since its last call.
    """
    settings, runtime = settings or matcher.settings, runtime or Runtime()
    scores = np.full((len(texts), len(taxonomy)), np.nan, dtype=np.float32)
    rows = [i for i, text in enumerate(texts) if text.strip()]
    size = max(1, REPORTED_PAIRS // len(taxonomy)) if progress and not matcher.one_pass else chunk_size(taxonomy)
    if progress:
        progress(len(texts) - len(rows))
    for start in range(0, len(rows), size):
        some = rows[start : start + size]
        found = topic_logits(matcher, [texts[i] for i in some], taxonomy, settings, runtime, reranker)
        scores[some] = linked(found, taxonomy, settings)
        if progress:
            progress(len(some))
    return scores


def linked(found: TopicLogits, taxonomy: Taxonomy, settings: Settings) -> np.ndarray:
    """Turn logits into `[texts, labels]` probabilities. A text has a label if any of its topics does."""
    logits, owners, second = found
    if second is None:
        return best_of_topics(settings.link(logits, taxonomy), owners)
    scores = best_of_topics(settings.link(blend(logits, second[owners], taxonomy, settings), taxonomy), owners)
    return np.where(np.isnan(second), np.float32("nan"), scores)


def best_of_topics(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Reduce `[topics, labels]` to `[texts, labels]` by the maximum."""
    first = np.diff(owners, prepend=-1) > 0
    best = values[first]
    for topic in np.flatnonzero(~first):
        np.maximum(best[owners[topic]], values[topic], out=best[owners[topic]])
    return best


@torch.no_grad()
def topic_logits(
    matcher: Matcher,
    texts: Sequence[str],
    taxonomy: Taxonomy,
    settings: Settings,
    runtime: Runtime,
    reranker: Matcher | None = None,
) -> TopicLogits:
    matcher.cache.refresh(matcher)
    can_prune = settings.decoding == "top-down" and isinstance(settings.threshold, float) and not matcher.one_pass
    if can_prune:
        logits, owners = _descend(matcher, texts, taxonomy, settings, runtime), np.arange(len(texts))
    else:
        logits, owners = matcher.topics(texts, taxonomy, settings, runtime)
    if reranker is None:
        return TopicLogits(logits, owners)
    second = second_opinion(reranker, texts, best_of_topics(logits, owners), taxonomy, settings, runtime)
    return TopicLogits(logits, owners, second)


def _descend(
    matcher: Matcher, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings, runtime: Runtime
) -> np.ndarray:
    """Score the top level, and then only the children of accepted labels."""
    scorer = matcher.scorer(texts, taxonomy, settings, runtime)
    logits = np.full((len(texts), len(taxonomy)), np.nan, dtype=np.float32)
    asked = np.zeros(logits.shape, dtype=bool)
    wanted = np.tile(taxonomy.is_top, (len(texts), 1))
    while wanted.any():
        logits[wanted] = scorer(torch.from_numpy(np.argwhere(wanted))).cpu().numpy()
        asked |= wanted
        for text, label in np.argwhere(wanted & (settings.link(logits, taxonomy) >= settings.threshold)):
            wanted[text, list(taxonomy.children[label])] = True
        wanted &= ~asked
    return logits

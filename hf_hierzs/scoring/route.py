"""The one route from texts to probabilities: the matcher, any reranker, then the link."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from ..models import Logits, Matcher, Runtime, Settings
from ..taxonomy import Taxonomy
from .link import apply_link, best_of_topics
from .reranking import blend, second_opinion

# Enough texts at once to batch them well by length, and few enough that their scores take little memory.
MAX_TEXTS = 1024
MAX_SCORES = 4_000_000
# Between two reports of progress, for a model that makes a pass for each text and label.
REPORTED_PAIRS = 2048


class Opinions(NamedTuple):
    """What the models say of some texts."""

    first: Logits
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
    settings = settings or matcher.settings
    runtime = runtime or Runtime()
    scores = np.full((len(texts), len(taxonomy)), np.nan, dtype=np.float32)
    rows = [i for i, text in enumerate(texts) if text.strip()]
    size = max(1, REPORTED_PAIRS // len(taxonomy)) if progress and not matcher.one_pass else chunk_size(taxonomy)
    if progress:
        progress(len(texts) - len(rows))
    for start in range(0, len(rows), size):
        some = rows[start : start + size]
        found = opinions(matcher, [texts[i] for i in some], taxonomy, settings, runtime, reranker)
        scores[some] = linked(found, taxonomy, settings)
        if progress:
            progress(len(some))
    return scores


@torch.no_grad()
def opinions(
    matcher: Matcher,
    texts: Sequence[str],
    taxonomy: Taxonomy,
    settings: Settings,
    runtime: Runtime,
    reranker: Matcher | None = None,
) -> Opinions:
    """Return the logits of the matcher and of any reranker."""
    matcher.cache.refresh(matcher)
    can_prune = settings.decoding == "top-down" and isinstance(settings.threshold, float) and not matcher.one_pass
    if can_prune:
        first = _descend(matcher, texts, taxonomy, settings, runtime)
    else:
        first = matcher.logits(texts, taxonomy, settings, runtime)
    if reranker is None:
        return Opinions(first)
    return Opinions(first, second_opinion(reranker, texts, best_of_topics(*first), taxonomy, settings, runtime))


def linked(found: Opinions, taxonomy: Taxonomy, settings: Settings) -> np.ndarray:
    """Turn logits into `[texts, labels]` probabilities. A text has a label if any of its topics does."""
    logits, owners = found.first
    if found.second is not None:
        logits = blend(logits, found.second[owners], taxonomy, settings)
    scores = best_of_topics(apply_link(settings.link, logits, taxonomy), owners)
    if found.second is not None:
        scores[np.isnan(found.second)] = np.nan
    return scores


def _descend(
    matcher: Matcher, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings, runtime: Runtime
) -> Logits:
    """Score the top level, and then only the children of accepted labels."""
    logits = np.full((len(texts), len(taxonomy)), np.nan, dtype=np.float32)
    asked = np.zeros(logits.shape, dtype=bool)
    wanted = np.tile(taxonomy.is_top, (len(texts), 1))
    while wanted.any():
        logits[wanted] = best_of_topics(*matcher.logits(texts, taxonomy, settings, runtime, wanted))[wanted]
        asked |= wanted
        accepted = wanted & (apply_link(settings.link, logits, taxonomy) >= settings.threshold)
        for text, label in np.argwhere(accepted):
            wanted[text, list(taxonomy.children[label])] = True
        wanted &= ~asked
    return Logits(logits, np.arange(len(texts)))

"""Texts to probabilities: the matcher, any reranker, then the link."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from .matchers import Matcher, Runtime, Settings
from .taxonomy import Taxonomy

# Enough texts at once to batch them well by length, and few enough that their scores take little memory.
MAX_TEXTS = 1024
MAX_SCORES = 4_000_000


class TopicLogits(NamedTuple):
    logits: np.ndarray
    """`[topics, labels]`."""
    owners: np.ndarray
    """Each topic's text, in rising order."""
    scored: np.ndarray | None = None
    """After reranking, the labels that each text may get."""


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
) -> np.ndarray:
    """Return `[texts, labels]` probabilities; NaN where a label was not scored, as for every label of a blank text."""
    settings, runtime = settings or matcher.settings, runtime or Runtime()
    scores = np.full((len(texts), len(taxonomy)), np.nan, dtype=np.float32)
    rows = [i for i, text in enumerate(texts) if text.strip()]
    size = chunk_size(taxonomy)
    for start in range(0, len(rows), size):
        some = rows[start : start + size]
        logits, owners, scored = topic_logits(matcher, [texts[i] for i in some], taxonomy, settings, runtime, reranker)
        scores[some] = linked(logits, owners, scored, taxonomy, settings)
    return scores


def linked(
    logits: np.ndarray, owners: np.ndarray, scored: np.ndarray | None, taxonomy: Taxonomy, settings: Settings
) -> np.ndarray:
    """Turn what `topic_logits` returns into probabilities. A text has a label if any of its topics does."""
    by_topic = settings.link(logits, taxonomy)
    first = np.diff(owners, prepend=-1) > 0
    scores = by_topic[first]
    for topic in np.flatnonzero(~first):
        np.maximum(scores[owners[topic]], by_topic[topic], out=scores[owners[topic]])
    return scores if scored is None else np.where(scored, scores, np.float32("nan"))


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
    return TopicLogits(*_rerank(reranker, texts, logits, owners, taxonomy, settings, runtime))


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


def _rerank(
    reranker: Matcher,
    texts: Sequence[str],
    logits: np.ndarray,
    owners: np.ndarray,
    taxonomy: Taxonomy,
    settings: Settings,
    runtime: Runtime,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Blend in a second model's logits for each text's best labels and their ancestors."""
    best = np.full((len(texts), len(taxonomy)), -np.inf, dtype=np.float32)
    np.fmax.at(best, owners, logits)
    scored = np.zeros(best.shape, dtype=bool)
    for row, labels in zip(scored, np.argsort(-best, axis=1, kind="stable")[:, : settings.shortlist], strict=True):
        # One chain each: on a DAG all the ancestors would be no bounded number.
        row[[ancestor for label in labels for ancestor in taxonomy.chain(label)]] = True
    reranker.cache.refresh(reranker)
    own = reranker.settings.updated(rename=settings.rename, max_length=min(reranker.limit(), reranker.limit(settings)))
    second = np.full(best.shape, np.nan, dtype=np.float32)
    second[scored] = reranker.scorer(texts, taxonomy, own, runtime)(torch.from_numpy(np.argwhere(scored))).cpu().numpy()
    second = (own.link.scale * second + own.link.shift)[owners]
    weight, known = settings.reranker_weight, ~np.isnan(second)
    if settings.link.kind == "sigmoid":
        return np.where(known, (1 - weight) * logits + weight * second, logits), owners, scored
    # Labels that compete stand for whole paths, so a label's second opinion is the mean along its path.
    along = (np.nan_to_num(second) @ taxonomy.ancestry.T) / np.maximum(known @ taxonomy.ancestry.T, 1)
    blended = np.where(known, logits + weight * (along + second), -np.inf)
    # The best logit decides whether there is any label at all, and that stays the first model's call.
    peak = np.where(known.any(axis=1, keepdims=True), blended.max(axis=1, keepdims=True), 0)
    return np.where(known, blended - peak + logits.max(axis=1, keepdims=True), logits - 30), owners, scored

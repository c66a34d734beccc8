"""The one route from texts to probabilities: the matcher, any reranker, then the link."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from ..data.cleaning import cleaned
from ..models import Logits, Matcher, Runtime, Settings
from ..taxonomy import Taxonomy
from .link import apply_link, best_of_topics
from .repeated_labels import merge_repeated_labels
from .reranking import blend, second_opinion

# Enough texts at once to batch them well by length, and few enough that their scores take little memory.
MAX_TEXTS = 1024
MAX_SCORES = 4_000_000
# Between two reports of progress, for a model that makes a pass for each text and label.
REPORTED_PAIRS = 2048
MULTILINGUAL_ADVICE = (
    "For another script, choose a multilingual model such as "
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2."
)


class Opinions(NamedTuple):
    """What the models say of some texts."""

    first: Logits
    second: np.ndarray | None = None
    """A reranker's `[texts, labels]` logits. A label that it did not score is not chosen."""


class Scores(NamedTuple):
    probabilities: np.ndarray
    """`[texts, labels]`, with NaN where a label was not scored."""
    for_suggestions: np.ndarray
    """The same, but also for the labels that a reranker's shortlist left out."""
    unscored: dict[int, str]
    """The texts that got no score at all, each with the reason."""
    truncated: list[bool]


def chunk_size(taxonomy: Taxonomy) -> int:
    return max(1, min(MAX_TEXTS, MAX_SCORES // len(taxonomy)))


def chunks(texts: Sequence[str], taxonomy: Taxonomy) -> Iterator[Sequence[str]]:
    size = chunk_size(taxonomy)
    return (texts[start : start + size] for start in range(0, len(texts), size))


def prepared(texts: Sequence[str], settings: Settings) -> list[str]:
    """Return the texts as a model reads them, in classifying, fitting and training alike."""
    return [cleaned(text) for text in texts] if settings.clean else list(texts)


def score_texts(
    matcher: Matcher,
    texts: Sequence[str],
    taxonomy: Taxonomy,
    settings: Settings,
    runtime: Runtime,
    reranker: Matcher | None = None,
    progress: Callable[[int], object] | None = None,
) -> Scores:
    """Score every text that can be read. `progress` is called with the number of texts done since its last call."""
    texts = prepared(texts, settings)
    unscored = _unscored(matcher, texts, settings)
    rows = [i for i in range(len(texts)) if i not in unscored]
    scores = np.full((len(texts), len(taxonomy)), np.nan, dtype=np.float32)
    for_suggestions = scores if reranker is None else scores.copy()
    size = max(1, REPORTED_PAIRS // len(taxonomy)) if progress and not matcher.one_pass else chunk_size(taxonomy)
    if progress:
        progress(len(unscored))
    for start in range(0, len(rows), size):
        some = rows[start : start + size]
        found = opinions(matcher, [texts[i] for i in some], taxonomy, settings, runtime, reranker)
        for_suggestions[some] = _blended_and_linked(found, taxonomy, settings)
        if found.second is not None:
            scores[some] = np.where(np.isnan(found.second), np.nan, for_suggestions[some])
        if progress:
            progress(len(some))
    return Scores(scores, for_suggestions, unscored, matcher.tokens.exceed(texts, matcher.limit(settings)))


def probabilities(
    matcher: Matcher,
    texts: Sequence[str],
    taxonomy: Taxonomy,
    settings: Settings | None = None,
    runtime: Runtime | None = None,
    reranker: Matcher | None = None,
    progress: Callable[[int], object] | None = None,
) -> np.ndarray:
    """Return only the probabilities of `score_texts`, by default under the model's own settings."""
    settings, runtime = settings or matcher.settings, runtime or Runtime()
    return score_texts(matcher, texts, taxonomy, settings, runtime, reranker, progress).probabilities


@torch.no_grad()
def opinions(
    matcher: Matcher,
    texts: Sequence[str],
    taxonomy: Taxonomy,
    settings: Settings,
    runtime: Runtime,
    reranker: Matcher | None = None,
) -> Opinions:
    """Return the logits that the matcher and any reranker give `prepared` texts."""
    matcher.cache.refresh(matcher)
    can_prune = settings.decoding == "top-down" and isinstance(settings.threshold, float) and not matcher.one_pass
    if can_prune and not settings.top_k:
        first = _descend(matcher, texts, taxonomy, settings, runtime)
    else:
        first = matcher.logits(texts, taxonomy, settings, runtime)
    if reranker is None:
        return Opinions(first)
    return Opinions(first, second_opinion(reranker, texts, best_of_topics(*first), taxonomy, settings, runtime))


def linked(found: Opinions, taxonomy: Taxonomy, settings: Settings) -> np.ndarray:
    """Turn logits into the `[texts, labels]` probabilities that labels are chosen by."""
    scores = _blended_and_linked(found, taxonomy, settings)
    if found.second is not None:
        scores[np.isnan(found.second)] = np.nan
    return scores


def _blended_and_linked(found: Opinions, taxonomy: Taxonomy, settings: Settings) -> np.ndarray:
    """A text has a label if any of its topics does."""
    logits, owners = found.first
    if found.second is not None:
        logits = blend(logits, found.second[owners], taxonomy, settings)
    if settings.merges_repeated_labels:
        logits = merge_repeated_labels(logits, taxonomy, settings.link.kind)
    return best_of_topics(apply_link(settings.link, logits, taxonomy), owners)


def _unscored(matcher: Matcher, texts: Sequence[str], settings: Settings) -> dict[int, str]:
    reasons = {i: "empty" for i, text in enumerate(texts) if not text.strip()}
    if settings.rejects_unreadable:
        # All unknown words are the same token, so such a text would match any label that is as unreadable.
        unreadable = [i for i, is_unreadable in enumerate(matcher.tokens.unreadable(texts)) if is_unreadable]
        unreadable = [i for i in unreadable if not matcher.has_answer_for(texts[i])]
        reasons |= dict.fromkeys(unreadable, "unreadable")
        if any(character.isalpha() for i in unreadable for character in texts[i]):
            warnings.warn(f"The model cannot read some texts, which get no label. {MULTILINGUAL_ADVICE}", stacklevel=2)
    return reasons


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

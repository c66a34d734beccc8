"""The one route from texts to probabilities: the matcher, any reranker, the link, calibration and recall."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from ..encoders.profiles import MULTILINGUAL_ENCODER
from ..models import Logits, Matcher, Runtime, Settings
from ..models.recalled import Recalled, apply_recalled
from ..taxonomy import Taxonomy
from ..text.cleaning import cleaned
from . import languages
from .calibration import calibrated
from .cascade import student_answers
from .link import apply_link, best_of_topics
from .repeated_labels import merge_repeated_labels
from .reranking import blend, second_opinion

# Enough texts at once to batch them well by length, and few enough that their scores take little memory.
MAX_TEXTS = 1024
MAX_SCORES = 4_000_000
# Between two reports of progress, for a model that makes a pass for each text and label.
REPORTED_PAIRS = 2048
# Just under 1, so that the other labels keep their order.
NEARLY_CERTAIN = 0.9999
# Digits and signs with no letter, such as an order number or a date. An encoder finds them alike to any short label.
NUMBER = re.compile(r"[\W_]*+\d[\W\d_]*+")
MULTILINGUAL_ADVICE = f"For another script, name no model, or a multilingual one such as {MULTILINGUAL_ENCODER}."


class Opinions(NamedTuple):
    """What the models say of some texts."""

    first: Logits
    second: np.ndarray | None = None
    """A reranker's `[texts, labels]` logits. A label that it did not score is not chosen."""


class Scores(NamedTuple):
    probabilities: np.ndarray
    """`[texts, labels]`, calibrated, with NaN where a label was not scored."""
    for_suggestions: np.ndarray
    """The same, but also for the labels that a reranker's shortlist left out."""
    uncalibrated: np.ndarray
    """The link's own probabilities, under which a remembered answer is all but certain."""
    unscored: dict[int, str]
    """The texts that got no score at all, each with the reason."""
    truncated: list[bool]
    languages: list[str]

    def deciding(self, settings: Settings) -> np.ndarray:
        """Return the scores that labels are chosen by.

        A number is a threshold on the chance of being right. The threshold "auto" asks what the best answer is, and
        that stays the same however often such answers prove wrong.
        """
        return self.uncalibrated if settings.threshold in (None, "auto") else self.probabilities


@dataclass(frozen=True)
class Reading:
    """All that the models make of some texts. Turning it into scores is cheap, so fitting tries many settings on it."""

    taxonomy: Taxonomy
    parts: list[tuple[list[int], Opinions]]
    """The positions of some texts, with the opinions on them."""
    recalled: dict[int, Recalled]
    unscored: dict[int, str]
    truncated: list[bool]
    languages: list[str]

    def scores(self, settings: Settings) -> Scores:
        shape = (len(self.truncated), len(self.taxonomy))
        for_suggestions = np.full(shape, np.nan, dtype=np.float32)
        uncalibrated = for_suggestions.copy()
        has_reranker = any(found.second is not None for _, found in self.parts)
        probabilities = for_suggestions.copy() if has_reranker else for_suggestions
        for rows, found in self.parts:
            logits, linked = linked_topics(found, self.taxonomy, settings)
            own = calibrated(linked, logits, self.taxonomy, settings.calibration, found.first.owners)
            # A text has a label if any of its topics does.
            uncalibrated[rows] = best_of_topics(linked, found.first.owners)
            for_suggestions[rows] = best_of_topics(own, found.first.owners)
            if found.second is not None:
                probabilities[rows] = np.where(np.isnan(found.second), np.nan, for_suggestions[rows])
                uncalibrated[rows] = np.where(np.isnan(found.second), np.nan, uncalibrated[rows])
            elif has_reranker:  # a student's answers get no second opinion
                probabilities[rows] = for_suggestions[rows]
        certain = {text: answer._replace(score=NEARLY_CERTAIN) for text, answer in self.recalled.items()}
        apply_recalled(uncalibrated, certain, self.taxonomy)
        apply_recalled(for_suggestions, self.recalled, self.taxonomy)
        probabilities[list(self.recalled)] = for_suggestions[list(self.recalled)]
        return Scores(probabilities, for_suggestions, uncalibrated, self.unscored, self.truncated, self.languages)


def chunk_size(taxonomy: Taxonomy) -> int:
    return max(1, min(MAX_TEXTS, MAX_SCORES // len(taxonomy)))


def chunks(texts: Sequence[str], taxonomy: Taxonomy) -> Iterator[Sequence[str]]:
    size = chunk_size(taxonomy)
    return (texts[start : start + size] for start in range(0, len(texts), size))


def prepared(texts: Sequence[str], settings: Settings) -> list[str]:
    """Return the texts as a model reads them, in classifying, fitting and training alike."""
    return [cleaned(text, settings.cleans_joined) for text in texts] if settings.clean else list(texts)


def read_texts(
    matcher: Matcher,
    texts: Sequence[str],
    taxonomy: Taxonomy,
    settings: Settings,
    runtime: Runtime,
    reranker: Matcher | None = None,
    progress: Callable[[int], object] | None = None,
    multilingual: languages.MultilingualDefault | None = None,
) -> Reading:
    """Have each of the `prepared` texts read by a model that can. `progress` is told how many more are done."""
    recalled = matcher.recall(texts, taxonomy, settings)
    routing = languages.route(matcher, multilingual or languages.MultilingualDefault(), texts, taxonomy, settings)
    unscored = dict.fromkeys(routing.unreadable, "unreadable")
    unscored |= {i: "empty" for i, text in enumerate(texts) if not text.strip()}
    if settings.rejects_numbers:
        numbers = [i for i, text in enumerate(texts) if NUMBER.fullmatch(text)]
        unscored |= dict.fromkeys(numbers, "no match")
        recalled = _codes({i: texts[i] for i in numbers}, taxonomy) | recalled
    truncated = np.zeros(len(texts), dtype=bool)
    size = max(1, REPORTED_PAIRS // len(taxonomy)) if progress and not matcher.one_pass else chunk_size(taxonomy)
    progress = progress or (lambda count: None)
    parts = []
    for reader, rows in routing.groups:
        truncated[rows] = reader.tokens.exceed([texts[i] for i in rows], reader.limit(settings))
        if settings.rejects_unreadable:
            unscored |= _unreadable(reader, {i: texts[i] for i in rows if i not in unscored and i not in recalled})
        rows = [i for i in rows if i not in unscored]
        answered, logits, rows = student_answers(reader, texts, rows, taxonomy, settings)
        if logits is not None:
            parts.append((answered, Opinions(logits)))
            progress(len(answered))
        for start in range(0, len(rows), size):
            some = rows[start : start + size]
            parts.append((some, opinions(reader, [texts[i] for i in some], taxonomy, settings, runtime, reranker)))
            progress(len(some))
    progress(len(unscored))
    unscored = {i: reason for i, reason in unscored.items() if i not in recalled}
    return Reading(taxonomy, parts, recalled, unscored, truncated.tolist(), routing.languages)


def probabilities(
    matcher: Matcher,
    texts: Sequence[str],
    taxonomy: Taxonomy,
    settings: Settings | None = None,
    runtime: Runtime | None = None,
    reranker: Matcher | None = None,
    progress: Callable[[int], object] | None = None,
) -> np.ndarray:
    """Return the scores that labels are chosen by, by default under the model's own settings."""
    settings, runtime = settings or matcher.settings, runtime or Runtime()
    reading = read_texts(matcher, prepared(texts, settings), taxonomy, settings, runtime, reranker, progress)
    return reading.scores(settings).deciding(settings)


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


def linked_topics(found: Opinions, taxonomy: Taxonomy, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Return the `[topics, labels]` logits that go into the link, and the probabilities that come out."""
    logits, owners = found.first
    if found.second is not None:
        logits = blend(logits, found.second[owners], taxonomy, settings)
    if settings.merges_repeated_labels:
        logits = merge_repeated_labels(logits, taxonomy, settings.link.kind)
    return logits, apply_link(settings.link, logits, taxonomy)


def _codes(numbers: dict[int, str], taxonomy: Taxonomy) -> dict[int, Recalled]:
    """Give a number that is a label's code, or its name, that label."""
    found = {i: taxonomy.matches(number.strip()) for i, number in numbers.items()}
    return {i: Recalled(((taxonomy.index[ids[0]],),), NEARLY_CERTAIN) for i, ids in found.items() if len(ids) == 1}


def _unreadable(matcher: Matcher, texts: dict[int, str]) -> dict[int, str]:
    """All unknown words are the same token, so a text of them would match any label that is as unreadable."""
    verdicts = matcher.tokens.unreadable(list(texts.values()))
    unreadable = [i for i, is_unreadable in zip(texts, verdicts, strict=True) if is_unreadable]
    if any(character.isalpha() for i in unreadable for character in texts[i]):
        warnings.warn(f"The model cannot read some texts, which get no label. {MULTILINGUAL_ADVICE}", stacklevel=2)
    return dict.fromkeys(unreadable, "unreadable")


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

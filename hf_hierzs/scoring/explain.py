"""Why a text got its label: the words and the field without which the label's score falls most.

Words are weighed by scoring shortened texts, which works for every matcher and can quote nothing but the text itself.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..models import Matcher, Runtime, Settings
from ..taxonomy import Taxonomy
from ..text.document import Document, map_fields
from ..text.words import WORD, folded, word_spans, words
from .calibration import log_odds
from .cascade import student_answers
from .languages import MultilingualDefault, route
from .link import best_of_topics
from .results import Result
from .route import Opinions, Scores, linked_topics, opinions

MAX_WORDS = 3
# These bound the cost: so many words are tried, from at most so many passages of the start of each field.
MAX_CANDIDATES = 10
MAX_PASSAGES = 3
PASSAGE_WORDS = 100
MAX_CHARACTERS = 50_000

Why = dict[str, Any]
LabelScorer = Callable[[Sequence[str]], np.ndarray]
"""Gives the log-odds of one label for each text. Unlike a probability near 0 or 1, they show what one word adds."""


def explain_results(
    matcher: Matcher,
    texts: Sequence[str],
    results: Sequence[Result],
    scored: Scores,
    taxonomy: Taxonomy,
    settings: Settings,
    runtime: Runtime,
    reranker: Matcher | None,
    multilingual: MultilingualDefault,
) -> list[Why]:
    """Return the `why` of each prepared text: about the end of its first path or, with none, its first suggestion."""
    has_encoder = matcher.student is None or settings.defer != 0

    def score(reader: Matcher, label: int, shortened: Sequence[str]) -> np.ndarray:
        """A part of a text is read by the encoder that read the whole, and gets no remembered answer."""
        rows = list(range(len(shortened)))
        logits = None if has_encoder else student_answers(reader, shortened, rows, taxonomy, settings)[1]
        found = Opinions(logits) if logits else opinions(reader, shortened, taxonomy, settings, runtime, reranker)
        probabilities = best_of_topics(linked_topics(found, taxonomy, settings)[1], found.first.owners)
        return log_odds(np.nan_to_num(probabilities[:, label].astype(float)))

    paths = [result["paths"] or result.get("suggestions", []) for result in results]
    explanations: list[Why] = [{"words": []} for _ in texts]
    for reader, group in route(matcher, multilingual, texts, taxonomy, settings).groups:
        rows = [row for row in group if paths[row] and row not in scored.unscored]
        labels = [taxonomy.index[paths[row][0]["ids"][-1]] for row in rows]
        own = [texts[row] for row in rows]
        if has_encoder and rows:
            reasons = reader.reasons(own, labels, taxonomy, settings, runtime)
        else:
            reasons = [{"remembered": True} if reader.has_answer_for(text) else {} for text in own]
        for row, label, known in zip(rows, labels, reasons, strict=True):
            explanations[row] = {**explain_text(texts[row], partial(score, reader, label)), **known}
    return explanations


def explain_text(text: str, score: LabelScorer) -> Why:
    """Return the `words` that raise the score most and, for a document, the `field`."""
    text = map_fields(partial(_strongest_passages, score), text)
    why: Why = {"words": _strongest_words(score, text)}
    fields = text.fields if isinstance(text, Document) else {}
    if filled := [name for name, value in fields.items() if value.strip()]:
        why["field"] = filled[score([Document(fields | {name: ""}) for name in filled]).argmin()]
    return why


def without_words(text: str, deleted: set[str]) -> str:
    """Return `text` without any occurrence of these `folded` words."""
    return map_fields(partial(WORD.sub, lambda word: "" if folded(word[0]) in deleted else word[0]), text)


def _strongest_passages(score: LabelScorer, text: str) -> str:
    """Cut a long text down to the passages that score highest alone."""
    text = text[:MAX_CHARACTERS]
    starts = [start for start, _ in word_spans(text)[::PASSAGE_WORDS]]
    if len(starts) <= MAX_PASSAGES:
        return text
    passages = [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]
    best = np.argsort(-score(passages), kind="stable")[:MAX_PASSAGES]
    return "".join(passages[i] for i in sorted(best))


def _strongest_words(score: LabelScorer, text: str) -> list[tuple[str, float]]:
    """Delete, in turn, the word whose loss lowers the log-odds most. That fall is its weight.

    Of two words that say the same, neither is missed alone, but the second is once the first has gone.
    """
    candidates = list({folded(word): word for word in words(text)}.values())
    if len(candidates) > MAX_CANDIDATES:  # only those that score best alone are tried
        candidates = [candidates[i] for i in np.argsort(-score(candidates), kind="stable")[:MAX_CANDIDATES]]
    before = score([text])[0]
    weights: dict[str, float] = {}
    while candidates and len(weights) < MAX_WORDS:
        shortened = [without_words(text, {folded(word)}) for word in candidates]
        after = score(shortened)
        best = after.argmin()
        if (fall := round(float(before - after[best]), 3)) <= 0:
            break
        weights[candidates.pop(best)] = fall
        text, before = shortened[best], after[best]
    return sorted(weights.items(), key=lambda pair: -pair[1])

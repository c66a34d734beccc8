"""Probabilities to the results that the pipeline returns. Sorting and searching are done for all texts at once."""

from typing import Any

import numpy as np

from ..models import Settings
from ..taxonomy import Taxonomy
from ..text.language import ENGLISH
from .decoding import decode, decode_as
from .depth import path_ends_at
from .paths import best_labels, by_text, chains_to, path_ends, ranked_labels
from .route import Scores

Result = dict[str, Any]
Path = dict[str, Any]


def build_results(scored: Scores, taxonomy: Taxonomy, settings: Settings, with_all_scores: bool) -> list[Result]:
    """Return the keys of each text's result, all but `sequence`."""
    scores = scored.probabilities
    chosen = decode_as(settings, scored.deciding(settings), taxonomy)
    texts, labels = ranked_labels(chosen, scores, taxonomy)
    ids = by_text([taxonomy.ids[label] for label in labels.tolist()], texts, len(scores))
    label_scores = by_text(scores[texts, labels].tolist(), texts, len(scores))
    paths = _paths_to(*path_ends(chosen, scores, taxonomy), chosen, scores, taxonomy)
    results: list[Result] = [
        {"labels": own_ids, "scores": own_scores, "paths": own_paths}
        for own_ids, own_scores, own_paths in zip(ids, label_scores, paths, strict=True)
    ]
    for text, reason in _reasons(scored, chosen, taxonomy).items():
        results[text]["reason"] = reason
    if settings.top_k:
        ends = np.flatnonzero(path_ends_at(settings.depth, taxonomy))
        for result, own in zip(
            results, suggestions(scored.for_suggestions, ends, settings.top_k, taxonomy), strict=True
        ):
            result["suggestions"] = own
    if with_all_scores:
        for result, row in zip(results, scores, strict=True):
            known = np.flatnonzero(~np.isnan(row))
            result["all_scores"] = dict(
                zip((taxonomy.ids[i] for i in known.tolist()), row[known].tolist(), strict=True)
            )
    if settings.target_precision is not None:
        for result in results:
            result["needs_review"] = not result["labels"]
    for text in np.flatnonzero(scored.truncated).tolist():
        results[text]["truncated"] = True
    for result, language in zip(results, scored.languages, strict=True):
        if language != ENGLISH:
            result["language"] = language
    return results


def describe_path(path: list[int], scores: np.ndarray, taxonomy: Taxonomy) -> Path:
    """Return a path of label indices as results hold it, from one text's `scores`."""
    return _described(path, float(scores[path[-1]]), taxonomy)


def suggestions(scores: np.ndarray, ends: np.ndarray, count: int, taxonomy: Taxonomy) -> list[list[Path]]:
    """Return each text's best `count` paths among those that end at the labels `ends`."""
    return _paths_to(*best_labels(scores, ends, count, taxonomy), ~np.isnan(scores), scores, taxonomy)


def _paths_to(
    texts: np.ndarray, ends: np.ndarray, allowed: np.ndarray, scores: np.ndarray, taxonomy: Taxonomy
) -> list[list[Path]]:
    chains = chains_to(texts, ends, allowed, scores, taxonomy)
    end_scores = scores[texts, ends].tolist()
    paths = [_described(chain, score, taxonomy) for chain, score in zip(chains, end_scores, strict=True)]
    return by_text(paths, texts, len(scores))


def _described(chain: list[int], score: float, taxonomy: Taxonomy) -> Path:
    return {"ids": [taxonomy.ids[i] for i in chain], "names": [taxonomy.names[i] for i in chain], "score": score}


def _reasons(scored: Scores, chosen: np.ndarray, taxonomy: Taxonomy) -> dict[int, str]:
    """Say why each text with no label has none. It is "unsure" if only a threshold or a depth stood in the way."""
    unanswered = np.flatnonzero(~chosen.any(axis=1))
    if not len(unanswered):
        return {}
    best_answers = decode(scored.uncalibrated[unanswered], taxonomy, decoding="flat")
    return {
        text: scored.unscored.get(text) or ("unsure" if answer.any() else "no match")
        for text, answer in zip(unanswered.tolist(), best_answers, strict=True)
    }

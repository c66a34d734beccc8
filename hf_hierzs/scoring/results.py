"""Probabilities to the results that the pipeline returns."""

from typing import Any

import numpy as np

from ..models import Settings
from ..taxonomy import Taxonomy
from .decoding import decode, decode_as
from .depth import path_ends_at
from .paths import best_chain, paths, ranked
from .route import Scores

Result = dict[str, Any]


def build_results(scored: Scores, taxonomy: Taxonomy, settings: Settings, with_all_scores: bool) -> list[Result]:
    """Return the keys of each text's result, all but `sequence`."""
    chosen = decode_as(settings, scored.probabilities, taxonomy)
    reasons = _reasons(scored, chosen, taxonomy)
    ends = np.flatnonzero(path_ends_at(settings.depth, taxonomy))
    results = []
    for text, scores in enumerate(scored.probabilities):
        labels = ranked(chosen[text], scores, taxonomy)
        result: Result = {
            "labels": [taxonomy.ids[i] for i in labels],
            "scores": scores[labels].tolist(),
            "paths": [describe_path(path, scores, taxonomy) for path in paths(chosen[text], scores, taxonomy)],
        }
        if not labels:
            result["reason"] = reasons[text]
        if settings.top_k:
            result["suggestions"] = suggest(scored.for_suggestions[text], ends, settings.top_k, taxonomy)
        if with_all_scores:
            known = np.flatnonzero(~np.isnan(scores))
            result["all_scores"] = dict(zip((taxonomy.ids[i] for i in known), scores[known].tolist(), strict=True))
        if settings.target_precision is not None:
            result["needs_review"] = not labels
        if scored.truncated[text]:
            result["truncated"] = True
        results.append(result)
    return results


def describe_path(path: list[int], scores: np.ndarray, taxonomy: Taxonomy) -> dict[str, Any]:
    """Return a path of label indices as results hold it."""
    return {
        "ids": [taxonomy.ids[i] for i in path],
        "names": [taxonomy.names[i] for i in path],
        "score": float(scores[path[-1]]),
    }


def suggest(scores: np.ndarray, ends: np.ndarray, count: int, taxonomy: Taxonomy) -> list[dict[str, Any]]:
    """Return one text's best `count` paths among those that end at the labels `ends`."""
    ends = ends[~np.isnan(scores[ends])]
    if len(ends) > count:
        # Labels that tie with the last one stay in for now, so that the order of the taxonomy never matters.
        ends = ends[scores[ends] >= np.partition(scores[ends], -count)[-count]]
    best = sorted(ends.tolist(), key=lambda label: (-scores[label], taxonomy.ids[label]))[:count]
    return [describe_path(best_chain(label, scores, taxonomy), scores, taxonomy) for label in best]


def _reasons(scored: Scores, chosen: np.ndarray, taxonomy: Taxonomy) -> dict[int, str]:
    """Say why each text with no label has none. It is "unsure" if only a threshold or a depth stood in the way."""
    unanswered = np.flatnonzero(~chosen.any(axis=1))
    would_answer = map(np.any, decode(scored.probabilities[unanswered], taxonomy, decoding="flat"))
    return {
        text: scored.unscored.get(text) or ("unsure" if is_near else "no match")
        for text, is_near in zip(unanswered.tolist(), would_answer, strict=True)
    }

"""Letting a chooser decide the texts of which the model is unsure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..data.choosers import Answer, Questions, ask, takes_many
from ..models import Settings
from ..taxonomy import Taxonomy
from .depth import path_ends_at
from .paths import best_chain, ranked
from .results import Result, describe_path, suggestions
from .route import Scores, prepared

SUGGESTIONS_FOR_FUNCTION = 10
SUGGESTIONS_FOR_LLM = 30


@dataclass(frozen=True)
class Judge:
    """A chooser at work for one model, taxonomy and settings. `score` is that model's route from texts to scores."""

    chooser: Any
    taxonomy: Taxonomy
    settings: Settings
    score: Callable[[list[str]], Scores]

    def revise(self, results: list[Result], texts: Sequence[str], scored: Scores, below: float) -> None:
        """Change the results of the texts whose best suggestion scores under `below`.

        A text that the model cannot read is one of them, since the chooser may be able to.
        """
        scores = scored.for_suggestions
        best = np.nan_to_num(scores[:, path_ends_at(self.settings.depth, self.taxonomy)]).max(axis=1)
        # A probability can round to 1, and a bound of 1 means every text.
        is_unsure = (best.astype(float) < below) | (below == 1)
        unsure = [row for row in np.flatnonzero(is_unsure).tolist() if scored.unscored.get(row) != "empty"]
        if not unsure:
            return
        for row, answer in zip(unsure, self.ask([texts[row] for row in unsure], scores[unsure]), strict=True):
            if answer.problem:
                results[row] |= {"judged": False, "judge_error": answer.problem}
            else:
                self._decide(results[row], answer.value, np.nan_to_num(scores[row]))

    def ask(self, texts: Sequence[str], scores: np.ndarray) -> list[Answer]:
        """Return the chooser's label ids for texts that have these `[texts, labels]` scores."""
        taxonomy, settings = self.taxonomy, self.settings
        ends = path_ends_at(settings.depth, taxonomy)
        count = max(SUGGESTIONS_FOR_FUNCTION, settings.top_k or 0)
        if takes_many(self.chooser):
            # Markup, signatures and quoted replies would only cost tokens.
            texts, count = prepared(texts, settings), SUGGESTIONS_FOR_LLM
        suggest = partial(suggestions, ends=np.flatnonzero(ends), count=count, taxonomy=taxonomy)
        questions = Questions(
            texts=texts,
            suggestions=suggest(scores),
            taxonomy=taxonomy,
            allowed=np.ones_like(ends) if settings.depth == "auto" else ends,
            multi_label=settings.multi_label,
            suggest=lambda others: suggest(self.score(list(others)).for_suggestions) if others else [],
        )
        return ask(self.chooser, questions)

    def _decide(self, result: Result, ids: list[str], scores: np.ndarray) -> None:
        """Put the chooser's labels into `result`. Their scores stay the model's, as a chooser gives none."""
        taxonomy = self.taxonomy
        paths = self._paths(ids, scores)
        chosen = np.zeros(len(taxonomy), dtype=bool)
        chosen[[label for path in paths for label in path]] = True
        labels = ranked(chosen, scores, taxonomy)
        result["labels"] = [taxonomy.ids[label] for label in labels]
        result["scores"] = scores[labels].tolist()
        result["paths"] = [describe_path(path, scores, taxonomy) for path in paths]
        result["judged"] = True
        result.pop("reason", None)
        if not paths:
            result["reason"] = "no match"
        if "needs_review" in result:
            result["needs_review"] = False
        if "suggestions" in result:
            ends = dict.fromkeys(self._nearest_end(path[-1], scores) for path in paths)
            leading = [describe_path(best_chain(end, scores, taxonomy), scores, taxonomy) for end in ends]
            others = [path for path in result["suggestions"] if taxonomy.index[path["ids"][-1]] not in ends]
            result["suggestions"] = (leading + others)[: self.settings.top_k]

    def _paths(self, ids: list[str], scores: np.ndarray) -> list[list[int]]:
        """Return a path for each of the deepest labels, in the chooser's order and within `depth` and `multi_label`."""
        labels = [self.taxonomy.index[label] for label in ids]
        paths = [best_chain(label, scores, self.taxonomy) for label in labels]
        above = {label for path in paths for label in path[:-1]}
        ends = [label for label in labels if label not in above]
        if self.settings.depth != "auto":
            ends = list(dict.fromkeys(self._nearest_end(label, scores) for label in ends))
        paths = [best_chain(end, scores, self.taxonomy) for end in ends]
        return paths if self.settings.multi_label else paths[:1]

    def _nearest_end(self, label: int, scores: np.ndarray) -> int:
        """Return `label` if suggestions end there, else the best such label above or below it."""
        taxonomy = self.taxonomy
        is_end = path_ends_at(self.settings.depth, taxonomy)
        if is_end[label]:
            return label
        own = np.arange(len(taxonomy)) == label
        related = np.flatnonzero(is_end & (taxonomy.with_ancestors(own) | taxonomy.with_descendants(own)))
        return min(related.tolist(), key=lambda end: (-scores[end], taxonomy.ids[end]), default=label)

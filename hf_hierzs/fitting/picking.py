"""Choosing the texts that are most worth labelling: those that stand for many others of which the model is unsure."""

import heapq
import math
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import torch

from ..data.examples import read_texts
from ..data.texts import input_text
from ..files.progress import slow_step
from ..models import Settings
from ..pipeline import ZeroShotHierarchicalPipeline
from ..plan import Plan
from ..scoring import route
from ..scoring.depth import path_ends_at
from ..settings import ARGUMENTS

# A random sample of this size has every kind of text that is common enough to be worth a label.
SAMPLE_SIZE = 5000
# For a model that makes a pass for each text and label, the sample is smaller.
SAMPLE_PAIRS = 20_000
FEWEST_CANDIDATES_PER_PICK = 4
# Keeps the choice spread out when the model is sure of everything.
LEAST_DOUBT = 1e-3


def pick(classify: ZeroShotHierarchicalPipeline, texts: Any, count: int, *, labeled: Any = ()) -> list[int]:
    """Return the indices of the `count` texts most worth labelling next, the most useful first.

    Blank texts and duplicates are never picked, so fewer may come back. The same call gives the same indices.

    Args:
        classify: A pipeline with a taxonomy. Between rounds, fit it on the answers so far.
        texts: A list or column of texts, or a file, dataset or DataFrame that has one.
        labeled: The texts that have a label already. They are not picked, and texts like them count for less.
    """
    return Pile(read_texts(texts)).pick(classify, count, read_texts(labeled))


class Pile:
    """Texts to pick from in rounds. Each is encoded once at most, so use it with one model and those fitted from it."""

    def __init__(self, texts: Iterable[Any]) -> None:
        self.texts = [input_text(text, position) for position, text in enumerate(texts)]
        first_index: dict[str, int] = {}
        for index, text in enumerate(self.texts):
            first_index.setdefault(_duplicate_key(text), index)
        self._shuffled = np.random.default_rng(0).permutation(list(first_index.values())).tolist()
        self._encoded: dict[Any, torch.Tensor] = {}

    def remembering(self, classify: ZeroShotHierarchicalPipeline) -> ZeroShotHierarchicalPipeline:
        """Return a copy of the pipeline that shares this pile's vectors, when it classifies and when it is fitted.

        A pipeline that shares another pile's vectors goes on with those.
        """
        other = classify._with_model(classify.model, ARGUMENTS)
        other._arguments["encoded"] = classify._arguments.get("encoded", self._encoded)
        return other

    def pick(
        self,
        classify: ZeroShotHierarchicalPipeline,
        count: int,
        labeled: Iterable[Any] = (),
        skipped: Iterable[Any] = (),
    ) -> list[int]:
        """As the function `pick`. `skipped` texts are not picked either, but leave the texts like them as they are."""
        if not isinstance(classify, ZeroShotHierarchicalPipeline):
            kind = type(classify).__name__
            raise TypeError(f"pick takes a zero-shot-hierarchical-classification pipeline, not a {kind}.")
        if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
            raise ValueError(f"count must be a whole number of 1 or more, not {count!r}.")
        plan = self.remembering(classify)._plan({})
        sample_size = SAMPLE_SIZE
        if not classify.model.one_pass:
            affordable = SAMPLE_PAIRS // len(plan.restricted_taxonomy)
            sample_size = min(SAMPLE_SIZE, max(affordable, FEWEST_CANDIDATES_PER_PICK * count))
        covered = [text for text in map(input_text, labeled) if text]
        skipped = [input_text(text) for text in skipped]

        picked: list[int] = []
        while len(picked) < count:
            sample = self._sample(sample_size, [*covered, *skipped], plan.settings)
            if not sample:
                break
            texts = [self.texts[index] for index in sample]
            vectors, doubt = _vectors_and_doubt(classify, plan, texts + covered)
            wanted = min(count - len(picked), sample_size // FEWEST_CANDIDATES_PER_PICK)
            chosen = cover(vectors[: len(texts)], doubt[: len(texts)], wanted, vectors[len(texts) :])
            picked += [sample[position] for position in chosen]
            covered += [texts[position] for position in chosen]
        return picked

    def _sample(self, size: int, taken: Sequence[str], settings: Settings) -> list[int]:
        """Return the first `size` texts, in a fixed random order, that read like no earlier or `taken` one."""
        seen = {"", *map(_duplicate_key, route.prepared(taken, settings))}
        sample: list[int] = []
        for index in self._shuffled:
            key = _duplicate_key(route.prepared([self.texts[index]], settings)[0])
            if key not in seen:
                seen.add(key)
                sample.append(index)
            if len(sample) == size:
                break
        return sample


def _duplicate_key(text: str) -> str:
    return " ".join(text.casefold().split())


def _vectors_and_doubt(
    classify: ZeroShotHierarchicalPipeline, plan: Plan, texts: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each text's unit vector, and the chance that its best suggestion is wrong.

    Nothing can be learned from a text that the model cannot read, so it gets the least doubt. A model that has no
    vectors for texts compares them by the labels that it gives them.
    """
    matcher, taxonomy = classify.model, plan.restricted_taxonomy
    vectors, doubt = [], []
    bar = slow_step("Picking", "texts", total=len(texts))
    with bar, torch.no_grad(), torch.autocast(classify.device.type, enabled=False):
        for chunk in route.chunks(texts, taxonomy):
            scores = route.probabilities(matcher, chunk, taxonomy, plan.settings, plan.runtime, progress=bar.update)
            is_scored = ~np.isnan(scores).all(axis=1)
            scores = np.nan_to_num(scores)
            doubt.append(is_scored * (1 - scores[:, path_ends_at(plan.settings.depth, taxonomy)].max(axis=1)))
            own = matcher.text_vectors(route.prepared(chunk, plan.settings), plan.settings, plan.runtime)
            vectors.append(torch.from_numpy(np.sqrt(scores)) if own is None else own.float().cpu())
    unit_vectors = torch.nn.functional.normalize(torch.cat(vectors)).numpy()
    return unit_vectors, np.maximum(np.concatenate(doubt), LEAST_DOUBT)


def cover(vectors: np.ndarray, weights: np.ndarray, count: int, covered: np.ndarray) -> list[int]:
    """Choose `count` of the unit `vectors` by greedy facility location, given that `covered` are chosen already.

    The aim is the weighted sum, over all vectors, of the squared cosine to the nearest chosen one. A vector's gain can
    only fall as others are chosen, so it is computed again only when it comes to the top (Minoux's lazy greedy).
    """
    similarities = _similarities(vectors, vectors)
    nearest = np.zeros(len(vectors), dtype=np.float32)
    for part in np.array_split(covered, math.ceil(len(covered) / SAMPLE_SIZE) or 1):
        nearest = np.maximum(nearest, _similarities(vectors, part).max(axis=1, initial=0))

    queue = [(-math.inf, index) for index in range(len(vectors))]
    chosen: list[int] = []
    while queue and len(chosen) < count:
        _, index = heapq.heappop(queue)
        gain = float(np.maximum(similarities[index] - nearest, 0) @ weights)
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, index))
        else:
            chosen.append(index)
            nearest = np.maximum(nearest, similarities[index])
    return chosen


def _similarities(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    cosines = first @ second.T
    np.maximum(cosines, 0, out=cosines)
    return np.square(cosines, out=cosines)

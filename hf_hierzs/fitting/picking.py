"""Choosing the texts that are most worth labelling: those that stand for many others of which the model is unsure."""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from ..classifier import Classifier, Classifying, classifier_of
from ..data.examples import read_texts
from ..files.progress import slow_step
from ..scoring import route
from ..scoring.depth import path_ends_at

# A random sample of this size has every kind of text that is common enough to be worth a label.
SAMPLE_SIZE = 5000
# For a model that makes a pass for each text and label, the sample is smaller.
SAMPLE_PAIRS = 20_000
FEWEST_CANDIDATES_PER_PICK = 4
# Keeps the choice spread out when the model is sure of everything.
LEAST_DOUBT = 1e-3


def pick(classify: Classifying, texts: Any, count: int, *, labeled: Any = (), skipped: Any = ()) -> list[int]:
    """Return the indices of the `count` texts most worth labelling next, the most useful first.

    Blank texts and duplicates are never picked, so fewer may come back. The same call gives the same indices.

    Args:
        classify: A pipeline or a `Classifier`, with a taxonomy. Between rounds, fit it on the answers so far.
        texts: A list or column of texts, or a file, dataset or DataFrame that has one.
        labeled: The texts that have a label already. They are not picked, and texts like them count for less.
        skipped: Texts that are not picked either, but leave the texts like them as they are.
    """
    classifier = classifier_of(classify, "pick").with_arguments(reranker=False)
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise ValueError(f"count must be a whole number of 1 or more, not {count!r}.")
    texts, labeled, skipped = (
        read_texts(part, fields=classifier.settings.fields) for part in (texts, labeled, skipped)
    )
    if classifier.settings.routes_languages:  # the vectors of two encoders cannot be compared
        classifier = classifier.with_one_encoder(texts)
    if classifier.runtime.encoded is None:
        classifier = classifier.keeping_vectors({})
    affordable = SAMPLE_SIZE if classifier.matcher.one_pass else SAMPLE_PAIRS // len(classifier.restricted_taxonomy)
    sample_size = min(SAMPLE_SIZE, max(affordable, FEWEST_CANDIDATES_PER_PICK * count))
    covered = [text for text in labeled if text]

    picked: list[int] = []
    while len(picked) < count:
        sample = list(islice(_candidates(classifier, texts, [*covered, *skipped]), sample_size))
        if not sample:
            break
        vectors, doubt = _vectors_and_doubt(classifier, [texts[index] for index in sample] + covered)
        wanted = min(count - len(picked), sample_size // FEWEST_CANDIDATES_PER_PICK)
        chosen = cover(vectors[: len(sample)], doubt[: len(sample)], wanted, vectors[len(sample) :])
        picked += [sample[position] for position in chosen]
        covered += [texts[sample[position]] for position in chosen]
    return picked


def _candidates(classifier: Classifier, texts: Sequence[str], taken: Sequence[str]) -> Iterator[int]:
    """Yield, in a fixed random order, the index of each text that reads like no earlier or `taken` one."""
    first_index: dict[str, int] = {}
    for index, text in enumerate(texts):
        first_index.setdefault(_duplicate_key(text), index)
    seen = {"", *map(_duplicate_key, route.prepared(taken, classifier.settings))}
    for index in np.random.default_rng(0).permutation(list(first_index.values())).tolist():
        key = _duplicate_key(route.prepared([texts[index]], classifier.settings)[0])
        if key not in seen:
            seen.add(key)
            yield index


def _duplicate_key(text: str) -> str:
    return " ".join(text.casefold().split())


def _vectors_and_doubt(classifier: Classifier, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return each text's unit vector, and the chance that its best suggestion is wrong.

    Nothing can be learned from a text that the model cannot read, so it gets the least doubt. A model that has no
    vectors for texts compares them by the labels that it gives them.
    """
    taxonomy = classifier.restricted_taxonomy
    vectors, doubt = [], []
    with slow_step("Picking", "texts", total=len(texts)) as bar:
        for chunk in route.chunks(texts, taxonomy):
            scores = classifier.score(chunk, bar.update).probabilities
            is_scored = ~np.isnan(scores).all(axis=1)
            scores = np.nan_to_num(scores)
            doubt.append(is_scored * (1 - scores[:, path_ends_at(classifier.settings.depth, taxonomy)].max(axis=1)))
            own = classifier.vectors(chunk)
            vectors.append(np.sqrt(scores) if own is None else own)
    joined = np.concatenate(vectors)
    lengths = np.linalg.norm(joined, axis=1, keepdims=True).clip(min=1e-12)
    return joined / lengths, np.maximum(np.concatenate(doubt), LEAST_DOUBT)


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

"""Reading texts: their passages are encoded, and those that are about the same thing are pooled into a topic."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ...encoders.runtime import Runtime
from ...encoders.sentence_encoder import SentenceEncoder
from .label_vectors import weighted_sums
from .passages import Passage, Splitter
from .recipe import Recipe


@dataclass(frozen=True)
class Topics:
    vectors: torch.Tensor
    """`[topics, size]`."""
    passages: list[Passage]
    """Each topic's passages, joined into one."""
    owners: np.ndarray
    """The index of each topic's text, in rising order."""

    @property
    def texts(self) -> list[str]:
        return [passage.text for passage in self.passages]

    def joined(self) -> "Topics":
        """Return one topic for each text."""
        passages = [_joined([self.passages[topic] for topic in own]) for own in group_by_owner(self.owners)]
        vectors = weighted_sums(self.vectors, [1.0] * len(self.owners), self.owners.tolist())
        return Topics(vectors, passages, np.arange(len(passages)))


@dataclass(frozen=True)
class TopicReader:
    """`limit` tokens of a text are read."""

    encoder: SentenceEncoder
    splitter: Splitter
    label_vectors: torch.Tensor
    recipe: Recipe
    limit: int
    runtime: Runtime

    def read(self, texts: Sequence[str]) -> Topics:
        """Return one or more topics for each text."""
        texts = self.encoder.spelled(texts)
        window = self.encoder.capacity("text")
        split = self.splitter.split(texts, self.limit, window, self.recipe)
        vectors = self._encode([passage for own in split for passage in own])
        counts = [len(own) for own in split]
        # Only a text of several passages has anything to decide.
        needs_grouping = torch.tensor([count > 1 for count in counts for _ in range(count)], device=vectors.device)
        similarities = self.recipe.similarities(vectors[needs_grouping], self.label_vectors).cpu().numpy()

        topics: list[tuple[list[Passage], torch.Tensor]] = []
        owners = []
        compared = 0
        for owner, (passages, own_vectors) in enumerate(zip(split, vectors.split(counts), strict=True)):
            found = [(passages, own_vectors)]
            if len(passages) > 1:
                own_similarities = similarities[compared : compared + len(passages)]
                compared += len(passages)
                groups = group(own_similarities, self.recipe)
                found = [([passages[i] for i in members], own_vectors[members]) for members in groups]
                is_long = sum(len(passage.ids) for passage in passages) > self.recipe.long_text_windows * window
                if is_long and own_similarities.max() < self.recipe.key_sentence_floor:
                    found = self._key_sentence(texts[owner], window) or found
            topics += found
            owners += [owner] * len(found)
        return Topics(_pooled(topics), [_joined(passages) for passages, _ in topics], np.array(owners))

    def _encode(self, passages: Sequence[Passage]) -> torch.Tensor:
        texts, token_ids = [passage.text for passage in passages], [passage.ids for passage in passages]
        return self.encoder.encode_tokenised(texts, token_ids, self.runtime)

    def _key_sentence(self, text: str, window: int) -> list[tuple[list[Passage], torch.Tensor]]:
        """Return as the only topic the sentence, if any, that clearly has a label although no window does."""
        sentences = self.splitter.sentences(text, self.limit, window, self.recipe)
        if not sentences:
            return []
        vectors = self._encode(sentences)
        best, index = self.recipe.similarities(vectors, self.label_vectors).amax(dim=1).max(dim=0)
        return [([sentences[index]], vectors[index][None])] if best >= self.recipe.key_sentence_floor else []


def group(similarities: np.ndarray, recipe: Recipe) -> list[list[int]]:
    """Return the passages of each topic, from their `[passages, labels]` similarities.

    The passage that is surest of a label leads a topic. Another one that has a label of its own (`topic_floor`) is left
    for a later topic if the two disagree by `topic_margin` both ways. One that has none is filler when it rates the
    leader's label lower by `filler_margin`, and is left out so that it does not blur the rest.
    """
    favourites = similarities.argmax(axis=1)
    best = similarities.max(axis=1)
    has_label = best >= recipe.topic_floor
    waiting = np.argsort(-best, kind="stable").tolist()
    topics: list[list[int]] = []
    while waiting and (not topics or has_label[waiting[0]]):
        leader = waiting[0]
        for_leader = similarities[:, favourites[leader]]
        disagrees = np.minimum(best - for_leader, best - similarities[leader, favourites]) > recipe.topic_margin
        is_filler = best[leader] - for_leader > recipe.filler_margin
        stays_apart = np.where(has_label, disagrees, is_filler)
        topics.append(sorted(passage for passage in waiting if not stays_apart[passage]))
        waiting = [passage for passage in waiting if stays_apart[passage]]
    return topics


def group_by_owner(owners: np.ndarray) -> list[np.ndarray]:
    """Return the positions that each owner has in `owners`, which rise from 0."""
    return np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1)


def _pooled(topics: Sequence[tuple[list[Passage], torch.Tensor]]) -> torch.Tensor:
    weights = [passage.weight for passages, _ in topics for passage in passages]
    owners = [topic for topic, (passages, _) in enumerate(topics) for _ in passages]
    return weighted_sums(torch.cat([vectors for _, vectors in topics]), weights, owners)


def _joined(passages: Sequence[Passage]) -> Passage:
    if len(passages) == 1:
        return passages[0]
    ids = [token for passage in passages for token in passage.ids]
    return Passage(ids, " ".join(passage.text for passage in passages))

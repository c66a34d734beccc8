"""Deciding which passages of a text are about the same thing."""

import numpy as np

MAX_TOPICS = 4


def group(similarities: np.ndarray, margin: float, floor: float, filler_margin: float) -> list[list[int]]:
    """Return the passages of each topic, from their `[passages, labels]` similarities.

    The passage that is surest of a label leads a topic. Another one that has a label of its own (`floor`) is left for
    a later topic if the two disagree by `margin` both ways. One that has none is filler when it rates the leader's
    label lower by `filler_margin`, and is left out so that it does not blur the rest.
    """
    favourites, best = similarities.argmax(axis=1), similarities.max(axis=1)
    waiting = np.argsort(-best, kind="stable").tolist()
    topics: list[list[int]] = []
    while waiting and len(topics) < MAX_TOPICS and (not topics or best[waiting[0]] >= floor):
        leader = waiting[0]
        for_leader = similarities[:, favourites[leader]]
        differs = np.minimum(best - for_leader, best - similarities[leader, favourites]) > margin
        is_filler = best[leader] - for_leader > filler_margin
        apart = [other for other in waiting if (differs if best[other] >= floor else is_filler)[other]]
        topics.append(sorted(set(waiting) - set(apart)))
        waiting = apart
    return topics

"""Following labels from the taxonomy a model learned to the one it is asked about."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from functools import lru_cache

import numpy as np

from .graph import LabelGraph
from .words import is_catch_all, loose

Renames = tuple[tuple[str, str], ...]
"""Pairs of an old label and a new one. An old label repeats in a split, and a new one in a merge."""


@lru_cache(maxsize=8)
def successors(old: LabelGraph, new: LabelGraph, rename: Renames = ()) -> list[tuple[int, ...]]:
    """Return for each label of `old` the labels of `new` that take its place: none, one, or in a split several.

    A label that `rename` lists goes only there. Any other follows its id and name together, its path, a name that is
    unique in both, its id, or its name under the same parent. So a name wins over an id that was given to another.
    Pairs of `rename` whose new label is absent are passed over, as `new` may be only part of a taxonomy.
    """
    found: dict[int, list[int]] = defaultdict(list)
    for was, now in rename:
        found[old.index[old.resolve(was)]] += [new.index[label] for label in _if_single(new.matches(now))]
    renamed_to = {label for labels in found.values() for label in labels}
    taken: set[int] = set()
    old_names, new_names = list(map(loose, old.names)), list(map(loose, new.names))

    def pair_by(old_key: Callable[[int], Hashable], new_key: Callable[[int], Hashable]) -> None:
        """Pair the free labels whose key is unique in both taxonomies."""
        before = _unique([old_key(i) for i in range(len(old))])
        for key, label in _unique([new_key(i) for i in range(len(new))]).items():
            if key in before and before[key] not in found and label not in taken:
                found[before[key]] = [label]
                taken.add(label)

    pair_by(lambda i: (old.ids[i], old_names[i]), lambda i: (new.ids[i], new_names[i]))
    pair_by(lambda i: tuple(old_names[j] for j in old.chain(i)), lambda i: tuple(new_names[j] for j in new.chain(i)))
    pair_by(lambda i: _unless_catch_all(old_names[i]), lambda i: _unless_catch_all(new_names[i]))
    # The target of a rename keeps what its own id had learned, which makes a merge.
    pair_by(old.ids.__getitem__, new.ids.__getitem__)
    taken |= renamed_to
    for _ in range(new.depth):
        pair_by(
            lambda i: (old_names[i], tuple(s for parent in old.parents[i][:1] for s in found.get(parent, [-1]))),
            lambda i: (new_names[i], new.parents[i][:1]),
        )
    pair_by(lambda i: old_names[i], lambda i: new_names[i])
    return [tuple(dict.fromkeys(found.get(label, ()))) for label in range(len(old))]


@lru_cache(maxsize=8)
def follow(old: LabelGraph, new: LabelGraph, rename: Renames = ()) -> np.ndarray:
    """Return for each label of `new` its index in `old`, or -1 for an added label. Of merged labels it is the first."""
    source = np.full(len(new), -1)
    for label, own in reversed(list(enumerate(successors(old, new, rename)))):
        source[list(own)] = label
    return source


def changes(old: LabelGraph, new: LabelGraph, rename: Renames = ()) -> dict[str, list[str]]:
    """Return the ids that were `kept` and `added` (as `new` has them) and `dropped` (as `old` has them)."""
    for _, now in rename:
        new.resolve(now)
    source = follow(old, new, rename).tolist()
    return {
        "kept": [label for label, i in zip(new.ids, source, strict=True) if i >= 0],
        "added": [label for label, i in zip(new.ids, source, strict=True) if i < 0],
        "dropped": [label for label, own in zip(old.ids, successors(old, new, rename), strict=True) if not own],
    }


def _if_single(labels: list[str]) -> list[str]:
    return labels if len(labels) == 1 else []


def _unless_catch_all(name: str) -> str | None:
    return None if is_catch_all(name) else name


def _unique(keys: list[Hashable]) -> dict[Hashable, int]:
    uses = Counter(keys)
    return {key: label for label, key in enumerate(keys) if key is not None and uses[key] == 1}

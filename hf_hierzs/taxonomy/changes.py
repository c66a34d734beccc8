"""Following labels from the taxonomy a model learned to the one it is asked about."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from .graph import LabelGraph

Renames = tuple[tuple[str, str], ...]


@lru_cache(maxsize=8)
def follow(old: LabelGraph, new: LabelGraph, rename: Renames = ()) -> np.ndarray:
    """Return for each label of `new` its index in `old`, or -1 for an added label.

    A label is followed by `rename`, its id, a name that is unique in both, or its name under the same parent.
    Pairs of `rename` whose new label is absent are passed over, as `new` may be only part of a taxonomy.
    """
    source = np.full(len(new), -1)
    taken: set[int] = set()

    def pair(before: Iterable[int], after: Iterable[int]) -> None:
        before, after = list(before), list(after)
        if len(before) == len(after) == 1 and before[0] not in taken and source[after[0]] < 0:
            source[after[0]] = before[0]
            taken.add(before[0])

    for was, now in rename:
        pair([old.index[old.resolve(was)]], (new.index[label] for label in new.matches(now)))
    for label in old.index.keys() & new.index.keys():
        pair([old.index[label]], [new.index[label]])
    old_names, new_names = _by_name(old), _by_name(new)
    for name, labels in new_names.items():
        pair(old_names.get(name, []), labels)
    for i in np.argsort(new.levels, kind="stable").tolist():
        if source[i] < 0:
            siblings = {child for p in new.parents[i] if source[p] >= 0 for child in old.children[source[p]]}
            pair((j for j in siblings if old.names[j].casefold() == new.names[i].casefold()), [i])
    return source


def changes(old: LabelGraph, new: LabelGraph, rename: Renames = ()) -> dict[str, list[str]]:
    """Return the ids that were `kept` and `added` (as `new` has them) and `dropped` (as `old` has them)."""
    for _, now in rename:
        new.resolve(now)
    source = follow(old, new, rename).tolist()
    found = set(source)
    return {
        "kept": [label for label, i in zip(new.ids, source, strict=True) if i >= 0],
        "added": [label for label, i in zip(new.ids, source, strict=True) if i < 0],
        "dropped": [label for i, label in enumerate(old.ids) if i not in found],
    }


def _by_name(taxonomy: LabelGraph) -> dict[str, list[int]]:
    labels = defaultdict(list)
    for i, name in enumerate(taxonomy.names):
        labels[name.casefold()].append(i)
    return labels

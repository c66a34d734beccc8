"""Following labels through an edit of their wording."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from .changes import follow
from .taxonomy import Taxonomy
from .words import loose


class Reworded(Taxonomy):
    """A taxonomy whose labels, given by id in `former`, also answer to their former spellings. Present ones win."""

    def __init__(self, taxonomy: Taxonomy, former: Mapping[str, Iterable[str]]) -> None:
        super().__init__(taxonomy.labels)
        self._former: dict[str, set[str]] = defaultdict(set)
        for label, texts in former.items():
            for text in texts:
                self._former[_key(text)].add(label)

    def matches(self, label: object) -> list[str]:
        return super().matches(label) or sorted(self._former.get(_key(str(label)), ()))


def spellings(taxonomy: Taxonomy, index: int) -> set[str]:
    """Return the ways in which a file may name a label."""
    return {taxonomy.ids[index], taxonomy.names[index], taxonomy.path(taxonomy.ids[index])}


def _key(text: str) -> str:
    return ">".join(loose(step.strip()) for step in text.split(">"))


def before_rewording(old: Taxonomy, new: Taxonomy) -> list[int]:
    """Return for each label of `new` its index in `old`, or -1 for an added label.

    Where ids are paths, a new name is a new id. If the two have the same shape, such a label is known by its place.
    """
    source = follow(old, new).tolist()
    if old.parents != new.parents:
        return source
    taken = set(source)
    return [i if found < 0 and i not in taken else found for i, found in enumerate(source)]

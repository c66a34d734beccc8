"""Following labels through an edit of their wording."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from .changes import Renames, follow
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


class Pairing:
    """Which label of `old` each label of `new` was. Where ids are paths, a new name is a new id.

    `source` has, for each label of `new`, its index in `old`, or -1 for an added label. `guessed` lists the labels
    of `new` that had rivals among their siblings, and were paired only by a shared word or by their place.
    """

    def __init__(self, old: Taxonomy, new: Taxonomy, rename: Renames = ()) -> None:
        for _, now in rename:
            new.resolve(now)
        self.old, self.new = old, new
        self.source: list[int] = follow(old, new, rename).tolist()
        self.guessed: list[int] = []
        self._taken = set(self.source)
        self._pair_siblings(old.top.tolist(), new.top.tolist())
        waiting, visited = deque(new.top.tolist()), set()
        while waiting:
            if (parent := waiting.popleft()) in visited:
                continue
            visited.add(parent)
            waiting.extend(new.children[parent])
            if self.source[parent] >= 0:
                self._pair_siblings(old.children[self.source[parent]], new.children[parent])

    @property
    def removed(self) -> list[int]:
        """The labels of `old` that no label of `new` follows."""
        return [i for i in range(len(self.old)) if i not in self._taken]

    def _pair_siblings(self, before: Sequence[int], after: Sequence[int]) -> None:
        """Pair the children of one parent, on the firmest evidence first."""
        for keys in (_name, _description, _child_names, _any):
            self._pair_by(keys, before, after)
        self.guessed += self._pair_by(_word_stems, before, after)
        self.guessed += self._pair_by(_any, before, after)
        self.guessed += self._pair_by_place(before, after)

    def _pair_by(
        self, keys: Callable[[Taxonomy, int], Iterable[Hashable]], before: Sequence[int], after: Sequence[int]
    ) -> list[int]:
        """Pair the free labels that alone share a key, and return those of `new`."""
        holders: dict[Hashable, tuple[set[int], set[int]]] = defaultdict(lambda: (set(), set()))
        for i in before:
            for key in keys(self.old, i) if i not in self._taken else ():
                holders[key][0].add(i)
        for i in after:
            for key in keys(self.new, i) if self.source[i] < 0 else ():
                holders[key][1].add(i)
        paired = []
        for olds, news in holders.values():
            if len(olds) == len(news) == 1 and min(olds) not in self._taken and self.source[min(news)] < 0:
                paired.append(self._pair(min(olds), min(news)))
        return paired

    def _pair_by_place(self, before: Sequence[int], after: Sequence[int]) -> list[int]:
        """Pair, in order, runs of free labels that are equally long and follow the same paired sibling."""
        old_runs = _runs((i, i if i in self._taken else -1) for i in before)
        new_runs = _runs((i, self.source[i]) for i in after)
        return [
            self._pair(was, now)
            for sibling, run in new_runs.items()
            if len(run) == len(old_runs[sibling])
            for was, now in zip(old_runs[sibling], run, strict=True)
        ]

    def _pair(self, was: int, now: int) -> int:
        self.source[now] = was
        self._taken.add(was)
        return now


def _runs(siblings: Iterable[tuple[int, int]]) -> dict[int, list[int]]:
    """Group the free labels by the paired one before them. Each sibling comes with its old index, or -1 if free."""
    runs, last_paired = defaultdict(list), -1
    for label, old_index in siblings:
        if old_index < 0:
            runs[last_paired].append(label)
        else:
            last_paired = old_index
    return runs


def _name(taxonomy: Taxonomy, index: int) -> list[str]:
    return [loose(taxonomy.names[index])]


def _description(taxonomy: Taxonomy, index: int) -> list[str]:
    return [description] if (description := taxonomy.labels[index].description) else []


def _child_names(taxonomy: Taxonomy, index: int) -> list[str]:
    return [loose(taxonomy.names[child]) for child in taxonomy.children[index]]


def _word_stems(taxonomy: Taxonomy, index: int) -> list[str]:
    """Return the first five letters of each longer word, so that `Refunds` meets `Refund request`."""
    return [word.removesuffix("s")[:5] for word in re.findall(r"\w{4,}", loose(taxonomy.names[index]))]


def _any(*_: object) -> list[None]:
    """Give every label the same key, which pairs the last free label on each side."""
    return [None]

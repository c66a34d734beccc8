"""Gold labels of an earlier taxonomy, followed through `rename`."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from ..taxonomy import Taxonomy
from ..taxonomy.words import loose, whole_number
from .gold import GoldReader

# Marks an old label among the ids that a cell names. No id starts with it.
_OLD = "\0"


class SplitLabelError(ValueError):
    """A row's label was split, and only its text can say which of the successors it has now."""


class OldGoldReader(GoldReader):
    """Reads a label that `rename` moves as its successor, and any other as `GoldReader` does."""

    def __init__(self, taxonomy: Taxonomy, rename: Iterable[tuple[str, str]]) -> None:
        super().__init__(taxonomy)
        successors: dict[str, list[str]] = defaultdict(list)
        for old, new in rename:
            successors[loose(whole_number(old))] += taxonomy.matches(new)
        self.successors = {old: new for old, new in successors.items() if new and new != taxonomy.matches(old)}
        names = Counter(map(_last_step, successors))
        self._by_name = {_last_step(old): old for old in self.successors if names[_last_step(old)] == 1}

    def cell(self, *cells: Any) -> list[str]:
        labels = super().cell(*cells)
        if not any(label.startswith(_OLD) for label in labels):
            return labels
        now = {label: self.successors[label[1:]] if label.startswith(_OLD) else [label] for label in labels}
        # The row may list the old ancestors of a leaf, which need not be its ancestors now.
        is_leaf = self.taxonomy.is_leaf
        leaves = [label for label in labels if any(is_leaf[self.taxonomy.index[new]] for new in now[label])]
        for label in leaves or labels:
            if len(now[label]) > 1:
                raise SplitLabelError(f"The label {label[1:]!r} was split into {', '.join(map(repr, now[label]))}.")
        return [now[label][0] for label in leaves or labels]

    def candidates(self, cell: Any) -> list[str]:
        """Return the ids that `cell` names, with all the successors of a label that was split."""
        labels = super().cell(cell)
        return [new for label in labels for new in (self.successors[label[1:]] if label.startswith(_OLD) else [label])]

    def levels(self, cells: Sequence[Any]) -> list[str] | None:
        if any(label.startswith(_OLD) for cell in cells for label in self.known(cell)):
            return self.cell(*cells)
        return super().levels(cells)

    def _one(self, text: str) -> list[str]:
        if (key := loose(whole_number(text))) in self.successors:
            return [_OLD + key]
        found = super()._one(text)
        name = _last_step(text)
        old = name if name in self.successors else self._by_name.get(name)
        return [_OLD + old] if old and not found else found


def _last_step(path: str) -> str:
    return loose(path.rpartition(">")[2])


def reader_for(cells: Iterable[Any], taxonomy: Taxonomy, rename: Iterable[tuple[str, str]], name: str) -> GoldReader:
    """Return the reader of the earlier labels if one of `cells` has a label that only `rename` knows, else today's."""
    reader, old_reader = GoldReader(taxonomy), OldGoldReader(taxonomy, rename)
    moved = []
    for cell in cells:
        today, before = reader.known(cell), old_reader.known(cell)
        if before and not today:
            return old_reader
        moved += [cell] if before != today else []
    if moved:
        warnings.warn(
            f"Every label of {name} is in today's taxonomy and was read so, though `rename` moves some, such as "
            f"{moved[0]!r}. If these rows were labelled before the revision, change those labels in the file.",
            stacklevel=4,
        )
    return reader

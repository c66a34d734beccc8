"""What a person changed in an output of `hierzs classify`.

People correct `predicted_id`, `predicted_path` or both. `predicted_labels` still shows what the model had said.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, NamedTuple

from ..files import Table
from ..files.cells import as_text, is_blank
from ..files.rows import TableRow
from ..taxonomy import SEPARATOR, Taxonomy
from .gold import GoldReader, list_items
from .old_gold import OldGoldReader
from .output_columns import added_name, as_first_written


class Outcome(NamedTuple):
    """`labels` are a person's, or else the end of the model's best path as the row spells it; `[]` is no label.

    `listed` and `scores` are the row's `predicted_labels` and `predicted_scores`.
    """

    row: TableRow
    labels: list[str]
    is_corrected: bool
    listed: list[str]
    scores: list[float]


def is_output(table: Table) -> bool:
    return {"predicted_id", "predicted_labels"} <= set(table.columns)


def read_outcomes(table: Table, taxonomy: Taxonomy, rename: Iterable[tuple[str, str]] = ()) -> Iterator[Outcome]:
    """Yield the outcome of each row. A correction that is no label is a ValueError that names its line."""
    table = as_first_written(table)
    reader = _OutcomeReader(table, taxonomy, rename)
    for row in table.checked_rows():
        try:
            listed = [as_text(label) for label in list_items(row.values.get("predicted_labels")) or ()]
            scores = list(map(as_number, list_items(row.values.get("predicted_scores")) or ()))
            yield Outcome(row, *reader.read(row.values, listed, scores), listed, scores)
        except ValueError as error:
            raise ValueError(f"In {table.name}, {row.place}: {error}") from None


def as_number(cell: Any) -> float:
    """Return the number in a cell, which a spreadsheet may have saved with a decimal comma, or NaN."""
    try:
        return float(as_text(cell).replace(",", "."))
    except ValueError:
        return math.nan


class _OutcomeReader:
    def __init__(self, table: Table, taxonomy: Taxonomy, rename: Iterable[tuple[str, str]]) -> None:
        self.table, self.taxonomy = table, taxonomy
        self.today, self.earlier = GoldReader(taxonomy), OldGoldReader(taxonomy, rename)
        self.status = added_name("status", table.columns)
        self.has_paths = "predicted_path" in table.columns
        self.is_path_of = cache(self._is_path_of)

    @cached_property
    def paths_by_id(self) -> dict[str, Counter[str]]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for label, path in (_id_and_path(row.values) for row in self.table.rows()):
            counts[label][path] += 1
        return counts

    def read(self, values: Mapping[str, Any], listed: list[str], scores: list[float]) -> tuple[list[str], bool]:
        label, path = _id_and_path(values)
        if not listed or len(listed) != len(scores):
            typed = as_text(values.get("predicted_labels")).strip()
            if typed and not is_blank(values.get("predicted_scores")) and (scores or typed != "[]"):
                return self._labels(typed), True
        parents = {parent for known in listed if known in self.taxonomy for parent in self.taxonomy[known].parents}
        ends = [end for end in listed if end not in parents]
        best = as_number(values.get("predicted_score"))
        if not ends or not (label or path or best >= 0):  # flat decoding may choose labels that form no path
            said = ""
        elif len(ends) == 1 or len(scores) != len(listed):
            said = label if label in ends else ends[0]
        else:
            score_of = dict(zip(listed, scores, strict=True))
            said = min(ends, key=lambda end: (abs(score_of[end] - best), end != label))

        # A spreadsheet saves the id 01.10 as 1.1.
        is_same_id = label == said or (as_number(label) == as_number(said) and self.is_path_of(said, path))
        edits = [] if is_same_id else [label]
        edits += [] if self.is_path_of(said, path) else [path]
        if edits:
            return self._agreed([edit for edit in edits if edit]), True
        if as_text(values.get(self.status)).strip().lower() == "corrected":
            return self._labels([said, *ends] if said else []), True
        return [said] if said else [], False

    def _is_path_of(self, said: str, path: str) -> bool:
        """Say whether `path` is as it was written for the label `said`, whose wording may have changed since.

        A path that names no label is taken for former wording, and not for a slip, if most of the label's rows have it.
        """
        if not self.has_paths or not (said and path):
            return not self.has_paths or said == path
        known = self.today.known(path)
        if said not in self.taxonomy:
            return not known or self._is_usual(said, path)
        if known == [said] or said in self.taxonomy.matches(path) or path == self.taxonomy.path(said):
            return True
        return not known and (path.endswith(SEPARATOR + self.taxonomy[said].name) or self._is_usual(said, path))

    def _is_usual(self, label: str, path: str) -> bool:
        paths = self.paths_by_id[label]
        return paths[path] * 2 > paths.total() > 1

    def _agreed(self, edits: list[str]) -> list[str]:
        found = [self._labels(edit) for edit in edits]
        if len(found) == 2 and set(found[0]) != set(found[1]):
            raise ValueError(f"predicted_id is {edits[0]!r}, but predicted_path is {edits[1]!r}. Empty the wrong one.")
        return found[0] if found else []

    def _labels(self, cell: Any) -> list[str]:
        with suppress(ValueError):
            return self.today.cell(cell)
        try:
            return self.earlier.cell(cell)
        except ValueError as error:
            raise ValueError(f"{error} Correct the row to a label of today's taxonomy.") from None


def _id_and_path(values: Mapping[str, Any]) -> tuple[str, str]:
    return as_text(values.get("predicted_id")).strip(), as_text(values.get("predicted_path")).strip()

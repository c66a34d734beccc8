"""The immutable label graph."""

from __future__ import annotations

import difflib
import graphlib
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
from scipy import sparse

from .words import loose, whole_number

SEPARATOR = " > "
MAX_LABELS = 1_000_000
MAX_DEPTH = 64


@dataclass(frozen=True)
class Label:
    """One label.

    `also_top` marks a label that sits under the root as well as under its `parents`. `examples` are texts that belong
    to the label, and `exclusions` are texts that do not. `model_written` names the fields that a model wrote.
    """

    id: str
    name: str
    parents: tuple[str, ...] = ()
    description: str = ""
    synonyms: tuple[str, ...] = ()
    also_top: bool = False
    examples: tuple[str, ...] = ()
    exclusions: tuple[str, ...] = ()
    model_written: tuple[str, ...] = ()


class CycleError(ValueError):
    """Some `labels` are their own ancestors."""

    def __init__(self, cycle: list[str]) -> None:
        super().__init__(cycle)
        self.labels = set(cycle)

    def __str__(self) -> str:
        cycle = self.args[0]
        shown = cycle if len(cycle) <= 20 else [*cycle[:10], "...", *cycle[-9:]]
        return f"The taxonomy has a cycle: {SEPARATOR.join(shown)}. Remove one of these links."


class LabelGraph:
    """The structure of a `Taxonomy`, which the readers build and check without knowing that class."""

    def __init__(self, labels: Iterable[Label]) -> None:
        self.labels = tuple(labels)
        self.ids = tuple(label.id for label in self.labels)
        self.names = tuple(label.name for label in self.labels)
        self.index = {label_id: i for i, label_id in enumerate(self.ids)}
        self._check_labels()
        self.parents = tuple(tuple(self.index[p] for p in dict.fromkeys(label.parents)) for label in self.labels)
        self.is_top = np.array([label.also_top or not label.parents for label in self.labels])
        # For each generation below the first, its edges as (children, parents); parents come in earlier ones.
        self.edges = self._edges_by_generation()
        self.levels = np.where(self.is_top, 1, MAX_DEPTH)
        for children, parents in self.edges:
            np.minimum.at(self.levels, children, self.levels[parents] + 1)

    def _check_labels(self) -> None:
        if not self.labels:
            raise ValueError("The taxonomy is empty. Give it at least one label.")
        if len(self.labels) > MAX_LABELS:
            raise ValueError(f"The taxonomy has {len(self.labels):,} labels; the limit is {MAX_LABELS:,}.")
        for i, label in enumerate(self.labels):
            if self.index[label.id] != i:
                raise ValueError(f"Two labels have the id {label.id!r}. Give each label an id of its own.")
            for parent in label.parents:
                if parent not in self.index:
                    raise ValueError(
                        f"The label {label.id!r} has the parent {parent!r}, which is not in the taxonomy. "
                        "Add that label, or correct the parent."
                    )

    def _edges_by_generation(self) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
        graph = nx.DiGraph((parent, child) for child, parents in enumerate(self.parents) for parent in parents)
        try:
            generations = list(nx.topological_generations(graph))
        except nx.NetworkXUnfeasible:
            raise CycleError(self._cycle()) from None
        if len(generations) > MAX_DEPTH:
            raise ValueError(f"The taxonomy has a path of {len(generations)} labels; the limit is {MAX_DEPTH}.")
        edges = [np.array([(c, p) for c in members for p in self.parents[c]]).T for members in generations[1:]]
        return tuple((children, parents) for children, parents in edges)

    def _cycle(self) -> list[str]:
        try:
            graphlib.TopologicalSorter({label.id: label.parents for label in self.labels}).prepare()
        except graphlib.CycleError as error:
            return error.args[1]
        return []

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __contains__(self, label_id: object) -> bool:
        return label_id in self.index

    def __getitem__(self, label: object) -> Label:
        return self.labels[self.index[self.resolve(label)]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LabelGraph) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return f"Taxonomy(labels={len(self)}, top_level={len(self.top)}, depth={self.depth})"

    @property
    def depth(self) -> int:
        """The highest level, a label's level being its shortest distance from the root."""
        return int(self.levels.max())

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the labels and their order."""
        return hashlib.sha256(json.dumps(self.to_records()).encode()).hexdigest()

    @cached_property
    def top(self) -> np.ndarray:
        """Indices of the root's children."""
        return np.flatnonzero(self.is_top)

    @cached_property
    def children(self) -> tuple[tuple[int, ...], ...]:
        """For each label, the indices of its children."""
        children: list[list[int]] = [[] for _ in self.labels]
        for child, parents in enumerate(self.parents):
            for parent in parents:
                children[parent].append(child)
        return tuple(map(tuple, children))

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return np.array([not children for children in self.children])

    @cached_property
    def ancestry(self) -> sparse.csr_array:
        """A float32 0/1 matrix whose row `i` marks label `i` and all its ancestors."""
        size = len(self)
        closure = sparse.eye_array(size, dtype=np.float32, format="csr")
        for children, parents in self.edges:
            step = sparse.csr_array((np.ones(len(children), np.float32), (children, parents)), shape=(size, size))
            closure = closure + step @ closure
            closure.data[:] = 1
        return closure

    def ancestors(self, index: int) -> list[int]:
        """Return the indices of all the labels above `index`."""
        marked = self.ancestry.indices[self.ancestry.indptr[index] : self.ancestry.indptr[index + 1]]
        return [i for i in marked.tolist() if i != index]

    def chain(self, index: int) -> list[int]:
        """Return a shortest chain of indices from the top level down to `index`, whatever the labels' order."""
        chain = [index]
        while not self.is_top[chain[-1]]:
            chain.append(min(self.parents[chain[-1]], key=lambda p: (self.levels[p], self.ids[p])))
        return chain[::-1]

    def path(self, label: object) -> str:
        """Return a label's names from the top down, as `A > B > C`."""
        return SEPARATOR.join(self.names[i] for i in self.chain(self.index[self.resolve(label)]))

    def matches(self, label: object) -> list[str]:
        """Return the ids that `label` could mean: as an id, else a path, else a name, else those ignoring case."""
        if isinstance(label, float) and label.is_integer():
            label = int(label)
        text = str(label)
        if text in self.index:
            return [text]
        text = text.strip()
        for key, (by_id, by_name) in ((str, self._exact), (loose, self._folded)):
            steps = [by_name.get(key(step.strip()), []) for step in text.split(">")]
            found = [i for i in steps[0] if self.is_top[i]]
            for step in steps[1:]:
                above = set(found)
                found = [i for i in step if above.intersection(self.parents[i])]
            if found := by_id.get(key(text)) or found or by_name.get(key(text), []):
                return [self.ids[i] for i in found]
        number = text if "," in text else whole_number(text)
        # A spreadsheet drops the zeros in front of a code.
        return [number] if number in self.index else [self.ids[i] for i in self._without_zeros.get(number, [])]

    def resolve(self, label: object) -> str:
        """Return the one id that `label` means (see `matches`), or raise a ValueError that suggests some."""
        found = self.matches(label)
        if len(found) == 1:
            return found[0]
        if found:
            listed = ", ".join(repr(label_id) for label_id in found[:10])
            raise ValueError(f"The label {label!r} could be any of {listed}. Name it by its id or its whole path.")
        spellings = {text.casefold(): text for text in (*self.names, *self.ids)}
        nearest = difflib.get_close_matches(str(label).casefold()[:200], spellings, n=1, cutoff=0.4)
        hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
        raise ValueError(f"The label {label!r} is not in the taxonomy.{hint}")

    @cached_property
    def _exact(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        return _positions(self.ids), _positions(self.names)

    @cached_property
    def _folded(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        return _positions(map(loose, self.ids)), _positions(map(loose, self.names))

    @cached_property
    def _without_zeros(self) -> dict[str, list[int]]:
        numbers = (re.sub(r"^0+(?=\d+(\.\d+)?$)", "", label_id) for label_id in self.ids)
        return _positions(numbers)

    def mask(self, labels: Iterable[object]) -> np.ndarray:
        """Return a boolean vector that marks `labels`."""
        mask = np.zeros(len(self), dtype=bool)
        mask[[self.index[self.resolve(label)] for label in labels]] = True
        return mask

    def with_ancestors(self, mask: np.ndarray) -> np.ndarray:
        """Add every ancestor of the marked labels. `mask` is `[labels]` or `[texts, labels]`."""
        return mask.astype(np.float32) @ self.ancestry > 0

    def with_descendants(self, mask: np.ndarray) -> np.ndarray:
        """Add every descendant of the marked labels. `mask` is `[labels]` or `[texts, labels]`."""
        return mask.astype(np.float32) @ self.ancestry.T > 0

    def connected(self, mask: np.ndarray) -> np.ndarray:
        """Keep the marked labels that some chain of marked labels connects to the root."""
        marked = np.atleast_2d(mask)
        reached = marked & self.is_top
        for children, parents in self.edges:
            # Few labels are marked, and NumPy finds them far faster in a flat array.
            rows, edges = np.divmod(np.flatnonzero(marked.take(children, axis=1)), len(children))
            is_reached = reached[rows, parents[edges]]
            reached[rows[is_reached], children[edges[is_reached]]] = True
        return reached.reshape(mask.shape)

    def complete(self, labels: Iterable[object]) -> list[str]:
        """Return the ids of gold `labels`, top down; one that does not reach the root gains all its ancestors."""
        given = {self.index[self.resolve(label)] for label in labels}
        reached = {i for i in given if self.is_top[i]}
        while more := {i for i in given - reached if reached.intersection(self.parents[i])}:
            reached |= more
        for i in given - reached:
            given.update(self.ancestors(i))
        return [self.ids[i] for i in sorted(given, key=lambda i: (self.levels[i], i))]

    def path_ends(self, ids: Sequence[str]) -> list[str]:
        """Return those of `ids` that are not an ancestor of another."""
        above = {ancestor for label in ids for ancestor in self.ancestors(self.index[label])}
        return [label for label in ids if self.index[label] not in above]

    def to_records(self) -> list[dict[str, Any]]:
        """Return the labels as JSON records of `id`, `name` and `parents`, and the other fields where set."""
        records = []
        for label in self.labels:
            extra = {
                "description": label.description,
                "synonyms": list(label.synonyms),
                "also_top": label.also_top,
                "examples": list(label.examples),
                "exclusions": list(label.exclusions),
                "model_written": list(label.model_written),
            }
            record = {"id": label.id, "name": label.name, "parents": list(label.parents)}
            records.append(record | {key: value for key, value in extra.items() if value})
        return records


def _positions(keys: Iterable[str]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for i, key in enumerate(keys):
        positions[key].append(i)
    return dict(positions)

"""What every reader produces, and the checks that turn it into a taxonomy."""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import networkx as nx

from ..graph import MAX_DEPTH, MAX_LABELS, SEPARATOR, Label, LabelGraph
from ..messages import refusal
from ..words import loose, whole_number

MAX_NAME = 2_000
_NO_PARENT = {"0", "-1", "-", "--", "#", "null", "none", "nil", "nan", "na", "n/a", "\\n", "top", "false"}


@dataclass(slots=True)
class Entry:
    """One mention of a label. Mentions of the same id are merged."""

    id: str
    name: str
    parents: list[str] = field(default_factory=list)
    line: int = 0
    description: str = ""
    synonyms: tuple[str, ...] = ()
    retired: bool = False
    also_top: bool = False
    examples: tuple[str, ...] = ()
    exclusions: tuple[str, ...] = ()


def check_count(count: int, what: str = "labels") -> None:
    if count > MAX_LABELS:
        raise refusal(f"The taxonomy has more than {MAX_LABELS:,} {what}, which is the limit.")


def check_step(name: str, depth: int, line: int) -> None:
    """Refuse a label that is too deep or too long, before its path is copied into its children's ids."""
    if depth > MAX_DEPTH:
        raise refusal(f"The label {name[:80]!r} is more than {MAX_DEPTH} levels deep, which is the limit.", line)
    if len(name) > MAX_NAME:
        raise refusal(f"The name {name[:40]!r}... is over the limit of {MAX_NAME:,} characters. Is it a text?", line)


def split_cell(cell: str) -> list[str]:
    """Split a cell that lists several values, as a JSON array or at its strongest separator."""
    if cell.startswith("["):
        with suppress(ValueError, RecursionError):
            return [str(item).strip() for item in json.loads(cell)]
        return [item.strip(" '\"") for item in cell.strip("[]").split(",") if item.strip()]
    separator = next((mark for mark in "|;" if mark in cell), ",")
    return [item.strip() for item in cell.split(separator) if item.strip()]


def assemble(entries: Iterable[Entry]) -> LabelGraph:
    """Merge and check `entries`, leaving out retired labels and a sole top label named "root"."""
    labels = _merge(entries)
    _link(labels)
    _check_shape(labels)
    _drop_retired(labels)
    _drop_root(labels)
    try:
        return LabelGraph(
            Label(e.id, e.name, tuple(e.parents), e.description, e.synonyms, e.also_top, e.examples, e.exclusions)
            for e in labels.values()
        )
    except ValueError as error:
        raise refusal(str(error)) from None


def _merge(entries: Iterable[Entry]) -> dict[str, Entry]:
    labels: dict[str, Entry] = {}
    for entry in entries:
        if not entry.id:
            raise refusal(f"The label {entry.name!r} has no id, though others do. Give it one.", entry.line)
        if not entry.name and not entry.retired:
            raise refusal(f"The label {entry.id!r} has no name. Give it one.", entry.line)
        check_step(entry.name, 0, entry.line)
        first = labels.setdefault(entry.id, entry)
        if first is entry:
            check_count(len(labels))
        elif first.retired or entry.retired:
            labels[entry.id] = entry if first.retired else first
        elif first.name != entry.name:
            where = f" (line {first.line})" if first.line else ""
            raise refusal(
                f"The id {entry.id!r} has two names, {first.name!r}{where} and {entry.name!r}. "
                "Give each label an id of its own.",
                entry.line,
            )
        else:
            first.also_top |= entry.also_top or bool(first.parents) != bool(entry.parents)
            first.parents += entry.parents
            first.description = first.description or entry.description
            first.synonyms = tuple(dict.fromkeys(first.synonyms + entry.synonyms))
            first.examples = tuple(dict.fromkeys(first.examples + entry.examples))
            first.exclusions = tuple(dict.fromkeys(first.exclusions + entry.exclusions))
    return labels


class Finder:
    """Finds the labels that a parent cell means when it is not exactly an id."""

    def __init__(self, labels: Iterable[Entry]) -> None:
        self.by_id: dict[str, set[str]] = defaultdict(set)
        self.by_name: dict[str, set[str]] = defaultdict(set)
        for label in labels:
            self.by_id[loose(label.id)].add(label.id)
            self.by_name[loose(label.name)].add(label.id)

    def find(self, cell: str) -> list[str]:
        """Return the ids meant, or nothing. The whole cell is tried before it is split."""
        if found := self._one(cell):
            return [found]
        parts = [self._one(part) for part in split_cell(cell)]
        return parts if all(parts) else []

    def _one(self, text: str) -> str:
        key = loose(text)
        found = self.by_id.get(key) or self.by_id.get(whole_number(key)) or self.by_name.get(key, set())
        return text if text in found else next(iter(found)) if len(found) == 1 else ""


def means_no_parent(cell: str) -> bool:
    return loose(cell) in _NO_PARENT


def _link(labels: dict[str, Entry]) -> None:
    """Make every parent an id."""
    finder = None
    # `0` or `NULL` marks the top level only in a file that does not mark it with blanks.
    has_blanks = any(not label.parents for label in labels.values())
    for label in labels.values():
        parents = []
        for parent in label.parents:
            if parent in labels:
                parents.append(parent)
                continue
            finder = finder or Finder(labels.values())
            if found := finder.find(parent):
                parents += found
            elif loose(parent) == "root" or parent == "[]" or (means_no_parent(parent) and not has_blanks):
                label.also_top = len(set(label.parents)) > 1
            elif not label.retired:
                shared = loose(parent) in finder.by_name
                raise refusal(
                    f"The label {label.id!r} has the parent {parent!r}, which "
                    + ("is the name of several labels. Use the parent's id." if shared else "is not in the taxonomy.")
                    + ("" if shared else " Add that label, or correct the parent."),
                    label.line,
                )
        label.parents = list(dict.fromkeys(parents))


def _check_shape(labels: dict[str, Entry]) -> None:
    """Refuse a cycle or too long a path by line, which `Taxonomy` itself does not know."""
    inner = {parent for label in labels.values() for parent in label.parents}
    graph = nx.DiGraph((parent, child) for child in labels if child in inner for parent in labels[child].parents)
    graph.add_nodes_from(inner)
    settled: set[str] = set()
    with suppress(nx.NetworkXUnfeasible):
        for depth, generation in enumerate(nx.topological_generations(graph), start=1):
            settled.update(generation)
            # One level is allowed for a root, which is dropped later.
            if depth > MAX_DEPTH:
                deepest = labels[min(generation)]
                check_step(deepest.id, depth, deepest.line)
    if len(settled) == len(inner):
        return
    # Every unsettled label has an unsettled parent, so walking up must come round.
    trail: dict[str, int] = {}
    current = next(label for label in labels if label in inner and label not in settled)
    while current not in trail:
        trail[current] = len(trail)
        current = next(parent for parent in labels[current].parents if parent not in settled)
    cycle = [current, *reversed(list(trail)[trail[current] :])]
    shown = cycle if len(cycle) <= 20 else [*cycle[:10], "...", *cycle[-9:]]
    line = max(labels[label].line for label in cycle)
    raise refusal(f"The taxonomy has a cycle: {SEPARATOR.join(shown)}. Remove one of these links.", line)


def _drop_retired(labels: dict[str, Entry]) -> None:
    """Remove retired labels. One left with no parent moves up to its nearest ancestors still in use."""
    retired = {label.id: label for label in labels.values() if label.retired}
    heirs: dict[str, list[str]] = {}

    def live_parents(label: Entry) -> list[str]:
        if label.id not in heirs:
            kept = [parent for parent in label.parents if parent not in retired]
            heirs[label.id] = kept or list(
                dict.fromkeys(p for gone in label.parents for p in live_parents(retired[gone]))
            )
        return heirs[label.id]

    if retired and len(retired) == len(labels):
        raise refusal("Every label is marked as retired, so the taxonomy is empty. Unmark those in use.")
    if retired:
        for label_id in retired:
            del labels[label_id]
        for label in labels.values():
            label.parents = live_parents(label)


def _drop_root(labels: dict[str, Entry]) -> None:
    top = [label for label in labels.values() if label.also_top or not label.parents]
    if len(top) != 1 or "root" not in (top[0].name.casefold(), top[0].id.casefold()) or len(labels) == 1:
        return
    root = labels.pop(top[0].id)
    prefix = root.id + SEPARATOR
    for label in labels.values():
        label.also_top = root.id in label.parents and len(label.parents) > 1
        label.id = label.id.removeprefix(prefix)
        label.parents = [parent.removeprefix(prefix) for parent in label.parents if parent != root.id]

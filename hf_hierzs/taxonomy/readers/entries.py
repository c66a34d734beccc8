"""What every reader produces, and the checks that turn it into labels."""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ..graph import MAX_DEPTH, MAX_LABELS, SEPARATOR, Label
from ..messages import refusal, warn
from ..words import is_total, loose, whole_number

MAX_NAME = 2_000
# The fields of a label that list texts.
TEXT_LISTS = ("synonyms", "examples", "exclusions", "model_written")
_NO_PARENT = {"0", "-1", "-", "--", "#", "null", "none", "nil", "nan", "na", "n/a", "\\n", "top", "false"}
_ROOTS = {"root", "total", "[]", "owl:thing", "http://www.w3.org/2002/07/owl#thing"}


@dataclass(slots=True)
class Entry:
    """One mention of a label. Mentions of the same id are merged.

    `row` is the index of the row that stands for the label, or None for an ancestor that a row only implies.
    """

    id: str
    name: str
    parents: list[str] = field(default_factory=list)
    line: int = 0
    row: int | None = None
    description: str = ""
    lists: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by their names in `TEXT_LISTS`
    retired: bool = False
    also_top: bool = False
    path: tuple[str, ...] = ()  # for `from_paths`: the names from the top down
    path_ids: tuple[str, ...] = ()  # and their ids, if the row gives any


def check_count(count: int) -> None:
    if count > MAX_LABELS:
        raise refusal(f"The taxonomy has more than {MAX_LABELS:,} labels or rows, which is the limit.")


def check_step(name: str, depth: int, line: int) -> None:
    """Refuse a label that is too deep or too long, before its path is copied into its children's ids."""
    if depth > MAX_DEPTH:
        raise refusal(f"The label {name[:80]!r} is more than {MAX_DEPTH} levels deep, which is the limit.", line)
    if len(name) > MAX_NAME:
        raise refusal(f"The name {name[:40]!r}... is over the limit of {MAX_NAME:,} characters. Is it a text?", line)


def split_cell(cell: str, marks: str = "|;,") -> list[str]:
    """Split a cell that lists several values, in brackets or at the first of the `marks` that it has."""
    if cell.startswith("[") and cell.endswith("]"):
        with suppress(ValueError, RecursionError):
            return [str(item).strip() for item in json.loads(cell)]
        if "," in marks or cell.startswith("['"):
            return [item.strip(" '\"") for item in cell[1:-1].split(",") if item.strip()]
    items = next((cell.split(mark) for mark in marks if mark in cell), [cell])
    return [item.strip() for item in items if item.strip()]


def means_no_parent(cell: str) -> bool:
    return loose(cell) in _NO_PARENT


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


def assemble(entries: list[Entry], is_stated: bool, has_totals: bool) -> tuple[list[Label], dict[str, str]]:
    """Merge and link `entries`. Return the labels in use, and the ids of a root or a total, each with that word.

    If the columns were stated, a row with no id is known by its name, and ids that repeat may list synonyms.
    """
    labels = _merge(entries, is_stated)
    _link(labels)
    _drop_retired(labels)
    dropped = _drop_totals(labels) if has_totals else {}
    dropped |= _drop_root(labels, has_totals)
    kept = labels.values()
    return [Label(e.id, e.name, tuple(e.parents), e.description, also_top=e.also_top, **e.lists) for e in kept], dropped


def _merge(entries: list[Entry], is_stated: bool) -> dict[str, Entry]:
    mentions: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        entry.id = entry.id or (entry.name if is_stated else "")
        if not entry.id:
            raise refusal(f"The label {entry.name!r} has no id, though others do.", entry.line)
        if not entry.name and not entry.retired:
            raise refusal(f"The label {entry.id!r} has no name. Give it one.", entry.line)
        check_step(entry.name, 0, entry.line)
        mentions[entry.id].append(entry)
    check_count(len(mentions))
    in_use = ([entry for entry in group if not entry.retired] for group in mentions.values() if len(group) > 1)
    clashes = [(group[0], other) for group in in_use for other in group if other.name != group[0].name]
    is_habit = len({first.id for first, _ in clashes}) > 1
    if clashes and not (is_stated and is_habit):
        first, other = clashes[0]
        where = f" (line {first.line})" if first.line else ""
        raise refusal(
            f"The id {first.id!r} has two names, {first.name!r}{where} and {other.name!r}. Give each label its own id."
            + " If these rows are a coding index, give them as --index, beside a taxonomy." * is_habit,
            other.line,
        )
    if clashes:
        warn(f"Read the later names of an id as its synonyms, such as {clashes[0][1].name!r}.", clashes[0][1].line)
    for _, other in clashes:
        other.lists["synonyms"] = (other.name, *other.lists.get("synonyms", ()))
    return {label_id: _joined(group) if group[1:] else group[0] for label_id, group in mentions.items()}


def _joined(mentions: list[Entry]) -> Entry:
    """Return one entry for the mentions of an id. It is retired only if all its own rows are."""
    own = [entry for entry in mentions if entry.row is not None]
    if own and all(entry.retired for entry in own):
        return own[-1]
    mentions = [entry for entry in mentions if not entry.retired]
    parents = [parent for entry in mentions for parent in entry.parents]
    also_top = bool(parents) and any(entry.also_top or not entry.parents for entry in mentions)
    description = next((entry.description for entry in mentions if entry.description), "")
    lists = {key: tuple(dict.fromkeys(text for e in mentions for text in e.lists.get(key, ()))) for key in TEXT_LISTS}
    return replace(mentions[0], parents=parents, also_top=also_top, description=description, lists=lists)


def _link(labels: dict[str, Entry]) -> None:
    """Make every parent an id, or refuse it."""
    cells = {parent for label in labels.values() for parent in label.parents if parent not in labels}
    finder = Finder(labels.values() if cells else ())
    meant = {cell: finder.find(cell) for cell in cells}
    unknown = {cell for cell in cells if not meant[cell]}
    roots = {cell for cell in unknown if loose(cell) in _ROOTS}
    # `0` or `NULL` marks the top level only in a file that does not mark it with blanks.
    if all(label.parents for label in labels.values()):
        roots.update(filter(means_no_parent, unknown))
        if not roots and len(unknown) == 1 and loose(min(unknown)) not in finder.by_name:
            roots = unknown
            warn(f"Read the parent {min(unknown)!r}, which has no row, as the root. If it is a label, give it a row.")
    for label in labels.values():
        for parent in label.parents:
            if parent in roots:
                label.also_top = len(set(label.parents)) > 1
            elif parent in unknown and not label.retired:
                problem = "is not in the taxonomy. Add that label, or correct the parent"
                if loose(parent) in finder.by_name:
                    problem = "is the name of several labels. Use the parent's id"
                raise refusal(f"The label {label.id!r} has the parent {parent!r}, which {problem}.", label.line)
        label.parents = list(dict.fromkeys(found for cell in label.parents for found in meant.get(cell, [cell])))


def _drop_retired(labels: dict[str, Entry]) -> None:
    """Remove retired labels. One left with no parent moves up to its nearest ancestors still in use."""
    retired = {label.id: labels.pop(label.id) for label in list(labels.values()) if label.retired}
    if retired and not labels:
        raise refusal("Every label is marked as retired, so the taxonomy is empty. Unmark those in use.")
    heirs: dict[str, list[str]] = {}

    def live_parents(label: Entry, steps: int = 0) -> list[str]:
        check_step(label.id, steps, label.line)
        if label.id not in heirs:
            heirs[label.id] = []  # which ends a cycle of retired labels
            kept = [parent for parent in label.parents if parent not in retired]
            above = (parent for gone in label.parents for parent in live_parents(retired[gone], steps + 1))
            heirs[label.id] = kept or list(dict.fromkeys(above))
        return heirs[label.id]

    for label in labels.values() if retired else ():
        label.parents = live_parents(label)


def _drop_totals(labels: dict[str, Entry]) -> dict[str, str]:
    """Remove a top label named "Total" that has nothing below it."""
    parents = {parent for label in labels.values() for parent in label.parents}
    totals = [top for top in labels.values() if not top.parents and top.id not in parents and is_total(top.name)]
    for total in totals:
        warn(f"Left out {total.name!r} as a total. If it is a label, state the layout with --layout.", total.line)
    return {labels.pop(total.id).id: "total" for total in totals}


def _drop_root(labels: dict[str, Entry], has_totals: bool) -> dict[str, str]:
    top = [label for label in labels.values() if label.also_top or not label.parents]
    names = (top[0].name.casefold(), top[0].id.casefold()) if len(top) == 1 < len(labels) else ()
    if "root" not in names and not (has_totals and any(map(is_total, names))):
        return {}
    root = labels.pop(top[0].id).id
    prefix = root + SEPARATOR
    for key, label in labels.items():
        parents = [parent.removeprefix(prefix) for parent in label.parents if parent != root]
        also_top = 0 < len(parents) < len(label.parents)
        labels[key] = replace(label, id=label.id.removeprefix(prefix), parents=parents, also_top=also_top)
    return {root: "root"}

"""Labels nested inside one another: `{"A": ["B"]}`, or records with `children`."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from ..graph import SEPARATOR
from ..messages import refusal, some, warn
from ..words import is_sentence, tidy
from .entries import Entry, check_count, check_step
from .paths import PathRow, from_paths, split_path
from .records import CONTAINERS, LISTS, as_columns, child_keys, is_details, is_record, keyed, listed, role, text_keys

# The labels above a node, from the top down, each with its path.
_Trail = tuple[tuple[Entry, str], ...]


def read_nested(items: Sequence[Any], language: str | None) -> list[Entry]:
    """Read top-level `items`, of which a string is a path."""
    walk = _Walk(language)
    keys = next((text_keys(item) for item in items if is_record(item)), set())
    for item in items:
        if isinstance(item, str):
            walk.entries += from_paths([PathRow(split_path(item), Entry("", ""))])
        else:
            walk.node(item, (), 0, keys)
    if walk.has_names and (entry := walk.only_numbered):
        raise refusal(f"The label {entry.id!r} has no name, though others do. Give it one.", entry.line)
    return walk.entries


class _Walk:
    def __init__(self, language: str | None) -> None:
        self.language = language
        self.entries: list[Entry] = []
        self.has_names = False
        self.only_numbered: Entry | None = None

    def node(self, node: Any, trail: _Trail, line: int, record_keys: Set[Any] = frozenset()) -> None:
        """Read `node`. A mapping that has one of `record_keys` is a record like the one above it."""
        line = getattr(node, "line", line)
        if isinstance(node, Mapping):
            if is_record(node) or any(key in node and not isinstance(node[key], LISTS) for key in record_keys):
                self._record(node, trail, line)
            else:
                self._branches(node, trail, line)
        elif isinstance(node, Iterable) and not isinstance(node, str | bytes):
            for item in listed(node):
                if isinstance(item, LISTS):
                    raise refusal(f"A list {_under(trail)} holds another list. Give it a name: use a dict.", line)
                self.node(item, trail, line, record_keys)
        elif name := tidy(node):
            self._add(Entry("", name, line=line), trail)

    def _add(self, entry: Entry, trail: _Trail) -> _Trail:
        if not entry.name:
            label = f"The label {entry.id!r}" if entry.id else "A label"
            raise refusal(f"{label} {_under(trail)} has no name. Give it one.", entry.line)
        check_step(entry.name, len(trail) + 1, entry.line)
        path = trail[-1][1] + SEPARATOR + entry.name if trail else entry.name
        entry.id = entry.id or path
        entry.parents = [trail[-1][0].id] if trail else []
        self.entries.append(entry)
        check_count(len(self.entries))
        return (*trail, (entry, path))

    def _record(self, record: Mapping[Any, Any], trail: _Trail, line: int) -> _Trail:
        children = child_keys(record)
        table = as_columns([{key: value for key, value in record.items() if key not in children}], self.language)
        key = next(iter(table.having("id")), None)
        names = table.having("name") or table.having("rank")
        if not names and (key is None or key.has_codes):
            names = table.name_columns(key)
        (entry,) = table.entries(key, names)
        entry.line = line
        if not names and "name" in map(role, record):
            entry.name = ""
        self.has_names |= bool(names)
        if not names and entry.id.isdecimal():
            self.only_numbered = self.only_numbered or entry
        if unread := [
            k for k, v in record.items() if role(k) == "rank" and isinstance(v, LISTS) and k not in children and v
        ]:
            warn(f"Keys of {entry.name!r} not read: {some(unread)}. If they hold labels, call them 'children'.", line)
        trail = self._add(entry, trail)
        for child_key in children:
            self.node(record[child_key], trail, line, text_keys(record))
        return trail

    def _branches(self, node: Mapping[Any, Any], trail: _Trail, line: int) -> None:
        """Read a mapping whose keys are labels."""
        described = any(isinstance(value, str) and is_sentence(value) for value in node.values())
        has_lists = any(isinstance(value, LISTS) for value in node.values())
        for key, below in node.items():
            if is_details(below):
                self._details(key, below, trail, getattr(below, "line", line))
                continue
            entry = Entry("", tidy(key), line=line)
            inner = self._add(entry, trail)
            if isinstance(below, Iterable) and not isinstance(below, str):
                self.node(below, inner, line)
            elif described:
                entry.description = tidy(below)
            elif text := tidy(below):
                if not has_lists or len(text.split()) > 2:
                    raise refusal(
                        f"{text!r} under {entry.name!r} could be read two ways: as a child or as a description. "
                        f"Write [{text!r}] or {{'description': {text!r}}}.",
                        line,
                    )
                self._add(Entry("", text, line=line), inner)

    def _details(self, key: Any, details: Mapping[Any, Any], trail: _Trail, line: int) -> None:
        """Read `key: {"description": ...}`, where keys that are no fields are children."""
        others = {
            name: value
            for name, value in ({} if is_record(details) else details).items()
            if not (role(name) and name[0].islower())
        }
        labels = {
            name: value for name, value in others.items() if isinstance(value, Mapping) or not str(name).islower()
        }
        record = keyed(key, {name: value for name, value in details.items() if name not in others})
        self._branches(labels, self._record(record, trail, line), line)
        if unread := [name for name, value in others.items() if name not in labels and isinstance(value, CONTAINERS)]:
            warn(f"Keys of {key!r} not read: {some(unread)}. If they are labels, put them under 'children'.", line)


def _under(trail: _Trail) -> str:
    return f"under {trail[-1][1]!r}" if trail else "at the top level"

"""Labels nested inside one another, as `{"A": ["B"]}` or as records with `children`, flattened to a table."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from ...graph import SEPARATOR
from ...messages import refusal, some, warn
from ...words import is_sentence, tidy
from ..columns import IGNORED, Columns
from ..entries import check_count, check_step
from ..grid import Cell
from ..paths import split_path
from .records import (
    CONTAINERS,
    LISTS,
    as_grid,
    as_table,
    child_keys,
    has_links,
    is_details,
    is_record,
    keyed,
    kind,
    listed,
    record_cells,
    text_keys,
)
from .roles import assign_label, check_kinds, name_columns

# The names above a node, from the top down.
Trail = tuple[str, ...]
_NAME, _DESCRIPTION = ("name", "name"), ("description", "description")


def nested_table(items: Sequence[Any], language: str | None) -> Columns:
    """Return a row for each label in top-level `items`, of which a string is a path, with a column of depths."""
    walk = _Walk()
    keys = next((text_keys(item) for item in items if is_record(item)), set())
    for item in items:
        if isinstance(item, str):
            trail: Trail = ()
            for name in split_path(item):
                trail = walk.add({_NAME: name}, trail, 0)
        else:
            walk.node(item, (), 0, keys)
    if walk.only_numbered and any("name" in roles.values() for roles in walk.roles.values()):
        number, line = walk.only_numbered
        raise refusal(f"The label {number!r} has no name, though others do. Give it one.", line)
    columns, grid = as_grid(walk.rows)
    table = Columns(grid, [title for title, _ in columns], language)
    for column, (_, role) in zip(table.all, columns, strict=True):
        column.role = role
        if not any(column.title in keys for keys in walk.roles):
            column.number = 0  # it is no key of the source
    table.add("depth", walk.depths)
    return table


class _Walk:
    """Collects a row for each label. A row maps a key and its role to a cell."""

    def __init__(self) -> None:
        self.rows: list[tuple[int, Mapping[tuple[str, str], Cell]]] = []
        self.depths: list[str] = []
        self.roles: dict[tuple[str, ...], dict[str, str]] = {}  # for records with the same keys, the role of each
        self.only_numbered: tuple[Cell, int] | None = None

    def node(self, node: Any, trail: Trail, line: int, record_keys: Set[Any] = frozenset()) -> None:
        """Walk `node`. Beside records with `record_keys`, a mapping with one of those, or with children, is one too."""
        line = getattr(node, "line", line)
        if isinstance(node, Mapping):
            has_keys = any(key in node and not isinstance(node[key], LISTS) for key in record_keys)
            if is_record(node) or has_keys or (record_keys and has_links(node)):
                self._record(node, trail, line)
            else:
                self._branches(node, trail, line)
        elif isinstance(node, Iterable) and not isinstance(node, str | bytes):
            for item in listed(node):
                if isinstance(item, LISTS):
                    raise refusal(f"A list {_under(trail)} holds another list. Give it a name: use a dict.", line)
                if isinstance(item, Mapping) and not item:
                    self.add({}, trail, getattr(item, "line", line))
                self.node(item, trail, line, record_keys)
        elif name := tidy(node):
            self.add({_NAME: name}, trail, line)

    def add(self, cells: Mapping[tuple[str, str], Cell], trail: Trail, line: int) -> Trail:
        by_role = {role: str(cell) for (_, role), cell in cells.items()}
        if not (name := by_role.get("name")):
            label = f"The label {by_role['id']!r}" if "id" in by_role else "A label"
            raise refusal(f"{label} {_under(trail)} has no name. Give it one.", line)
        check_step(name, len(trail) + 1, line)
        self.rows.append((line, cells))
        self.depths.append(str(len(trail)))
        check_count(len(self.rows))
        return (*trail, name)

    def _record(self, record: Mapping[Any, Any], trail: Trail, line: int) -> Trail:
        children = child_keys(record)
        fields = {key: value for key, value in record.items() if key not in children}
        filled = {key: cell for key, cell in record_cells(fields).items() if cell}
        if (keys := tuple(filled)) not in self.roles:
            self.roles[keys] = _roles(fields)
        cells = {(key, self.roles[keys].get(key, IGNORED)): cell for key, cell in filled.items()}
        by_role = {role: cell for (_, role), cell in cells.items()}
        if "name" not in by_role and "id" in by_role and "name" not in map(kind, record):
            cells[_NAME] = by_role["id"]
            if str(by_role["id"]).isdecimal():
                self.only_numbered = self.only_numbered or (by_role["id"], line)
        trail = self.add(cells, trail, line)
        if unread := [
            key for key, value in fields.items() if kind(key) == "rank" and isinstance(value, LISTS) and value
        ]:
            warn(f"Keys of {trail[-1]!r} not read: {some(unread)}. If they hold labels, call them 'children'.", line)
        for key in children:
            self.node(record[key], trail, line, text_keys(record))
        return trail

    def _branches(self, node: Mapping[Any, Any], trail: Trail, line: int) -> None:
        """Walk a mapping whose keys are labels."""
        described = any(isinstance(value, str) and is_sentence(value) for value in node.values())
        has_lists = any(isinstance(value, LISTS) for value in node.values())
        for key, below in node.items():
            name = tidy(key)
            if is_details(below):
                self._details(key, below, trail, getattr(below, "line", line))
            elif isinstance(below, Iterable) and not isinstance(below, str):
                self.node(below, self.add({_NAME: name}, trail, line), line)
            elif described or not (text := tidy(below)):
                self.add({_NAME: name, _DESCRIPTION: tidy(below)}, trail, line)
            elif has_lists and len(text.split()) <= 2:
                self.add({_NAME: text}, self.add({_NAME: name}, trail, line), line)
            else:
                raise refusal(
                    f"{text!r} under {name!r} could be read two ways: as a child or as a description. "
                    f"Write [{text!r}] or {{'description': {text!r}}}.",
                    line,
                )

    def _details(self, key: Any, details: Mapping[Any, Any], trail: Trail, line: int) -> None:
        """Walk `key: {"description": ...}`, where keys that are no fields are children."""
        others = {
            name: value
            for name, value in ({} if is_record(details) else details).items()
            if not (kind(name) and name[0].islower())
        }
        labels = {
            name: value for name, value in others.items() if isinstance(value, Mapping) or not str(name).islower()
        }
        record = keyed(key, {name: value for name, value in details.items() if name not in others})
        self._branches(labels, self._record(record, trail, line), line)
        if unread := [name for name, value in others.items() if name not in labels and isinstance(value, CONTAINERS)]:
            warn(f"Keys of {key!r} not read: {some(unread)}. If they are labels, put them under 'children'.", line)


def _roles(record: Mapping[Any, Any]) -> dict[str, str]:
    table = as_table([record], None)
    check_kinds(table)
    key = next(iter(table.of_kind("id")), None)
    names = table.of_kind("name") or table.of_kind("rank")
    if not names and (key is None or key.has_codes):
        names = name_columns(table, key)
    assign_label(table, key, names)
    return {column.title: column.role for column in table.all if column.role}


def _under(trail: Trail) -> str:
    return f"under {SEPARATOR.join(trail)!r}" if trail else "at the top level"

"""Records and nested labels as a table. A record's keys are fields; those of any other mapping are labels."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from ...graph import SEPARATOR
from ...messages import refusal, some, warn
from ...words import is_sentence, mostly, tidy
from ..entries import check_count, check_step
from ..paths import split_path
from ..table import IGNORED, Cell, LabelTable
from ..vocabulary import is_language, read_header
from .roles import assign_label, check_kinds, name_columns

LISTS = (list, tuple, set, frozenset)
CONTAINERS = (Mapping, *LISTS)
_NOTES = ("examples", "exclusions")
_NOT_CHILDREN = ("related", "links", "attributes", "translations")
_NOT_CHILDREN_KINDS = ("parent", "synonyms", "spare", *_NOTES)
_MAX_KEYS = 1_000
_DETAILS = ("description", "synonyms", "children", "parent", "retired", "status", *_NOTES)
_NAME, _DESCRIPTION = ("name", "name"), ("description", "description")

# The names above a node, from the top down.
Trail = tuple[str, ...]


class Placed(dict):
    """A mapping that knows the line of its file that it starts on."""

    def __init__(self, pairs: Any = (), line: int = 0) -> None:
        super().__init__(pairs)
        self.line = line


def listed(items: Iterable[Any]) -> list[Any]:
    """Return `items` as a list, a set in an order that is the same in every run."""
    return sorted(items, key=str) if isinstance(items, set | frozenset) else list(items)


def kind(key: object) -> str:
    return read_header(key).kind if isinstance(key, str) else ""


def _is_text(value: Any) -> bool:
    """Tell whether `value` is one piece of text, or its translations."""
    if isinstance(value, Mapping):
        are_tags = all(is_language(key) or re.fullmatch("[a-z]{2}", str(key)) for key in value)
        return are_tags and any(map(is_language, value)) and all(isinstance(text, str) for text in value.values())
    return value is not None and value != "" and not isinstance(value, LISTS)


def _text_keys(node: Mapping[Any, Any]) -> set[Any]:
    return {key for key, value in node.items() if _is_text(value)}


def has_links(node: Mapping[Any, Any]) -> bool:
    """Tell whether `node` has a field such as `parent` or `children`. "Children" would be a label."""
    return any(kind(key) in ("parent", "children") and key[0].islower() for key in node)


def is_record(node: Any) -> bool:
    """Tell `{"name": "Billing"}` from `{"Name": ["Change", "Typo"]}`, in which the key is a label."""
    if not isinstance(node, Mapping):
        return False
    texts = _text_keys(node)
    fields = [read_header(key) for key in texts if isinstance(key, str)]
    named = [field for field in fields if field.kind in ("id", "name")]
    if named and all(isinstance(value, str) and is_sentence(value) for value in node.values()):
        return all(field.plain for field in fields)
    if any(field.plain for field in named):
        return True
    if has_links(node):
        return any(field.kind in ("id", "name", "rank", "") for field in fields)
    # In unknown words, a record shows by holding a list of others with the same keys.
    listed_items = ((key, item) for key, value in node.items() if isinstance(value, LISTS) for item in value)
    return bool(texts) and any(isinstance(x, Mapping) and key in x and texts & x.keys() for key, x in listed_items)


def keyed(key: Any, details: Mapping[Any, Any]) -> Placed:
    """Return `details` as a record; its key is the id if it has a name, else the name."""
    kinds = set(map(kind, _text_keys(details)))
    record = Placed({"name": key} if "name" not in kinds else {} if "id" in kinds else {"id": key})
    record.update({name: value for name, value in details.items() if name not in record})
    record.line = getattr(details, "line", 0)
    return record


def child_keys(record: Mapping[Any, Any]) -> list[Any]:
    """Return the keys that hold a record's children: known words, or lists of records shaped like itself."""
    texts = _text_keys(record)
    keys = []
    for key, value in record.items():
        if not isinstance(value, CONTAINERS) or not value or kind(key) in _NOT_CHILDREN_KINDS or key in _NOT_CHILDREN:
            continue
        are_alike = isinstance(value, LISTS) and all(isinstance(x, Mapping) and texts & x.keys() for x in value)
        if are_alike or kind(key) in ("children", "child") or key in ("items", "sub"):
            keys.append(key)
    return keys


def are_flat_records(items: Sequence[Any]) -> bool:
    """Tell whether `items` are the rows of a table: records with no others nested inside."""
    if not all(isinstance(item, Mapping) for item in items):
        return False
    below = [[item[key] for key in child_keys(item)] for item in items]
    ids = {tidy(item[key]) for item in items for key in _text_keys(item) if kind(key) == "id"}
    if nested := [x for values in below for value in values for x in (value, *value) if isinstance(x, Mapping)]:
        # Children given as `{"id": ..., "name": ...}` may only point to other rows.
        return all(_text(child) in ids and not child_keys(child) for child in nested)
    # Keys that come back in every item are fields, even if no word of them is known.
    shared = set(items[0]).intersection(*items[1:]) if len(items) > 1 else set()
    if not (any(map(is_record, items[:50])) or shared & _text_keys(items[0]) or "path" in shared):
        return False
    if not any(below) or "node" in items[0]:
        return True
    # Children given as text either refer to other records or are the names of leaves.
    children = {tidy(child) for values in below for value in values for child in value}
    inner = {
        name
        for item, values in zip(items, below, strict=True)
        for key in _text_keys(item)
        if values and (name := tidy(item[key])) and not any(name in value for value in values)
    }
    return not children.isdisjoint(ids | inner)


def as_table(records: Sequence[Mapping[Any, Any]]) -> LabelTable:
    keys, table = _table_of_cells([(getattr(record, "line", 0), _record_cells(record)) for record in records])
    return table.split(keys)


def _table_of_cells(rows: Sequence[tuple[int, Mapping[Any, Cell]]]) -> tuple[list[Any], LabelTable]:
    """Return all the keys of `rows`, each a line and its cells, and a table with a cell for each key."""
    keys = list(dict.fromkeys(key for _, cells in rows for key in cells))
    if len(keys) > _MAX_KEYS:
        raise refusal(f"The records have {len(keys):,} different keys. Give them the same ones, such as 'id'.")
    return keys, LabelTable([(line, [cells.get(key, "") for key in keys]) for line, cells in rows])


def _record_cells(record: Mapping[Any, Any]) -> dict[str, Cell]:
    """Return a record's values as cells, with one for each language of a translated text."""
    cells: dict[str, Cell] = {}
    for key, value in record.items():
        if isinstance(value, Mapping) and value.keys() == {"$oid"}:  # an id as MongoDB exports it
            cells[str(key)] = tidy(value["$oid"])
        elif isinstance(value, Mapping) and _is_text(value):
            cells |= {f"{key} ({tag})": tidy(text) for tag, text in value.items()}
        elif isinstance(value, CONTAINERS):
            items = tuple(filter(None, map(_text, [value] if isinstance(value, Mapping) else listed(value))))
            cells[str(key)] = " > ".join(items) if kind(key) == "path" else items
        else:
            cells[str(key)] = value.strip() if isinstance(value, str) and tidy(value) else tidy(value)
    return cells


def _text(item: Any) -> str:
    """Return the text of a list item, which for `{"id": 7, "name": ...}` is the id."""
    if isinstance(item, Mapping):
        item = next((item[key] for wanted in ("id", "name") for key in item if kind(key) == wanted), None)
    return "" if isinstance(item, CONTAINERS) else tidy(item)


def nested_table(items: Sequence[Any]) -> LabelTable:
    """Return a row for each label in top-level `items`, of which a string is a path, with a column of depths."""
    walk = _Walk()
    keys = next((_text_keys(item) for item in items if is_record(item)), set())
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
    columns, table = _table_of_cells(walk.rows)
    table.split([title for title, _ in columns])
    for column, (_, role) in zip(table.all, columns, strict=True):
        column.role = role
        if not any(column.title in keys for keys in walk.roles):
            column.number = 0  # it is no key of the source
    return table.read_as("nested", depth=walk.depths)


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
        filled = {key: cell for key, cell in _record_cells(fields).items() if cell}
        if (keys := tuple(filled)) not in self.roles:
            self.roles[keys] = _roles(fields)
        cells = {(key, self.roles[keys].get(key, IGNORED)): cell for key, cell in filled.items()}
        by_role = {role: cell for (_, role), cell in cells.items()}
        if "name" not in by_role and "id" in by_role and "name" not in map(kind, record):
            cells[_NAME] = by_role["id"]
            if str(by_role["id"]).isdecimal():
                self.only_numbered = self.only_numbered or (by_role["id"], line)
        trail = self.add(cells, trail, line)
        if unread := [k for k, value in fields.items() if kind(k) == "rank" and isinstance(value, LISTS) and value]:
            warn(f"Keys of {trail[-1]!r} not read: {some(unread)}. If they hold labels, call them 'children'.", line)
        for key in children:
            self.node(record[key], trail, line, _text_keys(record))
        return trail

    def _branches(self, node: Mapping[Any, Any], trail: Trail, line: int) -> None:
        """Walk a mapping whose keys are labels."""
        described = any(isinstance(value, str) and is_sentence(value) for value in node.values())
        has_lists = any(isinstance(value, LISTS) for value in node.values())
        for key, below in node.items():
            name = tidy(key)
            if _is_details(below):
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
        are_fields = is_record(details)
        others = {k: value for k, value in details.items() if not (are_fields or (kind(k) and k[0].islower()))}
        labels = {k: value for k, value in others.items() if isinstance(value, Mapping) or not str(k).islower()}
        record = keyed(key, {name: value for name, value in details.items() if name not in others})
        self._branches(labels, self._record(record, trail, line), line)
        if unread := [name for name, value in others.items() if name not in labels and isinstance(value, CONTAINERS)]:
            warn(f"Keys of {key!r} not read: {some(unread)}. If they are labels, put them under 'children'.", line)


def _is_details(node: Any) -> bool:
    """Tell whether `node` describes the label whose key it stands under, as `{"description": ...}` does."""
    if not isinstance(node, Mapping) or not node:
        return False
    known = [key for key in node if kind(key) in _DETAILS and read_header(key).plain and key[0].islower()]
    known = [key for key in known if kind(key) not in _NOTES or _holds_notes(node[key], alone=len(node) == 1)]
    described = any(kind(key) == "description" and _is_text(node[key]) for key in known)
    return is_record(node) or described or len(known) == len(node)


def _holds_notes(value: Any, alone: bool) -> bool:
    """Tell a field "examples" from a label of that name. With no field beside it, it must list sentences."""
    if alone:
        return isinstance(value, LISTS) and mostly(isinstance(item, str) and is_sentence(item) for item in value)
    return bool(value) and not isinstance(value, Mapping)


def _roles(record: Mapping[Any, Any]) -> dict[str, str]:
    table = as_table([record])
    check_kinds(table)
    key = next(iter(table.of_kind("id")), None)
    names = table.of_kind("name") or table.of_kind("rank")
    if not names and (key is None or key.has_codes):
        names = name_columns(table, key)
    assign_label(table, key, names)
    return {column.title: column.role for column in table.all if column.role}


def _under(trail: Trail) -> str:
    return f"under {SEPARATOR.join(trail)!r}" if trail else "at the top level"

"""Telling a record, whose keys are fields, from a mapping whose keys are labels."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...messages import refusal
from ...words import is_sentence, mostly, tidy
from ..columns import Columns
from ..grid import Cell, Grid
from ..vocabulary import is_language, read_header

LISTS = (list, tuple, set, frozenset)
CONTAINERS = (Mapping, *LISTS)
_WRAPPERS = {"taxonomy", "categories", "labels", "hierarchy", "tree"}
_RECORD_WRAPPERS = _WRAPPERS | {"data", "items", "nodes", "results", "records", "concepts", "terms", "classes"}
_NOTES = ("examples", "exclusions")
_DETAILS = ("description", "synonyms", "children", "parent", "retired", "status", *_NOTES)
_NOT_CHILDREN = ("related", "links", "attributes", "translations")
_MAX_KEYS = 1_000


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


def is_text(value: Any) -> bool:
    """Tell whether `value` is one piece of text, or its translations."""
    if isinstance(value, Mapping):
        return bool(value) and all(is_language(key) and isinstance(text, str) for key, text in value.items())
    return value is not None and value != "" and not isinstance(value, LISTS)


def text_keys(node: Mapping[Any, Any]) -> set[Any]:
    return {key for key, value in node.items() if is_text(value)}


def has_links(node: Mapping[Any, Any]) -> bool:
    """Tell whether `node` has a field such as `parent` or `children`. "Children" would be a label."""
    return any(kind(key) in ("parent", "children") and key[0].islower() for key in node)


def is_record(node: Any) -> bool:
    """Tell `{"name": "Billing"}` from `{"Name": ["Change", "Typo"]}`, in which the key is a label."""
    if not isinstance(node, Mapping):
        return False
    texts = text_keys(node)
    fields = [read_header(key) for key in texts if isinstance(key, str)]
    named = [field for field in fields if field.kind in ("id", "name")]
    if named and all(isinstance(value, str) and is_sentence(value) for value in node.values()):
        return all(field.plain for field in fields)
    if any(field.plain for field in named):
        return True
    if has_links(node):
        return any(field.kind in ("id", "name", "rank", "") for field in fields)
    # In unknown words, a record shows by holding a list of others with the same keys.
    return bool(texts) and any(
        isinstance(item, Mapping) and key in item and texts & item.keys()
        for key, value in node.items()
        if isinstance(value, LISTS)
        for item in value
    )


def is_details(node: Any) -> bool:
    """Tell whether `node` describes the label whose key it stands under, as `{"description": ...}` does."""
    if not isinstance(node, Mapping) or not node:
        return False
    known = [key for key in node if kind(key) in _DETAILS and read_header(key).plain and key[0].islower()]
    known = [key for key in known if kind(key) not in _NOTES or _holds_notes(node[key], alone=len(node) == 1)]
    described = any(kind(key) == "description" and is_text(node[key]) for key in known)
    return is_record(node) or described or len(known) == len(node)


def _holds_notes(value: Any, alone: bool) -> bool:
    """Tell a field "examples" from a label of that name. With no field beside it, it must list sentences."""
    if alone:
        return isinstance(value, LISTS) and mostly(isinstance(item, str) and is_sentence(item) for item in value)
    return bool(value) and not isinstance(value, Mapping)


def keyed(key: Any, details: Mapping[Any, Any]) -> Placed:
    """Return `details` as a record; its key is the id if it has a name, else the name."""
    kinds = set(map(kind, text_keys(details)))
    record = Placed({"name": key} if "name" not in kinds else {} if "id" in kinds else {"id": key})
    record.update({name: value for name, value in details.items() if name not in record})
    record.line = getattr(details, "line", 0)
    return record


def unwrapped(source: Mapping[Any, Any], depth: int = 0) -> Any:
    """Take the labels out of `{"version": 2, "categories": [...]}`, or return `source` if it is no wrapper."""
    large = [
        key
        for key, value in source.items()
        if isinstance(value, Mapping | list) and key not in ("meta", "metadata", "languages")
    ]
    if len(large) != 1 or kind(large[0]) == "children" or depth > 3:
        return source
    key, inner = large[0], source[large[0]]
    if isinstance(inner, Mapping):
        deeper = unwrapped(inner, depth + 1)
        is_envelope = key in ("data", "response", "result") and deeper is not inner
        return deeper if key in _WRAPPERS or is_envelope else source
    if not any(map(is_record, inner)):
        return inner if key in _WRAPPERS else source
    if is_record(source) and any(isinstance(item, Mapping) and key in item for item in inner):
        return source
    return inner if str(key).casefold() in _RECORD_WRAPPERS or "version" in source else source


def child_keys(record: Mapping[Any, Any]) -> list[Any]:
    """Return the keys that hold a record's children: known words, or lists of records shaped like itself."""
    texts = text_keys(record)

    def holds_children(key: Any, value: Any) -> bool:
        if kind(key) in ("children", "child") or key in ("items", "sub"):
            return True
        if kind(key) in ("parent", "synonyms", "spare", *_NOTES) or key in _NOT_CHILDREN or isinstance(value, Mapping):
            return False
        return all(isinstance(item, Mapping) and texts & item.keys() for item in value)

    return [
        key for key, value in record.items() if isinstance(value, CONTAINERS) and value and holds_children(key, value)
    ]


def are_flat_records(items: Sequence[Any]) -> bool:
    """Tell whether `items` are the rows of a table: records with no others nested inside."""
    if not all(isinstance(item, Mapping) for item in items):
        return False
    below = [[item[key] for key in child_keys(item)] for item in items]
    ids = {tidy(item[key]) for item in items for key in text_keys(item) if kind(key) == "id"}
    if nested := [x for values in below for value in values for x in (value, *value) if isinstance(x, Mapping)]:
        # Children given as `{"id": ..., "name": ...}` may only point to other rows.
        return all(_text(child) in ids and not child_keys(child) for child in nested)
    # Keys that come back in every item are fields, even if no word of them is known.
    shared = set(items[0]).intersection(*items[1:]) if len(items) > 1 else set()
    if not (any(map(is_record, items[:50])) or shared & text_keys(items[0]) or "path" in shared):
        return False
    if not any(below) or "node" in items[0]:
        return True
    # Children given as text either refer to other records or are the names of leaves.
    children = {tidy(child) for values in below for value in values for child in value}
    inner = {
        name
        for item, values in zip(items, below, strict=True)
        for key in text_keys(item)
        if values and (name := tidy(item[key])) and not any(name in value for value in values)
    }
    return not children.isdisjoint(ids | inner)


def ungrouped(items: Sequence[Any]) -> Sequence[Any]:
    """Join rows that come in one group per top label, where each group repeats the name of its first row."""
    rows: list[Any] = []
    for item in items:
        keys = child_keys(item) if isinstance(item, Mapping) and "id" not in map(kind, item) else []
        group = item[keys[0]] if len(keys) == 1 else None
        if not isinstance(group, list) or not isinstance(group[0], Mapping) or "parent" not in map(kind, group[0]):
            return items
        if any(text != group[0].get(key) for key, text in item.items() if kind(key) == "name"):
            return items
        rows += group
    return rows if rows and are_flat_records(rows) else items


def names_columns(keys: Iterable[Any]) -> bool:
    """Tell whether `keys` head a table of labels and their parents."""
    kinds = {read_header(key).kind for key in keys if isinstance(key, str) and read_header(key).plain}
    return "parent" in kinds and bool(kinds & {"id", "name", "child"})


def transposed(source: Mapping[Any, Any]) -> Any:
    """Turn columns, as lists or by row number as pandas saves them, into records. Return any other `source` as is."""
    columns = [dict(enumerate(cells)) if isinstance(cells, list) else cells for cells in source.values()]
    if not names_columns(source) or not all(isinstance(c, Mapping) and c.keys() == columns[0].keys() for c in columns):
        return source
    if not all(str(row).isdecimal() for row in columns[0]):
        return source
    return [{key: cells[row] for key, cells in zip(source, columns, strict=True)} for row in columns[0]]


def as_table(records: Sequence[Mapping[Any, Any]], language: str | None) -> Columns:
    keys, grid = as_grid([(getattr(record, "line", 0), record_cells(record)) for record in records])
    return Columns(grid, keys, language)


def as_grid(rows: Sequence[tuple[int, Mapping[Any, Cell]]]) -> tuple[list[Any], Grid]:
    """Return all the keys of `rows`, each a line and its cells, and a grid with a column for each key."""
    keys = list(dict.fromkeys(key for _, cells in rows for key in cells))
    if len(keys) > _MAX_KEYS:
        raise refusal(f"The records have {len(keys):,} different keys. Give them the same ones, such as 'id'.")
    return keys, Grid((line, [cells.get(key, "") for key in keys]) for line, cells in rows)


def record_cells(record: Mapping[Any, Any]) -> dict[str, Cell]:
    """Return a record's values as cells, with one for each language of a translated text."""
    cells: dict[str, Cell] = {}
    for key, value in record.items():
        if isinstance(value, Mapping) and value.keys() == {"$oid"}:  # an id as MongoDB exports it
            cells[str(key)] = tidy(value["$oid"])
        elif isinstance(value, Mapping) and is_text(value):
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

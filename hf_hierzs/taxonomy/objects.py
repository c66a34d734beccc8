"""Taxonomies as objects: nested dicts, records, lists of paths and graphs, from Python, JSON or YAML."""

from collections.abc import Iterable, Mapping
from typing import Any

import networkx as nx

from .columns import ITEM, Columns
from .edges import from_edges
from .entries import Entry, assemble, check_count, check_step
from .fields import describe, is_language
from .graph import SEPARATOR, Label, Taxonomy
from .layouts import check_layout
from .messages import refusal, some, warn
from .paths import PathRow, from_paths, path_rows, split_path
from .tables import read_columns
from .words import is_code, is_sentence, loose, tidy

_WRAPPERS = {"taxonomy", "categories", "labels", "hierarchy", "tree"}
_RECORD_WRAPPERS = _WRAPPERS | {
    "data",
    "items",
    "nodes",
    "results",
    "records",
    "concepts",
    "terms",
    "classes",
    "topics",
}
_DETAILS = ("description", "synonyms", "children", "parent", "retired", "status")
_LISTS = (list, tuple, set, frozenset)


class Placed(dict):
    """A mapping that knows the line of its file that it starts on."""

    line = 0


def read_object(source: Any, layout: str | None, language: str | None) -> Taxonomy:
    """Read any of the objects that `Taxonomy.load` takes."""
    check_layout(layout)
    return assemble(object_entries(source, layout, language))


def read_records(records: Iterable[Mapping[str, Any]]) -> Taxonomy:
    """Build exactly the taxonomy that `to_records` described; records with other keys are read like a file's."""
    records = list(records)
    if not all(map(_is_own_record, records)):
        return Taxonomy.load(records)
    return Taxonomy(
        Label(**{key: tuple(value) if isinstance(value, list) else value for key, value in record.items()})
        for record in records
    )


def _is_own_record(record: Any) -> bool:
    return (
        isinstance(record, Mapping)
        and {"id", "name", "parents"} <= record.keys() <= Label.__dataclass_fields__.keys()
        and all(isinstance(record.get(key, []), list) for key in ("parents", "synonyms"))
        and all(isinstance(text, str) for text in (record["id"], record["name"], record.get("description", "")))
        and all(isinstance(parent, str) for parent in record["parents"])
    )


def _own_entry(record: Mapping[str, Any]) -> Entry:
    return Entry(
        tidy(record["id"]),
        tidy(record["name"]),
        [tidy(parent) for parent in record["parents"] if parent],
        getattr(record, "line", 0),
        record.get("description", ""),
        tuple(map(str, record.get("synonyms", ()))),
        also_top=bool(record.get("also_top")),
    )


def object_entries(source: Any, layout: str | None, language: str | None) -> list[Entry]:
    """Recognise the shape of `source` and read it."""
    if isinstance(source, nx.Graph):
        return _graph_entries(source)
    if hasattr(source, "columns") and hasattr(source, "to_dict"):
        source = source.to_dict("records")
    if isinstance(source, bytes | str) or not isinstance(source, Iterable):
        raise TypeError(
            f"A taxonomy cannot be read from {type(source).__name__} {repr(source)[:60]}. "
            "Give a file path, a nested dict, a list of paths or of records, or a networkx.DiGraph."
        )
    source = _unwrapped(source) if isinstance(source, Mapping) else _listed(source)
    if isinstance(source, Mapping) and not _is_record(source):
        if entries := _mapping_entries(source, layout):
            return entries
        if source and all(isinstance(v, Mapping) and _links(v) for v in source.values()):
            source = [_keyed(key, value) for key, value in source.items()]
    items = [source] if isinstance(source, Mapping) else source
    check_count(len(items))
    if layout in (None, "records") and all(map(_is_own_record, items)):
        return list(map(_own_entry, items))
    if not any(isinstance(item, (Mapping, *_LISTS)) for item in items):
        return _text_entries([text for item in items if (text := tidy(item))], layout)
    if all(isinstance(item, _LISTS) and not any(isinstance(x, (Mapping, *_LISTS)) for x in item) for item in items):
        return _sequence_entries([tuple(filter(None, map(tidy, item))) for item in items], layout)
    if layout != "nested" and _are_flat_records(items):
        return read_columns(_table(items, language), None if layout == "records" else layout)
    return _Nested(language).read(items)


def _listed(items: Iterable[Any]) -> list[Any]:
    return sorted(items, key=str) if isinstance(items, set | frozenset) else list(items)


def _graph_entries(graph: nx.Graph) -> list[Entry]:
    if not isinstance(graph, nx.DiGraph):
        raise TypeError("The graph has no directions. Give a networkx.DiGraph whose edges lead from parent to child.")
    entries = []
    for node, data in graph.nodes(data=True):
        name = tidy(data.get("name") or data.get("label") or node)
        synonyms = data.get("synonyms") or ()
        listed = tuple(map(tidy, [synonyms] if isinstance(synonyms, str) else synonyms))
        entries.append(
            Entry(tidy(node), name, list(map(tidy, graph.pred[node])), 0, tidy(data.get("description")), listed)
        )
    return entries


def _text_entries(texts: list[str], layout: str | None) -> list[Entry]:
    if layout == "flat":
        return [Entry(text, text) for text in texts]
    if any(SEPARATOR in text for text in texts):
        return from_paths(path_rows([(0, text) for text in texts]))
    return from_paths([PathRow(split_path(text), Entry("", "")) for text in texts])


def _sequence_entries(rows: list[tuple[str, ...]], layout: str | None) -> list[Entry]:
    """Read lists of names as paths, or as edges when they are pairs that link up."""
    chained = all(len(row) == 2 for row in rows) and {row[0] for row in rows} & {row[1] for row in rows}
    if layout in ("edges", "child-parent") or (chained and not layout):
        return from_edges((0, row[::-1] if layout == "child-parent" else row) for row in rows)
    return from_paths([PathRow(row, Entry("", "")) for row in rows if row])


def _mapping_entries(source: Mapping[Any, Any], layout: str | None) -> list[Entry]:
    """Read the mappings that are not nested labels: id to path or name, and parent to children."""
    values = list(source.values())
    if all(isinstance(value, str) for value in values):
        if any(SEPARATOR in value for value in values):
            return from_paths([PathRow(split_path(path), Entry(tidy(key), "")) for key, path in source.items()])
        if all(is_code(tidy(key)) for key in source):
            rows = [(0, [tidy(key), tidy(name)]) for key, name in source.items()]
            return read_columns(Columns(["id", "name"], rows, None), layout)
    if not all(isinstance(v, _LISTS) and not any(isinstance(x, (Mapping, *_LISTS)) for x in v) for v in values):
        return []
    links = [[tidy(key), *map(tidy, _listed(children))] for key, children in source.items()]
    children = {child for parent, *below in links for child in below if child != parent}
    chained = [parent for parent, *below in links if below and parent in children]
    if layout == "edges" or (not layout and len(links) > 1 and chained and any(loose(p) == "root" for p, *_ in links)):
        return from_edges((0, link) for link in links)
    if chained and not layout:
        warn(
            f"Read as both a top label and a separate child: {some(chained)}. If each is one label, "
            "nest its children under it or use the layout 'edges'; the layout 'nested' keeps them apart in silence."
        )
    return []


def _role(key: object) -> str:
    return describe(key).role if isinstance(key, str) else ""


def _is_text(value: Any) -> bool:
    """Tell whether `value` is one piece of text, or its translations."""
    if isinstance(value, Mapping):
        return bool(value) and all(is_language(key) and isinstance(text, str) for key, text in value.items())
    return value is not None and value != "" and not isinstance(value, _LISTS)


def _is_record(node: Any) -> bool:
    """Tell `{"name": "Billing"}` from `{"Name": ["Change", "Typo"]}`, in which the key is a label."""
    if not isinstance(node, Mapping):
        return False
    fields = [describe(key) for key, value in node.items() if isinstance(key, str) and _is_text(value)]
    named = [field for field in fields if field.role in ("id", "name") or (field.role == "rank" and _links(node))]
    if named and len(fields) == len(node) and all(isinstance(v, str) and is_sentence(v) for v in node.values()):
        return all(field.plain for field in fields)
    return any(field.plain for field in named) or bool(named and _links(node))


def _links(node: Mapping[Any, Any]) -> bool:
    return any(_role(key) in ("parent", "children") and key[0].islower() for key in node)


def _is_details(node: Any) -> bool:
    """Tell whether `node` describes the label whose key it stands under, as `{"description": ...}` does."""
    if not isinstance(node, Mapping) or not node:
        return False
    known = [key for key in node if _role(key) in _DETAILS and describe(key).plain and key[0].islower()]
    is_text = any(_role(key) == "description" and _is_text(node[key]) for key in known)
    return _is_record(node) or is_text or len(known) == len(node)


def _keyed(key: Any, details: Mapping[Any, Any]) -> Placed:
    """Return `details` as a record; its key is the id if it has a name, else the name."""
    roles = {_role(name) for name, value in details.items() if _is_text(value)}
    record = Placed({"name": key} if "name" not in roles else {} if "id" in roles else {"id": key})
    record.update({name: value for name, value in details.items() if name not in record})
    record.line = getattr(details, "line", 0)
    return record


def _unwrapped(source: Mapping[Any, Any]) -> Any:
    """Take the labels out of `{"version": 2, "categories": [...]}`."""
    large = [key for key, value in source.items() if _holds_records(value) or key in _WRAPPERS]
    if len(large) != 1 or not isinstance(inner := source[large[0]], Mapping | list):
        return source
    key = large[0]
    others = [value for name, value in source.items() if name != key and name not in ("meta", "metadata", "languages")]
    if any(isinstance(value, Mapping | list) for value in others) or _role(key) == "children":
        return source
    if _is_record(source) and any(isinstance(item, Mapping) and key in item for item in inner):
        return source
    if str(key).casefold() in _RECORD_WRAPPERS or "version" in source:
        return _unwrapped(inner) if isinstance(inner, Mapping) and inner is not source else inner
    return source


def _holds_records(value: Any) -> bool:
    return isinstance(value, _LISTS) and any(map(_is_record, value))


def _children(record: Mapping[Any, Any]) -> list[Any]:
    """Return the values that hold a record's children: under a known key, or records shaped like itself."""
    texts = {key for key, value in record.items() if _role(key) in ("id", "name", "rank") and _is_text(value)}
    return [
        value
        for key, value in record.items()
        if isinstance(value, (Mapping, *_LISTS))
        and value
        and (
            _role(key) == "children"
            or key in ("items", "sub")
            or (
                _role(key) not in ("parent", "synonyms", "ignored")
                and key not in ("related", "links", "attributes", "translations")
                and isinstance(value, _LISTS)
                and all(isinstance(item, Mapping) and texts & item.keys() for item in value)
            )
        )
    ]


def _are_flat_records(items: list[Any]) -> bool:
    if not all(isinstance(item, Mapping) for item in items):
        return False
    for item in items:
        for below in _children(item):
            if isinstance(below, Mapping) or any(isinstance(child, Mapping) for child in below):
                return False
    # Keys that come back in every item are fields, even if no word of them is known.
    shared = set(items[0]).intersection(*items[1:]) if len(items) > 1 else set()
    if not (any(map(_is_record, items[:50])) or any(_is_text(items[0][key]) for key in shared)):
        return False
    # `children` may list other records, or plain names; in the second case beside ids, the labels are nested.
    listed = {tidy(child) for item in items for below in _children(item) for child in below}
    own = {tidy(value) for item in items for value in item.values() if not isinstance(value, (Mapping, *_LISTS))}
    return not listed or "node" in items[0] or any(child in own for child in listed)


def _table(records: list[Any], language: str | None) -> Columns:
    rows = [(getattr(record, "line", 0), _cells(record)) for record in records]
    headers = list(dict.fromkeys(key for _, cells in rows for key in cells))
    if len(headers) > 1000:
        raise refusal(f"The records have {len(headers):,} different keys. Give them the same ones, such as 'id'.")
    return Columns(headers, [(line, [cells.get(key, "") for key in headers]) for line, cells in rows], language)


def _cells(record: Mapping[Any, Any]) -> dict[str, str]:
    cells = {}
    for key, value in record.items():
        if isinstance(value, Mapping) and _is_text(value):
            cells |= {f"{key} ({tag})": tidy(text) for tag, text in value.items()}
        elif isinstance(value, (Mapping, *_LISTS)):
            items = [value] if isinstance(value, Mapping) else _listed(value)
            cells[str(key)] = "".join(text + ITEM for item in items if (text := _reference(item)))
        else:
            cells[str(key)] = tidy(value)
    return cells


def _reference(item: Any) -> str:
    """Return the text of a list item, which for `{"id": 7, "name": ...}` is the id."""
    if isinstance(item, Mapping):
        item = next((item[key] for role in ("id", "name") for key in item if _role(key) == role), None)
    return "" if isinstance(item, (Mapping, *_LISTS)) else tidy(item)


class _Nested:
    """Walks nested labels top down."""

    def __init__(self, language: str | None) -> None:
        self.language = language
        self.entries: list[Entry] = []

    def read(self, items: list[Any]) -> list[Entry]:
        for item in items:
            if isinstance(item, str):
                self.entries += from_paths([PathRow(split_path(item), Entry("", ""))])
            else:
                self._walk(item, None, "", 1, 0)
        return self.entries

    def _walk(self, node: Any, parent: Entry | None, path: str, depth: int, line: int) -> None:
        line = getattr(node, "line", line)
        if isinstance(node, Mapping):
            if _is_record(node):
                self._record(node, parent, path, depth, line)
            else:
                self._branches(node, parent, path, depth, line)
        elif isinstance(node, Iterable) and not isinstance(node, str | bytes):
            for item in _listed(node):
                if isinstance(item, _LISTS):
                    raise refusal(
                        f"A list under {path or 'the top'!r} holds another list. Give it a name: a dict.", line
                    )
                self._walk(item, parent, path, depth, line)
        elif name := tidy(node):
            self._add(Entry("", name, line=line), parent, path, depth)

    def _add(self, entry: Entry, parent: Entry | None, path: str, depth: int) -> str:
        if not entry.name:
            raise refusal(f"The label {entry.id or 'under ' + (path or 'the top')!r} has no name.", entry.line)
        check_step(entry.name, depth, entry.line)
        path = path + SEPARATOR + entry.name if path else entry.name
        entry.id = entry.id or path
        entry.parents = [parent.id] if parent else []
        self.entries.append(entry)
        check_count(len(self.entries))
        return path

    def _record(self, record: Mapping[Any, Any], parent: Entry | None, path: str, depth: int, line: int) -> None:
        children = _children(record)
        table = _table([{k: v for k, v in record.items() if not any(v is below for below in children)}], self.language)
        key = next(iter(table.having("id")), None)
        names = table.having("name", "rank") or ([] if key and not key.has_codes else table.name_columns(key))
        (entry,) = table.entries(key, sorted(names, key=lambda column: column.field.role == "rank"))
        entry.line = line
        if not names and any(_role(name) == "name" for name in record):
            entry.name = ""
        path = self._add(entry, parent, path, depth)
        for below in children:
            self._walk(below, entry, path, depth + 1, line)

    def _branches(self, node: Mapping[Any, Any], parent: Entry | None, path: str, depth: int, line: int) -> None:
        """Read a mapping whose keys are labels."""
        for key, below in node.items():
            if _is_details(below):
                self._record(_keyed(key, below), parent, path, depth, getattr(below, "line", line))
                continue
            entry = Entry("", "" if key is None else tidy(key), line=line)
            own_path = self._add(entry, parent, path, depth)
            if isinstance(below, Iterable) and not isinstance(below, str):
                self._walk(below, entry, own_path, depth + 1, line)
            elif text := tidy(below):
                self._text(text, node, entry, own_path, depth)

    def _text(self, text: str, siblings: Mapping[Any, Any], entry: Entry, path: str, depth: int) -> None:
        """Read the `text` in `name: text`, which is a description or an only child."""
        if is_sentence(text) or any(isinstance(other, str) and is_sentence(other) for other in siblings.values()):
            entry.description = text
        elif len(text.split()) < 3 and any(isinstance(other, _LISTS) for other in siblings.values()):
            self._add(Entry("", text, line=entry.line), entry, path, depth + 1)
        else:
            raise refusal(
                f"{text!r} under {entry.name!r} could be read two ways: as a child or as a description. "
                f"Write [{text!r}] or {{'description': {text!r}}}.",
                entry.line,
            )

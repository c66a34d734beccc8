"""Taxonomies as objects: nested dicts, records, lists of paths and graphs, from Python, JSON or YAML."""

from collections.abc import Iterable, Mapping
from typing import Any

import networkx as nx

from ..graph import SEPARATOR, Label, LabelGraph
from ..messages import some, warn
from ..words import is_code, loose, mostly, tidy
from .columns import Columns
from .edges import from_edges
from .entries import Entry, assemble, check_count
from .layouts import check_layout
from .nested import read_nested
from .paths import PathRow, from_paths, path_rows, split_path
from .records import (
    CONTAINERS,
    LISTS,
    are_flat_records,
    as_columns,
    has_links,
    is_record,
    keyed,
    listed,
    names_columns,
    transposed,
    ungrouped,
    unwrapped,
)
from .tables import read_columns

_LIST_FIELDS = ("parents", "synonyms", "examples", "exclusions")


def read_object(source: Any, layout: str | None, language: str | None) -> LabelGraph:
    """Read any of the objects that `Taxonomy.load` takes."""
    check_layout(layout)
    return assemble(object_entries(source, layout, language))


def read_records(records: Iterable[Mapping[str, Any]]) -> LabelGraph:
    """Build exactly the taxonomy that `to_records` described; records with other keys are read like a file's."""
    records = list(records)
    if not all(map(_is_own_record, records)):
        return read_object(records, None, None)
    return LabelGraph(
        Label(**{**record, **{key: tuple(record.get(key, ())) for key in _LIST_FIELDS}}) for record in records
    )


def _is_own_record(record: Any) -> bool:
    return (
        isinstance(record, Mapping)
        and {"id", "name", "parents"} <= record.keys() <= Label.__dataclass_fields__.keys()
        and all(isinstance(record.get(key, []), list) for key in _LIST_FIELDS)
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
        examples=tuple(map(str, record.get("examples", ()))),
        exclusions=tuple(map(str, record.get("exclusions", ()))),
    )


def object_entries(source: Any, layout: str | None, language: str | None) -> list[Entry]:
    """Recognise the shape of `source` and read it."""
    if isinstance(source, nx.Graph):
        return _graph_entries(source)
    if hasattr(source, "columns") and hasattr(source, "notna"):
        source = source.astype(object).where(source.notna(), None).to_dict("records")
    if isinstance(source, bytes | str) or not isinstance(source, Iterable):
        raise TypeError(
            f"A taxonomy cannot be read from {type(source).__name__} {repr(source)[:60]}. "
            "Give a file path, a nested dict, a list of paths or of records, or a networkx.DiGraph."
        )
    source = unwrapped(source) if isinstance(source, Mapping) else listed(source)
    if isinstance(source, Mapping):
        source = transposed(source)
    elif len(source) > 1 and all(isinstance(row, list | tuple) for row in source) and names_columns(source[0]):
        source = [dict(zip(source[0], row, strict=False)) for row in source[1:]]
    if isinstance(source, Mapping) and not is_record(source):
        if entries := _mapping_entries(source, layout):
            return entries
        if _is_keyed_table(source):
            source = [keyed(key, value) for key, value in source.items()]
    items = ungrouped([source] if isinstance(source, Mapping) else source)
    check_count(len(items))
    if layout in (None, "records") and all(map(_is_own_record, items)):
        return list(map(_own_entry, items))
    if not any(isinstance(item, CONTAINERS) for item in items):
        return _text_entries([text for item in items if (text := tidy(item))], layout)
    if all(isinstance(item, LISTS) and not any(isinstance(x, CONTAINERS) for x in item) for item in items):
        return _sequence_entries([tuple(filter(None, map(tidy, item))) for item in items], layout)
    if layout != "nested" and are_flat_records(items):
        return read_columns(as_columns(items, language), None if layout == "records" else layout)
    return read_nested(items, language)


def _is_keyed_table(source: Mapping[Any, Any]) -> bool:
    """Tell whether `source` maps ids to records that name their parents or children."""
    values = list(source.values())
    if not all(isinstance(value, Mapping) and (is_record(value) or has_links(value)) for value in values):
        return False
    return any(map(has_links, values)) and are_flat_records([keyed(key, value) for key, value in source.items()])


def _graph_entries(graph: nx.Graph) -> list[Entry]:
    if not isinstance(graph, nx.DiGraph):
        raise TypeError("The graph has no directions. Give a networkx.DiGraph whose edges lead from parent to child.")
    entries = []
    for node, data in graph.nodes(data=True):
        name = tidy(data.get("name") or data.get("label") or node)
        synonyms = data.get("synonyms") or ()
        others = tuple(map(tidy, [synonyms] if isinstance(synonyms, str) else synonyms))
        entries.append(
            Entry(tidy(node), name, list(map(tidy, graph.pred[node])), 0, tidy(data.get("description")), others)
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
    """Read the mappings that are not nested labels: path to description, id to path or name, and edges."""
    values = list(source.values())
    parents = [value for value in values if value is not None and not (isinstance(value, str) and not value)]
    if 0 < len(parents) < len(values) and all(isinstance(parent, str) and parent in source for parent in parents):
        return [Entry(tidy(name), tidy(name), [tidy(parent)] if parent else []) for name, parent in source.items()]
    if all(isinstance(value, str) for value in values):
        if any(SEPARATOR in str(key) for key in source):
            rows = [PathRow(split_path(str(key)), Entry("", "", description=text)) for key, text in source.items()]
            return from_paths(rows)
        if mostly((SEPARATOR in value for value in values), 0.3) and not any(" " in str(key) for key in source):
            return from_paths([PathRow(split_path(path), Entry(tidy(key), "")) for key, path in source.items()])
        if all(is_code(tidy(key)) for key in source):
            cells = [(0, [tidy(key), tidy(name)]) for key, name in source.items()]
            return read_columns(Columns(["id", "name"], cells, None), layout)
    if not all(isinstance(v, LISTS) and not any(isinstance(x, CONTAINERS) for x in v) for v in values):
        return []
    links = [[tidy(key), *map(tidy, listed(children))] for key, children in source.items()]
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

"""Taxonomies as objects: nested dicts, records, lists of paths and graphs, from Python, JSON or YAML."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import networkx as nx

from ...graph import SEPARATOR
from ...messages import refusal, some, warn
from ...words import is_code, loose, mostly, tidy
from ..entries import TEXT_LISTS, check_count
from ..layouts.rows import is_own_record
from ..paths import path_table
from ..table import LabelTable, Options
from ..vocabulary import read_header
from .records import (
    CONTAINERS,
    LISTS,
    are_flat_records,
    as_table,
    child_keys,
    has_links,
    is_record,
    keyed,
    kind,
    listed,
    nested_table,
)

_METADATA = ("meta", "metadata", "languages")
_WRAPPERS = {"taxonomy", "categories", "labels", "hierarchy", "tree"}
_RECORD_WRAPPERS = _WRAPPERS | {"data", "items", "nodes", "results", "records", "concepts", "terms", "classes"}


def detect_object(source: Any, options: Options) -> LabelTable:
    """Recognise the shape of any of the objects that `Taxonomy.load` takes."""
    layout = options.layout
    if isinstance(source, nx.Graph):
        return _detect_graph(source)
    if hasattr(source, "columns") and hasattr(source, "notna"):
        source = source.astype(object).where(source.notna(), None).to_dict("records")
    if isinstance(source, bytes | str) or not isinstance(source, Iterable):
        raise TypeError(
            f"A taxonomy cannot be read from {type(source).__name__} {repr(source)[:60]}. "
            "Give a file path, a nested dict, a list of paths or of records, or a networkx.DiGraph."
        )
    if isinstance(source, Mapping):
        source = _linked_nodes(source, layout) or _unwrapped(source)
        source = _transposed(source) if isinstance(source, Mapping) else source
    else:
        source = listed(source)
    if isinstance(source, Mapping):
        if not is_record(source) and (found := _detect_mapping(source, options)):
            return found
        source = [source]
    elif len(source) > 1 and all(isinstance(row, list | tuple) for row in source) and _names_columns(source[0]):
        source = [dict(zip(source[0], row, strict=False)) for row in source[1:]]
    items = _ungrouped(source)
    check_count(len(items))
    if options.columns and items and all(isinstance(item, Mapping) for item in items):
        return as_table(items)
    if layout in (None, "records") and all(map(is_own_record, items)):
        return LabelTable(layout="records", content=items)
    if not any(isinstance(item, CONTAINERS) for item in items):
        return _detect_texts([text for item in items if (text := tidy(item))], layout)
    if all(map(_is_plain_list, items)):
        return _detect_sequences([tuple(filter(None, map(tidy, item))) for item in items], layout)
    if layout != "nested" and are_flat_records(items):
        return as_table(items)
    return nested_table(items)


def _is_plain_list(value: Any) -> bool:
    return isinstance(value, LISTS) and not any(isinstance(item, CONTAINERS) for item in value)


def _found(layout: str, **roles: Sequence[Any]) -> LabelTable:
    """Return the table of rows that have no lines, given the cells of each role."""
    size = len(next(iter(roles.values())))
    return LabelTable([(0, ())] * size).read_as(layout, **roles)


def _detect_graph(graph: nx.Graph) -> LabelTable:
    if not isinstance(graph, nx.DiGraph):
        raise TypeError("The graph has no directions. Give a networkx.DiGraph whose edges lead from parent to child.")
    names = [tidy(data.get("name") or data.get("label") or node) for node, data in graph.nodes(data=True)]
    parents = [tuple(map(tidy, graph.pred[node])) for node in graph]
    descriptions = [tidy(text) for _, text in graph.nodes("description")]
    table = _found("parents", id=list(map(tidy, graph)), name=names, parent=parents, description=descriptions)
    for role in TEXT_LISTS:
        lists = ([texts] if isinstance(texts, str) else texts or () for _, texts in graph.nodes(role))
        table.add(role, [tuple(map(tidy, texts)) for texts in lists])
    return table


def _linked_nodes(source: Mapping[Any, Any], layout: str | None) -> list[dict[str, Any]]:
    """Return records with parents for `{"nodes": [...], "links": [...]}`, as networkx and D3 save a graph."""
    nodes: Any = source.get("nodes")
    links: Any = source.get("links", source.get("edges"))
    if not all(isinstance(items, list) and all(isinstance(x, Mapping) for x in items) for items in (nodes, links)):
        return []
    # Where nodes have no ids, links give their positions.
    records = [{"id": i, **node, "parents": []} for i, node in enumerate(nodes)]
    by_key = {tidy(record.get("name")): record for record in records}
    by_key |= {tidy(record["id"]): record for record in records}
    for link in links:
        start = by_key.get(tidy(link.get("source", link.get("from"))))
        end = by_key.get(tidy(link.get("target", link.get("to"))))
        parent, child = (end, start) if layout == "child-parent" else (start, end)
        if parent is None or child is None:
            message = f"The link {dict(link)} needs a 'source' and a 'target' that are among the nodes."
            raise refusal(message, getattr(link, "line", 0))
        child["parents"].append(parent["id"])
    if sum(not record["parents"] for record in records) > len(records) / 2 > 1 and links and not layout:
        warn("Read each link as leading from a parent to a child. If they lead upward, use --layout child-parent.")
    return records


def _detect_texts(texts: list[str], layout: str | None) -> LabelTable:
    if layout == "flat":
        return _found("flat", name=texts)
    if any(SEPARATOR in text for text in texts):
        return path_table(LabelTable([(0, ())] * len(texts)), texts)
    return _found("paths", path=texts)


def _detect_sequences(rows: list[tuple[str, ...]], layout: str | None) -> LabelTable:
    """Take lists of names for paths, or for edges when they are pairs that link up."""
    rows = [row for row in rows if row]
    chained = all(len(row) == 2 for row in rows) and {row[0] for row in rows} & {row[1] for row in rows}
    if layout in ("edges", "child-parent") or (chained and not layout):
        rows = [row[::-1] for row in rows] if layout == "child-parent" else rows
        return _found("edges", parent=[row[0] for row in rows], child=[row[1:] for row in rows])
    return _found("paths", path=rows)


def _detect_mapping(source: Mapping[Any, Any], options: Options) -> LabelTable | None:
    """Recognise the mappings that are not nested labels: to parents, descriptions, paths, names, children or rows."""
    keys, values, layout = list(map(tidy, source)), list(source.values()), options.layout
    parents = [value for value in values if value is not None and not (isinstance(value, str) and not value)]
    if 0 < len(parents) < len(values) and all(isinstance(parent, str) and parent in source for parent in parents):
        return _found("parents", name=keys, parent=list(map(tidy, values)))
    if values and all(isinstance(value, str) for value in values):
        if any(SEPARATOR in key for key in keys):
            return _found("paths", path=keys, description=values)
        if mostly((SEPARATOR in value for value in values), 0.3) and not any(" " in key for key in keys):
            return _found("paths", id=keys, path=values)
        if all(map(is_code, keys)):
            return as_table([{"id": key, "name": name} for key, name in source.items()])
    if values and all(map(_is_plain_list, values)):
        below = [tuple(filter(None, map(tidy, listed(children)))) for children in values]
        children = {child for key, names in zip(keys, below, strict=True) for child in names if child != key}
        chained = [key for key, names in zip(keys, below, strict=True) if names and key in children]
        if layout == "edges" or (not layout and chained and "root" in map(loose, keys)):
            return _found("edges", parent=keys, child=below)
        if chained and not layout:
            warn(
                f"Read as both a top label and a separate child: {some(chained)}. If each is one label, "
                "nest its children under it or use the layout 'edges'; the layout 'nested' keeps them apart in silence."
            )
    if all(isinstance(value, Mapping) and (is_record(value) or has_links(value)) for value in values):
        records = [keyed(key, value) for key, value in source.items()]
        if any(map(has_links, values)) and are_flat_records(records):
            return detect_object(records, options)
    return None


def _unwrapped(source: Mapping[Any, Any], depth: int = 0) -> Any:
    """Take the labels out of `{"version": 2, "categories": [...]}`, or return `source` if it is no wrapper."""
    large = [key for key, value in source.items() if isinstance(value, Mapping | list) and key not in _METADATA]
    if len(large) != 1 or kind(large[0]) == "children" or depth > 3:
        return source
    key, inner = large[0], source[large[0]]
    if isinstance(inner, Mapping):
        deeper = _unwrapped(inner, depth + 1)
        is_envelope = key in ("data", "response", "result") and deeper is not inner
        return deeper if key in _WRAPPERS or is_envelope else source
    if not any(map(is_record, inner)):
        return inner if key in _WRAPPERS else source
    if is_record(source) and any(isinstance(item, Mapping) and key in item for item in inner):
        return source
    return inner if str(key).casefold() in _RECORD_WRAPPERS or "version" in source else source


def _ungrouped(items: Sequence[Any]) -> Sequence[Any]:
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


def _names_columns(keys: Iterable[Any]) -> bool:
    """Tell whether `keys` head a table of labels and their parents."""
    kinds = {read_header(key).kind for key in keys if isinstance(key, str) and read_header(key).plain}
    return "parent" in kinds and bool(kinds & {"id", "name", "child"})


def _transposed(source: Mapping[Any, Any]) -> Any:
    """Turn columns, as lists or by row number as pandas saves them, into records. Return any other `source` as is."""
    columns = [dict(enumerate(cells)) if isinstance(cells, list) else cells for cells in source.values()]
    if not _names_columns(source) or not all(isinstance(c, Mapping) and c.keys() == columns[0].keys() for c in columns):
        return source
    if not all(str(row).isdecimal() for row in columns[0]):
        return source
    return [{key: cells[row] for key, cells in zip(source, columns, strict=True)} for row in columns[0]]

"""Taxonomies as objects: nested dicts, records, lists of paths and graphs, from Python, JSON or YAML."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import networkx as nx

from ...graph import SEPARATOR
from ...messages import refusal, some, warn
from ...words import is_code, loose, mostly, tidy
from ..columns import Columns, Detection
from ..entries import TEXT_LISTS, check_count
from ..grid import Grid
from ..layouts.records import is_own_record
from .nested import nested_table
from .prefixes import path_table
from .records import (
    CONTAINERS,
    LISTS,
    are_flat_records,
    as_table,
    has_links,
    is_record,
    keyed,
    listed,
    names_columns,
    transposed,
    ungrouped,
    unwrapped,
)
from .tables import detect_table


def detect_object(source: Any, layout: str | None, language: str | None) -> Detection:
    """Recognise the shape of any of the objects that `Taxonomy.load` takes."""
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
        source = _linked_nodes(source, layout) or unwrapped(source)
        source = transposed(source) if isinstance(source, Mapping) else source
    else:
        source = listed(source)
    if isinstance(source, Mapping):
        if not is_record(source) and (found := _detect_mapping(source, layout, language)):
            return found
        source = [source]
    elif len(source) > 1 and all(isinstance(row, list | tuple) for row in source) and names_columns(source[0]):
        source = [dict(zip(source[0], row, strict=False)) for row in source[1:]]
    items = ungrouped(source)
    check_count(len(items))
    if layout in (None, "records") and all(map(is_own_record, items)):
        return Detection("records", Columns(Grid(), []), items)
    if not any(isinstance(item, CONTAINERS) for item in items):
        return _detect_texts([text for item in items if (text := tidy(item))], layout)
    if all(map(_is_plain_list, items)):
        return _detect_sequences([tuple(filter(None, map(tidy, item))) for item in items], layout)
    if layout != "nested" and are_flat_records(items):
        return detect_table(as_table(items, language), None if layout == "records" else layout)
    return Detection("nested", nested_table(items, language))


def _is_plain_list(value: Any) -> bool:
    return isinstance(value, LISTS) and not any(isinstance(item, CONTAINERS) for item in value)


def _found(layout: str, **roles: Sequence[Any]) -> Detection:
    """Return the detection of rows that have no lines, given the cells of each role."""
    size = len(next(iter(roles.values())))
    return Detection(layout, Columns.derived(Grid([(0, ())] * size), roles), exact_names=True)


def _detect_graph(graph: nx.Graph) -> Detection:
    if not isinstance(graph, nx.DiGraph):
        raise TypeError("The graph has no directions. Give a networkx.DiGraph whose edges lead from parent to child.")
    nodes = graph.nodes(data=True)
    lists = {
        role: [tuple(map(tidy, [texts] if isinstance(texts, str) else texts or ())) for _, texts in graph.nodes(role)]
        for role in TEXT_LISTS
    }
    return _found(
        "parents",
        id=[tidy(node) for node in graph],
        name=[tidy(data.get("name") or data.get("label") or node) for node, data in nodes],
        parent=[tuple(map(tidy, graph.pred[node])) for node in graph],
        description=[tidy(data.get("description")) for _, data in nodes],
        **lists,
    )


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
        ends = [
            by_key.get(tidy(link.get(end, link.get(other)))) for end, other in (("source", "from"), ("target", "to"))
        ]
        parent, child = ends[::-1] if layout == "child-parent" else ends
        if parent is None or child is None:
            message = f"The link {dict(link)} needs a 'source' and a 'target' that are among the nodes."
            raise refusal(message, getattr(link, "line", 0))
        child["parents"].append(parent["id"])
    if sum(not record["parents"] for record in records) > len(records) / 2 > 1 and links and not layout:
        warn("Read each link as leading from a parent to a child. If they lead upward, use --layout child-parent.")
    return records


def _detect_texts(texts: list[str], layout: str | None) -> Detection:
    if layout == "flat":
        return _found("flat", name=texts)
    if any(SEPARATOR in text for text in texts):
        return Detection("paths", path_table(Grid([(0, ())] * len(texts)), texts), exact_names=True)
    return _found("paths", path=texts)


def _detect_sequences(rows: list[tuple[str, ...]], layout: str | None) -> Detection:
    """Take lists of names for paths, or for edges when they are pairs that link up."""
    rows = [row for row in rows if row]
    chained = all(len(row) == 2 for row in rows) and {row[0] for row in rows} & {row[1] for row in rows}
    if layout in ("edges", "child-parent") or (chained and not layout):
        rows = [row[::-1] for row in rows] if layout == "child-parent" else rows
        return _found("edges", parent=[row[0] for row in rows], child=[row[1:] for row in rows])
    return _found("paths", path=rows)


def _detect_mapping(source: Mapping[Any, Any], layout: str | None, language: str | None) -> Detection | None:
    """Recognise the mappings that are not nested labels: to parents, descriptions, paths, names, children or rows."""
    keys, values = list(map(tidy, source)), list(source.values())
    parents = [value for value in values if value is not None and not (isinstance(value, str) and not value)]
    if 0 < len(parents) < len(values) and all(isinstance(parent, str) and parent in source for parent in parents):
        return _found("parents", name=keys, parent=list(map(tidy, values)))
    if values and all(isinstance(value, str) for value in values):
        if any(SEPARATOR in key for key in keys):
            return _found("paths", path=keys, description=values)
        if mostly((SEPARATOR in value for value in values), 0.3) and not any(" " in key for key in keys):
            return _found("paths", id=keys, path=values)
        if all(map(is_code, keys)):
            return detect_table(as_table([{"id": key, "name": name} for key, name in source.items()], None), layout)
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
            return detect_object(records, layout, language)
    return None

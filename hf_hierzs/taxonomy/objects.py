"""Taxonomies given as Python objects."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import networkx as nx

from .graph import SEPARATOR, Label, Taxonomy


def read_records(records: Iterable[Mapping[str, Any]]) -> Taxonomy:
    return Taxonomy(
        Label(
            str(r["id"]),
            r.get("name", str(r["id"])),
            tuple(map(str, r.get("parents", ()))),
            r.get("description", ""),
            tuple(r.get("synonyms", ())),
            r.get("also_top", False),
        )
        for r in records
    )


def _paths(node: Any, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(node, Mapping):
        for name, below in node.items():
            yield (*above, str(name))
            yield from _paths(below, (*above, str(name)))
    elif isinstance(node, str):
        for step in node.split(">"):
            above = (*above, step.strip())
            yield above
    elif node is not None:
        for item in node:
            yield from _paths(item, above)


def read_object(source: Any, layout: str | None, language: str | None) -> Taxonomy:
    if isinstance(source, nx.DiGraph):
        return Taxonomy(Label(str(n), str(n), tuple(map(str, source.pred[n]))) for n in source)
    if isinstance(source, list) and source and isinstance(source[0], Mapping) and "id" in source[0]:
        return read_records(source)
    return Taxonomy(
        Label(SEPARATOR.join(path), path[-1], (SEPARATOR.join(path[:-1]),) if path[1:] else ())
        for path in dict.fromkeys(_paths(source, ()))
    )

"""One read from start to end: detect, read, assemble, and point out what looks wrong."""

import os
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ..graph import SEPARATOR, CycleError, Label, LabelGraph
from ..messages import about, refusal, some, warn
from ..review import codes_for_names, joined_names, repeated_names, texts_for_names
from ..words import is_catch_all
from .account import Account, account_for
from .columns import Detection
from .detection import Options, detect
from .entries import Entry, assemble
from .layouts import edges, levels, obo, parents, records, rows, skos

Graph = TypeVar("Graph", bound=LabelGraph)

_READERS: dict[str, Callable[[Detection], list[Entry]]] = {
    "nested": rows.read_outline,
    "records": records.read_records,
    "paths": rows.read_paths,
    "outline": rows.read_outline,
    "flat": rows.read_flat,
    "parents": parents.read_parents,
    "levels": levels.read_levels,
    "columns": rows.read_columns,
    "codes": rows.read_codes,
    "edges": edges.read_edges,
    "child-parent": edges.read_edges,
    "skos": skos.read_skos,
    "obo": obo.read_obo,
}
LAYOUTS = tuple(_READERS)


def read(source: Any, build: Callable[[Iterable[Label]], Graph], **options: str | None) -> tuple[Graph, Account]:
    """Read a file or a Python object, and `build` the graph of its labels. `options` are the fields of `Options`."""
    chosen = Options(**options)
    if chosen.layout not in (None, *LAYOUTS):
        raise ValueError(f"There is no layout {chosen.layout!r}. Choose from: {', '.join(LAYOUTS)}.")
    is_file = isinstance(source, os.PathLike)
    with about(source if is_file else ""):
        detection = detect(source, chosen)
        entries = _READERS[detection.layout](detection)
        labels, root = assemble(entries)
        try:
            graph = build(labels)
        except CycleError as error:
            line = max((entry.line for entry in entries if entry.id in error.labels), default=0)
            raise refusal(str(error), line) from None
        except ValueError as error:
            raise refusal(str(error)) from None
        if is_file:
            _warn_of_doubts(graph, detection.layout, stated=bool(chosen.layout))
        return graph, account_for(detection, entries, root)


def _warn_of_doubts(graph: LabelGraph, layout: str, stated: bool) -> None:
    """Point out results that suggest the file means something else."""
    if (codes := codes_for_names(graph)) and len(codes.labels) > len(graph) / 2:
        warn(codes.message)
    by_path = sum(SEPARATOR in label_id for label_id in graph) >= len(graph) - len(graph.top)
    if by_path and (repeats := repeated_names(graph)):
        warn(repeats.message)
    if shared := [x.id for x in graph.labels if len(x.parents) > 1 and x.id == x.name and is_catch_all(x.name)]:
        warn(f"Read as one label with several parents: {some(shared)}. To keep them apart, give each an id.")
    # Parents, codes or nesting show a file to be a taxonomy. Any list or table has one of these layouts.
    is_guessed = not stated and layout in ("flat", "levels", "edges", "columns")
    if is_guessed and (finding := texts_for_names(graph) or joined_names(graph)):
        warn(finding.message)

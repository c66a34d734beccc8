"""One read from start to end: detect, read, assemble, check, and say how a refused table could be read."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from ..graph import CycleError, Label, LabelGraph
from ..messages import about, quietly, refusal
from .account import Account, account_for
from .checks import check_agreement, warn_of_columns, warn_of_labels
from .detection.sources import detect
from .detection.stated import as_flag, parse_columns
from .detection.tables import choose_layout, leave_out_total
from .entries import Entry, assemble
from .layouts import links, obo, rows, skos
from .table import Column, LabelTable, Options

Graph = TypeVar("Graph", bound=LabelGraph)
Build = Callable[[Iterable[Label]], Graph]

_READERS: dict[str, Callable[[LabelTable], list[Entry]]] = {
    "nested": rows.read_outline,
    "records": rows.read_records,
    "paths": rows.read_paths,
    "outline": rows.read_outline,
    "flat": rows.read_flat,
    "parents": links.read_parents,
    "levels": rows.read_levels,
    "columns": rows.read_columns,
    "codes": rows.read_codes,
    "edges": links.read_edges,
    "child-parent": links.read_edges,
    "skos": skos.read_skos,
    "obo": obo.read_obo,
}
LAYOUTS = tuple(_READERS)
# Any list or table fits one of these.
GUESSED_LAYOUTS = ("flat", "levels", "edges", "columns")


def read(source: Any, build: Build[Graph], columns: Any = None, **keywords: str | None) -> tuple[Graph, Account]:
    """Read a file or a Python object, and `build` the graph of its labels. `keywords` are the fields of `Options`."""
    options = Options(parse_columns(columns), **keywords)
    if options.layout not in (None, *LAYOUTS):
        raise ValueError(f"There is no layout {options.layout!r}. Choose from: {', '.join(LAYOUTS)}.")
    is_file = isinstance(source, os.PathLike)
    with about(source if is_file else ""):
        table = detect(source, options)
        table.language = options.language
        is_table = not table.layout
        if is_table:
            leave_out_total(table)
        elif options.columns:
            raise refusal("--columns is for a table, and this is none. If it is one, name its --delimiter.")
        try:
            graph, account = _read(table, build, options, is_table)
        except ValueError as error:
            if not is_table or not table.rows or "--layout" in str(error):
                raise
            raise ValueError(f"{error} {_advice(table, options)}") from None
        if is_file:
            warn_of_labels(graph, not options.layout and account.layout in GUESSED_LAYOUTS)
        return graph, account


def _read(table: LabelTable, build: Build[Graph], options: Options, is_table: bool) -> tuple[Graph, Account]:
    if is_table:
        table.layout = choose_layout(table, options)
    entries = _READERS[table.layout](table)
    # In a flat list, only a column of numbers shows that "Total" is no label.
    has_numbers = any(all(map(str.isdecimal, column.values)) for column in table.free)
    has_totals = is_table and not options.layout and (table.layout != "flat" or has_numbers)
    labels, left_out = assemble(entries, is_stated=bool(options.columns), has_totals=has_totals)
    try:
        graph = build(labels)
    except ValueError as error:
        cycle = error.labels if isinstance(error, CycleError) else ()
        raise refusal(str(error), max((entry.line for entry in entries if entry.id in cycle), default=0)) from None
    if not options.layout and table.content is None and table.layout != "nested":
        check_agreement(table, entries, graph)
    if is_table and not options.layout:
        warn_of_columns(table)
    return graph, account_for(table, entries, left_out)


def _advice(table: LabelTable, options: Options) -> str:
    """Return the flags that read a refused table, each with what it gives. Every one was tried."""
    readings: dict[LabelGraph, str] = {}
    titles = [column.title for column in table.all]
    for roles, layout in list(_statements(table)):
        stated = replace(options, columns={role: str(column.number) for role, column in roles.items()}, layout=layout)
        with suppress(ValueError), quietly():
            graph, _ = _read(table.split(titles), LabelGraph, stated, is_table=True)
            readings.setdefault(graph, as_flag(titles, roles) + (f" --layout {layout}" if layout else ""))
    trees = [graph for graph in readings if graph.depth > 1] or list(readings)
    ways = [f"{readings[graph]} reads {len(graph):,} labels, {len(graph.top):,} on top" for graph in trees[:2]]
    flags = ", and ".join(ways) or "--columns id=...,name=...,parent=... says what each column is"
    return f"The flag {flags} (it is --taxonomy-columns beside --taxonomy, and columns= in Python)."


def _statements(table: LabelTable) -> Iterator[tuple[dict[str, Column], str | None]]:
    """Yield the roles and layouts worth trying: with and without what was taken to show the tree, for each key."""
    columns = [column for column in table.all if column.number and column.values]
    tree = {c.role: c for c in columns if c.role in ("parent", "children", "depth", "path")}
    tree |= {f"level{c.level}{'_id' * (c.role == 'level id')}": c for c in columns if c.role.startswith("level")}
    others = [column for column in columns if column not in tree.values()]
    keys = sorted((c for c in others if c.role == "id" or c.has_codes), key=lambda c: (c.role != "id", c.kind != "id"))
    names = sorted((c for c in others if c not in keys), key=lambda c: (c.role not in ("name", "leaf"), not c.is_key))
    is_named = bool(names) and (names[0].role in ("name", "leaf") or tree.keys() <= {"parent", "children", "depth"})
    name = {"name": names[0]} if is_named else {}
    headed = [key for key in keys if key.kind == "id"]
    for label in [{"id": key, **name} for key in (headed or keys)[:3]] or [name]:
        tried = ((label | tree, None), (label, None), (label | tree, "codes"), (label | tree, "outline"))
        yield from ((roles, layout) for roles, layout in tried if roles)

"""Columns that name a row's parents or children."""

import re

from ...messages import refusal
from ...words import whole_number
from ..columns import Column, Columns
from ..entries import means_no_parent
from .roles import assign_label, depth_column, name_columns


def overlap(references: Column, key: Column) -> float:
    """Return the share of `references` that are values of `key`, or 0 if the one column just copies the other."""
    pairs = [(cell, own) for cell, own in zip(references.cells, key.cells, strict=True) if cell]
    cells = [whole_number(cell) for cell, _ in pairs if cell in key.values or not means_no_parent(cell)]
    if not cells or sum(cell == own for cell, own in pairs) > len(pairs) / 2:
        return 0
    return sum(cell in key.values or re.split("[|;,]", cell)[0] in key.values for cell in cells) / len(cells)


def find_link_column(table: Columns) -> None:
    """Recognise parents or children under an unknown header: they refer to other rows, and some row has no parent."""
    keys = [column for column in table.of_kind("id", "name", "") if column.is_key][:8]
    for column in table.of_kind("", "rank", "id"):
        for key in keys:
            if key is column or overlap(column, key) < 0.9:
                continue
            items = [item for cell in column.typed if isinstance(cell, tuple) for item in cell]
            # Lists that name each label once are children, unless no list is long enough to tell.
            if len(set(items)) == len(items) > sum(map(bool, column.cells)):
                column.kind, key.kind = "children", key.kind or "id"
                return
            numbers = all(value.isdecimal() for value in column.values)
            has_top = not all(column.cells) or any(map(means_no_parent, column.values))
            if has_top or not (numbers or column.values <= key.values):
                column.kind, key.kind = "parent", key.kind or ("id" if len(table.free) > 2 else "name")
                return


def assign_links(table: Columns) -> str:
    """Give roles to a table with a column of parents or children, and return "parents" or "edges"."""
    links = table.of_kind("parent") or table.of_kind("children")
    key, link = _choose_key(table, links)
    names = name_columns(table, key)
    if key is None and not names:
        raise refusal(f"Beside {link.title!r} there is no column of labels. Head that column 'name' or 'id'.")
    has_children = bool(table.of_kind("child"))
    table.assign(link.kind, [link])
    assign_label(table, key, names)
    if link.kind == "children":
        return "parents"
    table.assign("depth", [depth_column(table)])
    if key and names:
        if names[0].kind == "child":
            table.assign("parent name", table.of_kind("parent")[:1])
        return "parents"
    # In a list of edges the top labels have no row of their own.
    is_edge_list = not (link.has_lists or link.has_lines) and (all(link.cells) or has_children)
    marks_top = any(map(means_no_parent, link.values)) or any(map(str.__eq__, link.cells, (key or names[0]).cells))
    return "edges" if is_edge_list and not marks_top else "parents"


def _choose_key(table: Columns, links: list[Column]) -> tuple[Column | None, Column]:
    """Return the column of ids, if any, and the link column that refers to it."""
    if not table.of_kind("id", "name") and len(children := table.of_kind("child")) > 1:
        next((column for column in children if "child" in column.header.stem), children[0]).kind = "id"
    keys = table.of_kind("id") or [c for c in table.of_kind("") if c.is_key and any(overlap(k, c) > 0.5 for k in links)]
    if not keys:
        return None, max(links, key=lambda column: max((overlap(column, n) for n in table.of_kind("name")), default=0))
    # In a list of edges two levels deep no parent has a row, so only its looks tell "Parent ID" from "Parent name".
    pairs = ((key, link) for key in keys for link in links)
    return max(pairs, key=lambda pair: (overlap(pair[1], pair[0]), pair[0].has_codes and pair[1].has_codes))

"""Checks of a finished reading: that a table's trees agree with one another, and that it is likely the one meant."""

import re

from ..graph import SEPARATOR, LabelGraph
from ..messages import refusal, some, warn
from ..review import codes_for_names, joined_names, repeated_names, texts_for_names
from ..words import is_catch_all, is_code, mostly
from .codes import fits_depths, is_section, may_be_row_numbers, nesting
from .detection.roles import overlap
from .entries import Entry
from .table import IGNORED, Column, LabelTable

_INDEX = "If this is a coding index, give it as --index, beside a taxonomy."
_FIRST_PERSON = re.compile(r"\bI\b|\b(?i:my|me)\b|\?$")


def check_agreement(table: LabelTable, entries: list[Entry], graph: LabelGraph) -> None:
    """Refuse a tree that rests on the order of rows or on a guess, if codes or depths imply another.

    Parents, paths and levels that are written out win, with a warning.
    """
    layout = table.layout
    rows = {entry.row: graph.index[entry.id] for entry in entries if entry.row is not None and entry.id in graph}
    depths = [int(cell) for column in table.with_role("depth") for cell in column.cells]
    placing = [c for c in table.all if c.role in ("parent", "children") or (c.role == "level" and c.level == 1)]
    by_order = layout == "outline" or (layout == "levels" and not all(cell for c in placing for cell in c.cells))
    is_guessed = any(column.header.kind in ("", "rank", "id") and not column.header.number for column in placing)

    def object_to(misplaced: dict[int, str], among: int, witness: Column) -> None:
        if not misplaced:
            return
        row = min(misplaced)
        label, count = graph.ids[rows[row]], f"{len(misplaced):,} such in {str(witness)!r}"
        message = f"{label!r} is read as {graph.path(label)!r}, but {misplaced[row]} ({count})."
        if by_order or (is_guessed and (layout == "parents" or len(misplaced) > among / 2)):
            raise refusal(message, table.lines[row])
        if len(misplaced) <= among / 2:  # else the ids or depths mean something else
            warn(f"{message} The layout {layout!r} wins.", table.lines[row])

    # Only the order of rows puts codes under a letter such as ISIC's sections, so letters with none show it was lost.
    letters = [graph.ids[i] for i in graph.top if graph.is_leaf[i] and is_section(graph.ids[i])]
    if layout == "codes" and len(letters) > 1 and any(graph.ids[i][0].isdecimal() for i in graph.top):
        raise refusal(f"No code is under {letters[0]!r}. If it is a section, its row must stand above its codes.")
    is_headless = layout == "parents" and not any(column.header.kind for column in table.all)
    kinds = ("id", "") if is_headless else ("id",)
    for key in (c for c in table.all if c.role == "id" or (c.kind in kinds and not c.role)):
        if layout in ("codes", "flat") or not key.has_codes:
            continue
        levels = depths or [graph.levels[rows[row]] if row in rows else 1 for row in range(len(key.cells))]
        parents = nesting(["" if is_section(cell) else cell for cell in key.cells], levels)
        is_telling = len(parents) * 2 > len(graph) - len(graph.top)
        if is_telling and (not may_be_row_numbers(key.cells) or fits_depths(key.cells, parents, levels)):
            labels = {key.cells[row]: label for row, label in rows.items()}
            above = {row: parents[key.cells[row]] for row in rows if parents.get(key.cells[row]) in labels}
            wrong = [row for row, code in above.items() if labels[code] not in graph.ancestors(rows[row])]
            object_to({row: f"its code is under {above[row]!r}" for row in wrong}, len(above), key)
    if layout == "parents" and depths:
        depth, top = {label: depths[row] for row, label in rows.items()}, min(depths[row] for row in rows)
        highest = {row: min((depth.get(p, -1) for p in graph.parents[i]), default=None) for row, i in rows.items()}
        wrong = [row for row, up in highest.items() if (depths[row] > top if up is None else depths[row] <= up)]
        object_to({row: f"its depth is {depths[row]}" for row in wrong}, len(rows), table.with_role("depth")[0])


def warn_of_labels(graph: LabelGraph, is_guessed: bool) -> None:
    """Point out labels that suggest the file means something else. Any list fits a layout that `is_guessed`."""
    if (codes := codes_for_names(graph)) and len(codes.labels) > len(graph) / 2:
        warn(codes.message)
    by_path = sum(SEPARATOR in label_id for label_id in graph) >= len(graph) - len(graph.top)
    if by_path and (repeats := repeated_names(graph)):
        warn(repeats.message)
    if shared := [x.id for x in graph.labels if len(x.parents) > 1 and x.id == x.name and is_catch_all(x.name)]:
        warn(f"Read as one label with several parents: {some(shared)}. To keep them apart, give each an id.")
    if is_guessed and graph.depth == 2 and list(map(is_code, graph.names)) == graph.is_top.tolist():
        warn(f"The rows look like codes with phrases. {_INDEX}")
    if is_guessed and (finding := texts_for_names(graph) or joined_names(graph)):
        warn(finding.message)


def warn_of_columns(table: LabelTable) -> None:
    """Point out columns that were not read and may be part of the hierarchy, and rows that may be texts."""
    layout = table.layout
    unread = [column for column in table.all if column.values and (not column.role or column.role == "status")]
    unread += [c for c in table.all if c.role == IGNORED and c.kind == "parent" and layout == "flat"]
    if titles := [str(column) for column in unread if _may_place_labels(table, column, layout)]:
        problem = "Read as a flat list, without the columns" if layout == "flat" else "Columns not read:"
        hint = f" {_INDEX}" if layout == "flat" and any(c.has_codes and c.repeats for c in unread) else ""
        warn(f"{problem} {some(titles)}. If they are part of the hierarchy, say what each is with --columns.{hint}")
    names, prose = table.with_role("name")[:1], [c for c in table.all if c.is_key and c.has_sentences]
    are_repeated = 0 < len(set(_labels(table, with_ids=False))) < 0.9 * len(table.rows)
    for column in prose if layout in ("flat", "levels") else ():
        is_personal = layout == "flat" and column not in names and mostly(map(_FIRST_PERSON.search, column.sample), 0.4)
        if is_personal or (are_repeated and column.role in ("", IGNORED)):
            warn(
                f"The rows look like texts to classify, such as {column.sample[0][:80]!r}, maybe with their labels. "
                "A taxonomy lists each category once; check that this is the right file."
            )
            return
    described = [column for column in table.with_role("description") if column.is_key]
    if layout in ("flat", "codes") and names and names[0].repeats and described:
        warn(f"Names repeat in {str(names[0])!r}. If {str(described[0])!r} holds the names, say so with --columns.")


def _may_place_labels(table: LabelTable, column: Column, layout: str) -> bool:
    if layout in ("parents", "edges"):
        # Beside "Parent ID", "Parent name" says the same again. "Parent 2" refers to the same ids, and says more.
        link = (table.with_role("parent") + table.with_role("children"))[0].cells
        return column.kind == "parent" and len(set(zip(link, column.cells, strict=True))) > len(set(link))
    if column.kind == "parent" or (layout == "flat" and column.kind in ("", "rank", "depth")):
        return True
    # Flags and small counts match numeric ids by chance.
    is_telling = not column.kind and (column.has_names or len(column.values) > 2)
    if is_telling and any(overlap(column, key) > 0.7 for key in table.with_role("id") + table.with_role("name")[:1]):
        return True
    if layout not in ("flat", "levels", "outline") or not column.has_names:
        return False
    labels = _labels(table, with_ids=True)
    splits_labels = len(set(zip(labels, column.cells, strict=True))) > len(set(labels))
    # Beside "Level 1" and "Level 2", an unknown column with values that repeat is most likely an attribute.
    is_attribute = not column.is_key and any(other.level and other.header.number for other in table.all)
    return column.kind == "rank" or splits_labels or (not column.kind and layout == "levels" and not is_attribute)


def _labels(table: LabelTable, with_ids: bool) -> list[tuple[str, ...]]:
    """Return the cells by which each row names its label."""
    roles = ("name", "leaf", "id") if with_ids else ("name", "leaf")
    return list(zip(*(column.cells for column in table.all if column.level or column.role in roles), strict=True))

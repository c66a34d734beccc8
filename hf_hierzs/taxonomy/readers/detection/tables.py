"""Choosing the layout of a table from its columns."""

from ...graph import SEPARATOR
from ...messages import refusal, some, two_ways
from ...words import is_total, mostly
from ..codes import code_parents, fits_depths, may_be_row_numbers, nesting
from ..entries import split_cell
from ..paths import ARROW, other_separator, steps_of
from ..table import Column, LabelTable, Options
from . import levels, roles
from .lines import indent
from .stated import apply_stated


def leave_out_total(table: LabelTable) -> None:
    """Leave out a row that says "Total" and has no code, where the others have one."""
    key = roles.key_column(table)
    pairs = zip(table.rows, key.cells, strict=True) if key else ()
    uncoded = [row for row, code in pairs if code.strip("0").upper() in ("", "ALL") or is_total(code)]
    totals = [row for row in uncoded if any(map(is_total, row.cells))]
    if len(totals) == 1 and len(uncoded) <= 2 and len(table.rows) > 1:
        table.leave_out("total", totals)
        table.split([column.title for column in table.all])


def choose_layout(table: LabelTable, options: Options) -> str:
    """Give each column its role, on the strongest evidence: parents, numbered levels, paths, named levels, codes."""
    if not table.rows:
        return "flat"
    apply_stated(table, options.columns)
    roles.check_kinds(table)
    are_records = options.layout == "records" and not table.places
    layout = None if are_records else options.layout

    def may_be(*layouts: str) -> bool:
        return layout is None or layout in layouts

    if layout != "codes" and _add_indentation(table):
        return _assign_codes_or_depths(table, layout and "outline")
    tiers = levels.numbered_levels(table)
    if layout == "codes" and tiers and not table.of_kind("name"):
        rows = zip(*(level[0].cells for level in tiers), strict=True)
        table.add("", [next(filter(None, cells[::-1]), "") for cells in rows]).kind = "name"
    if may_be("parents", "edges", "child-parent"):
        if not table.of_kind("parent", "children") and not tiers:
            roles.find_link_column(table)
        if table.of_kind("parent", "children"):
            levels.assign_levels_beside_parents(table, tiers)
            return roles.assign_links(table)
    if not (tiers and may_be("levels")):
        if may_be("paths") and _assign_paths(table):
            return "paths"
        if may_be("levels", "codes") and levels.assign_coded_levels(table):
            return "levels"
        tiers = levels.named_levels(table) if may_be("levels") else []
        # Levels that do not tell the rows apart, or have no known header, may be only attributes of the labels.
        are_few = levels.count_paths(tiers) < 0.7 * len(table.rows)
        is_weak = len(tiers) < 2 or (are_few and not roles.depth_column(table))
        is_weak |= bool(table.of_kind("description")) and not any(level[0].header.is_rank for level in tiers)
        if is_weak and may_be("codes", "outline") and (found := _assign_codes_or_depths(table, layout)):
            return found
    if tiers:
        levels.assign_levels(table, tiers)
        return "levels"
    key = roles.key_column(table)
    names = roles.name_columns(table, key)
    if not may_be("flat") or not (key or names):
        wanted = f"the layout {layout!r}" if layout else "any layout"
        raise refusal(f"The columns {some(list(map(str, table.free)), 12)} do not fit {wanted}.")
    roles.assign_label(table, key, names)
    return "flat"


def _add_indentation(table: LabelTable) -> bool:
    """Add a column of depths if the names are indented inside their cells."""
    names = table.of_kind("name") or table.of_kind("rank")
    if len(names) != 1 or table.of_kind("parent", "children", "depth"):
        return False
    margins = [min(indent(str(cell)), 99) for cell in names[0].typed]
    if sum(margin > margins[0] + 1 for margin in margins) < max(2, len(margins) / 3):
        return False
    names[0].kind = "name"
    table.add("", list(map(str, margins))).kind = "depth"
    return True


def _assign_paths(table: LabelTable) -> bool:
    for column in table.of_kind("path") + table.of_kind("name", "rank", "", "id"):
        _unbracket_paths(column)
        cells = [cell for cell in column.cells if cell]
        headed = column.kind == "path"
        separator = other_separator(cells) if headed or column.is_key else ""
        # A bare slash is common in names and ids, so there it takes a header such as "Category" as well.
        if not headed and column.kind != "rank" and (column.kind not in ("name", "") or len(separator) < 2):
            separator = ""
        arrows = sum(bool(ARROW.search(cell)) if headed else SEPARATOR in cell for cell in cells)
        if not separator and arrows < max(1, 0 if headed else len(cells) / 3):
            if headed and not table.of_kind("name"):
                column.kind = "name"
            continue
        key = next((key for key in roles.key_columns(table) if key is not column), None)
        column.role, column.separator = "path", separator
        roles.assign_label(table, key, table.of_kind("name") if column.kind != "name" else [])
        # The path may spell out ids or slugs, or lead only as far as the parent.
        paths = steps_of(column, table.lines) if table.with_role("name") else []
        if paths and not mostly(steps[-1:] == (name,) for steps, name in zip(paths, table.texts("name"), strict=True)):
            column.role = "path of ids" if all(paths) and len(set(paths)) == len(paths) else "parent path"
        return True
    return False


def _unbracket_paths(column: Column) -> None:
    """Rewrite cells like `["A", "B"]` as paths, if the header says so or most are another row's list and one item."""
    if not all(cell.startswith("[") and cell.endswith("]") for cell in column.cells):
        return
    paths = [tuple(split_cell(cell)) for cell in column.cells]
    known = set(paths)
    if column.kind == "path" or (len(known) == len(paths) and mostly(path[:-1] in known for path in paths if path[1:])):
        column.kind, column.typed = "path", paths
        column.rewrite(list(map(SEPARATOR.join, paths)))


def _assign_codes_or_depths(table: LabelTable, layout: str | None) -> str:
    """Return "codes" if codes nest as any depths say, "outline" if there are depths, and else ""."""
    column = None if layout == "codes" else roles.depth_column(table)
    depths = list(map(int, column.cells)) if column else []
    is_unordered = _is_unordered(table, depths)
    key, found = roles.key_column(table), "outline" if depths else ""
    for codes in roles.key_columns(table) if layout != "outline" else ():
        parents = code_parents(codes.cells) if layout else nesting(codes.cells, depths)
        if not parents or (depths and not fits_depths(codes.cells, parents, depths)):
            continue
        if not layout and codes.header.is_plain_id and may_be_row_numbers(codes.cells) and not is_unordered:
            if depths:
                continue  # the order decides, and is checked against the codes afterwards
            child = next(iter(parents))
            readings = {"codes": f"{child!r} is under {parents[child]!r}", "flat": "the ids are only numbers"}
            raise two_ways(readings, table.lines[codes.cells.index(child)])
        key, found, codes.kind = codes, "codes", "id"
        break
    if found:
        table.assign("depth", [column])
        roles.assign_label(table, key, roles.name_columns(table, key))
    if found == "outline" and is_unordered and not layout:
        raise refusal("The rows are sorted by level or by name, so their order does not show the parents.")
    return found


def _is_unordered(table: LabelTable, depths: list[int]) -> bool:
    """Tell whether the rows were sorted in a way that parts children from their parents."""
    above_last = [depth for depth in depths if depth != depths[-1]]
    if depths == sorted(depths) and len(set(above_last)) < len(above_last):
        return True
    names = [name.casefold() for column in roles.name_columns(table, None)[:1] for name in column.cells]
    return bool(depths) and len(names) > 5 and names == sorted(names)

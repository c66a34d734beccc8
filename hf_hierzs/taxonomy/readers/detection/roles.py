"""Which columns give a label's id, its name, its parents and its details, whatever the layout."""

import re

from ...messages import refusal, some, warn
from ...words import is_code, mostly, whole_number
from ..codes import is_section
from ..entries import means_no_parent
from ..table import Column, LabelTable
from ..vocabulary import is_flag, read_header

# What a spreadsheet makes of the code 1.2 or 1-2.
_DATE = re.compile(r"20\d\d-[01]\d-[0-3]\d|[0-3]?\d(?:-|\. )[A-Z][a-zä]{2}")
_FLAG_WORDS = {"is", "flag", "at", "on", "date", "time", "since", "in", "version"}


def check_kinds(table: LabelTable) -> None:
    """Correct what the headers suggest wherever the cells, or the other columns, show something else."""
    names, ids = table.of_kind("name"), table.of_kind("id")
    is_edge_list = bool(table.of_kind("parent")) and not table.of_kind("id", "name", "child", "rank")
    for column in table.free:
        kind, header = column.kind, column.header
        if kind == "id" and all(cell.endswith(".0") and whole_number(cell) != cell for cell in column.cells):
            column.rewrite(list(map(whole_number, column.cells)))  # a spreadsheet or pandas wrote them as floats
        are_dashes = all(not value.strip("-–—. ") for value in column.values)
        if are_dashes and (kind == "depth" or (not kind and len(column.values) > 1)):
            column.kind = "depth"  # a tariff shows it in dashes
            column.rewrite([str(len(cell.replace(" ", ""))) for cell in column.cells])
        elif column.is_stated:
            continue
        elif column in ids[1:] and column.title.casefold() == "alias":
            column.kind = "synonyms"
        elif kind in ("child", "children"):
            column.kind = "child" if is_edge_list else "children" if column.has_lists else kind
        elif kind in ("retired", "status") and "status" not in header.stem:
            _check_flags(column)
        elif _holds_ids(column, names, has_ids=bool(ids)):
            column.kind = "id"
        elif _is_spare(column, has_ids=bool(ids or table.of_kind("parent"))):
            column.kind = "spare"


def _holds_ids(column: Column, names: list[Column], has_ids: bool) -> bool:
    """Recognise codes beside the names: an index's under "Label", or numerals under "Chapter"."""
    if column.kind == "name":
        return not (has_ids or column.is_unique) and column.has_codes and not all(name.has_codes for name in names)
    return column.kind == "rank" and bool(names) and column.is_key and all(map(is_section, column.cells))


def _check_flags(column: Column) -> None:
    """Keep a header such as "Deprecated names" or "Deleted items" from retiring labels unseen."""
    nouns = {word for word in column.header.words if read_header(word).kind != column.kind} - _FLAG_WORDS
    if column.header.words[1:] and not all(map(is_flag, column.values)):
        column.kind = "spare"
        warn(f"Ignored the column {column.title!r}. If it marks retired labels, head it 'retired'.")
    elif nouns and any(map(is_code, column.values)):
        warn(f"Left out the labels that {column.title!r} marks. If it does not retire them, rename the column.")


def _is_spare(column: Column, has_ids: bool) -> bool:
    """Tell whether the cells are not what the header promises."""
    if column.kind in ("examples", "exclusions"):
        return not mostly(map(_is_note, column.sample))
    if column.kind == "status" or (column.kind == "description" and not column.header.plain):
        return column.has_codes  # such a number means whatever its database says
    # "conceptType", with cells such as "group" and "class", is no level, as "Product type" is.
    are_ranks = (read_header(value).kind in ("rank", "depth", "name") for value in column.values)
    is_type = column.header.words[-1:] in (("type",), ("kind",))
    return has_ids and is_type and (mostly(are_ranks) or (column.kind == "name" and not column.is_key))


def _is_note(cell: str) -> bool:
    """Tell words that a model can read from a flag, a code or a link."""
    is_link = "/" in cell and "." in cell and " " not in cell
    return any(map(str.isalpha, cell)) and not (is_link or is_code(cell) or is_flag(cell))


def key_columns(table: LabelTable) -> list[Column]:
    """Return the columns that could hold ids: those headed so, then codes under any other header."""
    coded = [column for column in table.of_kind("", "rank", "name") if column.has_codes and column.is_key]
    coded.sort(key=lambda column: len(column.values), reverse=True)
    return table.of_kind("id") + (coded if len(table.free) > 1 else [])


def key_column(table: LabelTable) -> Column | None:
    """Return the likeliest column of ids, and one that every row has if there is one."""
    keys = [key for key in key_columns(table) if key.kind == "id" or (key.kind != "name" and key.is_unique)]
    return min(keys, key=lambda key: (key.kind != "id", not all(key.cells)), default=None)


def name_columns(table: LabelTable, key: Column | None) -> list[Column]:
    """Return the columns of names, the best first. Many statistical offices head theirs "Description"."""
    if names := table.of_kind("name", "child"):
        # Beside a column that tells the rows apart, one with a few values that repeat holds no names.
        varied = any(column.is_key for column in names)
        return sorted(names, key=lambda column: varied and column.repeats)
    if key and not key.has_codes and key.kind != "id":
        return []
    others = [column for column in table.free if column is not key and not column.has_codes]
    ranks = [column for column in others if column.kind == "rank"]
    keyed = [column for column in ranks if column.is_key and column.header.plain]
    described = [column for column in table.of_kind("description") if column in others]
    unknown = [column for column in others if not column.kind and column.is_key]
    short = [column for column in unknown if not column.has_sentences]
    if described and not keyed and (not short or not described[0].has_sentences):
        return [column for column in described if column.header.preference == described[0].header.preference]
    return (keyed or ranks or short or unknown)[:1]


def assign_label(table: LabelTable, key: Column | None, names: list[Column], role: str = "name") -> None:
    """Give `key` and `names` their roles, and theirs to the columns of descriptions, examples and the like."""
    table.assign("id", [key])
    table.assign(role, [column for column in names if column is not key])
    for kind in ("description", "synonyms", "model_written"):
        table.assign(kind, table.of_kind(kind))
    for column in table.of_kind("examples", "exclusions", "retired", "status"):
        column.role = column.kind
    if key and 0 < len(dates := list(filter(_DATE.fullmatch, key.cells))) < len(key.cells):
        message = f"Some ids are dates: {some(dates, 3)}. If a spreadsheet changed them, save the codes as text."
        warn(message, table.lines[key.cells.index(dates[0])])


def depth_column(table: LabelTable) -> Column | None:
    """Return the column that gives each row's level as a number, if there is one."""
    numeric = (c for c in table.of_kind("depth") if all(cell.isdecimal() and len(cell) < 3 for cell in c.cells))
    return next((column for column in numeric if len(column.values) > 1), None)


def overlap(references: Column, key: Column) -> float:
    """Return the share of `references` that are values of `key`, or 0 if the one column just copies the other."""
    pairs = [(cell, own) for cell, own in zip(references.cells, key.cells, strict=True) if cell]
    cells = [whole_number(cell) for cell, _ in pairs if cell in key.values or not means_no_parent(cell)]
    if not cells or sum(cell == own for cell, own in pairs) > len(pairs) / 2:
        return 0
    return sum(cell in key.values or re.split("[|;,]", cell)[0] in key.values for cell in cells) / len(cells)


def find_link_column(table: LabelTable) -> None:
    """Recognise parents or children under an unknown header: they refer to other rows, and some row has no parent."""
    keys = [column for column in table.of_kind("id", "name", "") if column.is_key][:8]
    for column in (column for column in table.of_kind("", "rank", "id") if column.values != {"0", "1"}):
        filled = sum(map(bool, column.cells))
        for key in (key for key in keys if key is not column and overlap(column, key) >= 0.9):
            items = [item for cell in column.typed if isinstance(cell, tuple) for item in cell]
            # Lists that name each label once are children, unless no list is long enough to tell.
            if len(set(items)) == len(items) > filled:
                column.kind, key.kind = "children", key.kind or "id"
                return
            numbers = all(value.isdecimal() for value in column.values)
            has_top = not all(column.cells) or any(map(means_no_parent, column.values))
            # A column that few rows fill holds cross-references, such as "See also".
            if filled >= len(column.cells) / 3 and (has_top or not (numbers or column.values <= key.values)):
                column.kind, key.kind = "parent", key.kind or ("id" if len(table.free) > 2 else "name")
                return


def assign_links(table: LabelTable) -> str:
    """Give roles to a table with a column of parents or children, and return "parents" or "edges"."""
    key, link = _choose_key(table, table.of_kind("parent") or table.of_kind("children"))
    names = name_columns(table, key)
    if key is None and not names:
        raise refusal(f"Beside {link.title!r} there is no column of labels.")
    has_children = bool(table.of_kind("child"))
    table.assign(link.kind, [link])
    assign_label(table, key, names)
    table.assign("depth", [depth_column(table)])
    if key and names and names[0].kind == "child":
        table.assign("parent name", table.of_kind("parent")[:1])
    if link.kind == "children" or (key and names):
        return "parents"
    # In a list of edges the top labels have no row of their own.
    is_edge_list = not (link.has_lists or link.has_lines) and (all(link.cells) or has_children)
    marks_top = any(map(means_no_parent, link.values)) or any(map(str.__eq__, link.cells, (key or names[0]).cells))
    return "edges" if is_edge_list and not marks_top else "parents"


def _choose_key(table: LabelTable, links: list[Column]) -> tuple[Column | None, Column]:
    """Return the column of ids, if any, and the link column that refers to it."""
    if not table.of_kind("id", "name") and len(children := table.of_kind("child")) > 1:
        next((column for column in children if "child" in column.header.stem), children[0]).kind = "id"
    keys = table.of_kind("id") or [c for c in table.of_kind("") if c.is_key and any(overlap(k, c) > 0.5 for k in links)]
    if not keys:
        return None, max(links, key=lambda column: max((overlap(column, n) for n in table.of_kind("name")), default=0))
    # In a list of edges two levels deep no parent has a row, so only its looks tell "Parent ID" from "Parent name".
    pairs = ((key, link) for key in keys for link in links)
    return max(pairs, key=lambda pair: (overlap(pair[1], pair[0]), pair[0].has_codes and pair[1].has_codes))

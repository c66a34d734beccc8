"""Which columns give a label's id, its name and its details, whatever the layout."""

import re

from ...messages import some, warn
from ...words import is_code, mostly, whole_number
from ..codes import is_section
from ..columns import Column, Columns
from ..vocabulary import is_flag, is_retired, read_header

# What a spreadsheet makes of the code 1.2 or 1-2.
_DATE = re.compile(r"20\d\d-[01]\d-[0-3]\d|[0-3]?\d(?:-|\. )[A-Z][a-zä]{2}")
_FLAG_WORDS = {"is", "flag", "at", "on", "date", "time", "since", "in", "version"}


def check_kinds(table: Columns) -> None:
    """Correct what the headers suggest wherever the cells, or the other columns, show something else."""
    has_names, has_ids = bool(table.of_kind("name")), bool(table.of_kind("id", "parent"))
    for column in table.of_kind("id")[1:]:
        if column.title.casefold() == "alias":
            column.kind = "synonyms"
    if table.of_kind("parent") and not table.of_kind("id", "name", "child", "rank"):
        for column in table.of_kind("children"):
            column.kind = "child"
    for column in table.free:
        if column.kind == "id" and all(cell.endswith(".0") and whole_number(cell) != cell for cell in column.cells):
            column.cells = list(map(whole_number, column.cells))  # a spreadsheet or pandas wrote them as floats
            column.values = set(column.cells)
        elif column.kind == "child" and column.has_lists:
            column.kind = "children"
        elif column.kind == "status" and "status" in column.header.stem:
            column.kind = "spare" if column.has_codes else "status"  # a number means whatever its database says
        elif column.kind in ("retired", "status") and column.header.words[1:] and not all(map(is_flag, column.values)):
            column.kind = "spare"  # "Deprecated names" lists names, and "Active users" counts them
            warn(f"Ignored the column {column.title!r}. If it marks retired labels, head it 'retired'.")
        elif column.kind in ("retired", "status") and _is_doubtful_flag(column):
            warn(f"Left out the labels that {column.title!r} marks. If it does not retire them, rename the column.")
        elif column.kind == "description" and not column.header.plain and column.has_codes:
            column.kind = "spare"  # "Desc UI" is the id of a descriptor
        elif column.kind == "rank" and has_names and column.is_key and all(map(is_section, column.cells)):
            column.kind = "id"
        elif (column.kind in ("examples", "exclusions") and not mostly(map(_is_note, column.sample))) or (
            column.header.is_type and has_ids and _names_types(column)
        ):
            column.kind = "spare"


def _is_doubtful_flag(column: Column) -> bool:
    """Tell whether numbers retire labels under a header such as "Deleted items" or "Obsolete code"."""
    marks = [value for value in column.values if is_retired(column.kind, value)]
    has_noun = not _FLAG_WORDS.issuperset(word for word in column.header.words if read_header(word).kind != column.kind)
    return has_noun and any(map(is_code, marks))


def _is_note(cell: str) -> bool:
    """Tell words that a model can read from a flag, a code or a link."""
    is_link = "/" in cell and "." in cell and " " not in cell
    return any(map(str.isalpha, cell)) and not (is_link or is_code(cell) or is_flag(cell))


def _names_types(column: Column) -> bool:
    """Tell a column like "conceptType", with cells such as "group" and "class", from a level like "Product type"."""
    are_ranks = mostly(read_header(value).kind in ("rank", "depth", "name") for value in column.values)
    return are_ranks or (column.kind == "name" and not column.is_key)


def name_columns(table: Columns, key: Column | None) -> list[Column]:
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


def assign_label(table: Columns, key: Column | None, names: list[Column], role: str = "name") -> None:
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


def depth_column(table: Columns) -> Column | None:
    """Return the column that gives each row's level as a number, if there is one."""
    for column in table.of_kind("depth"):
        if len(column.values) > 1 and all(cell.isdecimal() and len(cell) < 3 for cell in column.cells):
            return column
    return None

"""A table by columns, each with the role that detection gave it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..words import is_code, is_sentence, mostly, tidy
from .codes import is_section
from .entries import TEXT_LISTS, Entry, split_cell
from .grid import Cell, Grid
from .vocabulary import Header, is_flag, is_retired, language_order, read_header

IGNORED = "ignored"
_LIST_BULLET = re.compile(r"[-–*•·]\s+")


@dataclass(eq=False)
class Column:
    """One column. `kind` is what its header or its content suggests; `role` is what it is read as, once decided."""

    title: str
    cells: list[str]
    typed: Sequence[Cell]
    number: int  # its place in the table, from 1; 0 for one that detection made out
    role: str = ""
    level: int = 0  # for the roles "level" and "level id", from 1
    separator: str = ""  # for paths whose steps are not joined by arrows

    def __post_init__(self) -> None:
        self.header: Header = read_header(self.title)
        self.kind = self.header.kind
        self.values = set(self.cells) - {""}

    def __str__(self) -> str:
        return self.title or f"column {self.number}"

    @cached_property
    def sample(self) -> list[str]:
        filled = [cell for cell in self.cells if cell]
        return filled[:: len(filled) // 500 + 1]

    @cached_property
    def has_codes(self) -> bool:
        # Letters alone could be names, but not beside a code or a numeral such as II.
        coded = [cell for cell in self.sample if is_code(cell) or is_section(cell)]
        return len(coded) > 0.7 * len(self.sample) and any(len(cell) > 1 or cell.isdecimal() for cell in coded)

    @cached_property
    def has_sentences(self) -> bool:
        return mostly(map(is_sentence, self.sample))

    @cached_property
    def has_lists(self) -> bool:
        return any(cell and isinstance(cell, tuple) for cell in self.typed)

    @cached_property
    def has_lines(self) -> bool:
        return any("\n" in cell for cell in self.typed)

    @property
    def has_names(self) -> bool:
        """Whether the cells could be the names of labels: short texts, and no codes, numbers, links or flags."""
        is_worded = mostly(any(map(str.isalpha, cell)) and not is_flag(cell) for cell in self.sample)
        return is_worded and not (self.has_codes or self.has_sentences or self.has_lists)

    @property
    def is_key(self) -> bool:
        """Whether nearly every row has a value of its own."""
        return len(self.values) > 0.7 * len(self.cells) and not self.has_lists

    @property
    def repeats(self) -> bool:
        """Whether a value comes twice or more, on average."""
        return 2 * len(self.values) <= sum(map(bool, self.cells))

    def listed(self, row: int) -> tuple[str, ...]:
        """Return the items of a record's list, or else the whole cell if it is not blank."""
        cell = self.typed[row]
        return cell if isinstance(cell, tuple) else (self.cells[row],) if self.cells[row] else ()

    def items(self, row: int, marks: str = "") -> tuple[str, ...]:
        """Return what a cell lists: one item a line, or else items between the first of the `marks` that it has."""
        cell = self.typed[row]
        if isinstance(cell, tuple):
            return cell
        if "\n" in cell and not (cell.startswith("[") and cell.endswith('"]')):
            return tuple(filter(None, map(tidy, cell.split("\n"))))
        return tuple(split_cell(self.cells[row], marks))

    def notes(self, row: int) -> tuple[str, ...]:
        """Return the examples or exclusions in a cell. They are prose, so a comma never separates them."""
        items = self.items(row, "" if self.has_lines else "|" if self.has_sentences else "|;")
        if len(items) < 2 or isinstance(self.typed[row], tuple) or not _LIST_BULLET.match(items[-1]):
            return items
        # Publishers write "This class includes:" above a bulleted list.
        bulleted = [(item, _LIST_BULLET.match(item)) for item in items]
        return tuple(item[bullet.end() :] if bullet else item for item, bullet in bulleted if bullet or item[-1] != ":")


class Columns:
    """The rows of a grid under `titles`, which are blank for a table that has no header."""

    def __init__(self, grid: Grid, titles: Sequence[str], language: str | None = None) -> None:
        self.grid = grid
        self.lines = [row.line for row in grid.rows]
        self.language = language
        width = len(grid.rows[0].cells) if grid.rows else 0
        self.all = [
            Column(title, [row.cells[i] for row in grid.rows], [row.typed[i] for row in grid.rows], i + 1)
            for i, title in enumerate([*titles, *[""] * width][:width])
        ]

    @classmethod
    def derived(cls, grid: Grid, roles: Mapping[str, Sequence[Cell]]) -> "Columns":
        """Return a table of what was made out in each row of `grid`, such as a line's id, name and depth."""
        table = cls(Grid(), [])
        table.grid, table.lines = grid, [row.line for row in grid.rows]
        for role, cells in roles.items():
            table.add(role, cells)
        return table

    def add(self, role: str, cells: Sequence[Cell]) -> None:
        self.all.append(
            Column("", [cell if isinstance(cell, str) else "|".join(cell) for cell in cells], cells, 0, role)
        )

    @property
    def free(self) -> list[Column]:
        """The columns that have no role yet. An empty one counts only if it is for parents, as in a flat table."""
        return [column for column in self.all if not column.role and (column.values or column.kind == "parent")]

    def of_kind(self, *kinds: str) -> list[Column]:
        """Return the free columns of these `kinds`, the most telling header first."""
        return sorted((column for column in self.free if column.kind in kinds), key=lambda c: c.header.preference)

    def assign(self, role: str, columns: Sequence[Column | None], level: int = 0) -> None:
        """Give `role` to the first of `columns` in each language, and ignore the others."""
        languages = set()
        for column in filter(None, columns):
            column.role = IGNORED if column.header.language in languages else role
            column.level = level
            languages.add(column.header.language)

    def with_role(self, role: str, level: int = 0) -> list[Column]:
        """Return the columns with `role`, those in the wanted language first. Only names must exist in it."""
        columns = [column for column in self.all if column.role == role and column.level == level]
        tags = (column.header.language for column in columns)
        order = language_order(tags, self.language, required=role in ("name", "level"))
        return sorted(columns, key=lambda column: order.index(column.header.language))

    def texts(self, role: str, level: int = 0) -> list[str]:
        """Return each row's text for `role`, falling back on other languages where it is blank."""
        columns = [column.cells for column in self.with_role(role, level)] or [[""] * len(self.lines)]
        return [next(filter(None, cells), "") for cells in zip(*columns, strict=True)]

    def entries(self) -> list[Entry]:
        """Return an entry for each row, with no parents yet. With no column of names, the id is the name."""
        ids = self.texts("id")
        names = self.texts("name") if self.with_role("name") else ids
        entries = [
            Entry(label_id, name, line=line, row=row)
            for row, (label_id, name, line) in enumerate(zip(ids, names, self.lines, strict=True))
        ]
        for role in ("description", *TEXT_LISTS):
            columns = self.with_role(role)
            for row, entry in enumerate(entries if columns else ()):
                filled = [column for column in columns if column.cells[row]]
                if filled and role == "description":
                    entry.description = " ".join(filled[0].listed(row))
                elif filled:
                    entry.lists[role] = _listed_texts(role, filled, row)
        for role in ("retired", "status"):
            for column in self.with_role(role):
                for entry, cell in zip(entries, column.cells, strict=True):
                    entry.retired |= is_retired(role, cell)
        return entries


def _listed_texts(role: str, columns: list[Column], row: int) -> tuple[str, ...]:
    """Return a row's synonyms, examples or the like from the `columns` that have some, in the first one's language."""
    first = columns[0]
    if role not in ("examples", "exclusions"):
        return first.items(row, "|;" if first.has_lines else "|;,")
    notes = (note for c in columns if c.header.language == first.header.language for note in c.notes(row))
    return tuple(dict.fromkeys(notes))


@dataclass
class Detection:
    """What `detect` found: the layout, and the table with its roles or else the `content` for that layout's reader."""

    layout: str
    table: Columns
    content: Any = None
    exact_names: bool = False  # a program wrote the paths, so `billing` is no slip for `Billing`

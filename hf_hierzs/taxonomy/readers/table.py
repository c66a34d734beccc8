"""The one shape that a source takes between detection and reading: rows, columns with roles, and a layout."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

from ..words import is_sentence, mostly, tidy
from .codes import is_coded
from .entries import TEXT_LISTS, Entry, check_count, split_cell
from .vocabulary import is_flag, is_retired, language_order, read_header

# A cell is text or, in a record, a list of texts.
Cell = str | tuple[str, ...]
IGNORED = "ignored"
_LIST_BULLET = re.compile(r"[-–*•·]\s+")


@dataclass(slots=True, eq=False)
class Row:
    """A row's line, its cells as they were typed, and the same cells as one tidy line each."""

    line: int
    typed: Sequence[Cell]
    cells: list[str]

    @property
    def text(self) -> str:
        """The first cell with its indentation, which for plain text is the whole line."""
        return str(self.typed[0])

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def _shown(cell: Cell) -> str:
    text = "|".join(cell) if isinstance(cell, tuple) else tidy(cell)
    return text[1:-1] if text[:1] == "<" and re.fullmatch(r"<\w+:[^\s<>]+>", text) else text  # a URI as Annif has it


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
    is_stated: bool = False

    def __post_init__(self) -> None:
        self.header = read_header(self.title)
        self.kind = self.header.kind
        self.rewrite(self.cells)

    def rewrite(self, cells: list[str]) -> None:
        """Set the cells, and note what they look like."""
        filled = [cell for cell in cells if cell]
        self.cells, self.values = cells, set(filled)
        self.sample = filled[:: len(filled) // 500 + 1]
        # Letters alone could be names, but not beside a code or a numeral such as II.
        coded = list(filter(is_coded, self.sample))
        self.has_codes = len(coded) > 0.7 * len(self.sample) and any(len(c) > 1 or c.isdecimal() for c in coded)
        self.has_sentences = mostly(map(is_sentence, self.sample))
        self.has_lists = any(cell and isinstance(cell, tuple) for cell in self.typed)
        self.has_lines = any("\n" in cell for cell in self.typed)
        self.is_key = len(self.values) > 0.7 * len(cells) and not self.has_lists  # nearly every row has its own value
        self.is_unique = len(self.values) == len(filled)
        self.repeats = 2 * len(self.values) <= len(filled)  # a value comes twice or more, on average

    def __str__(self) -> str:
        return self.title or f"column {self.number}"

    @property
    def has_names(self) -> bool:
        """Whether the cells could be the names of labels: short texts, and no codes, numbers, links or flags."""
        is_worded = mostly(any(map(str.isalpha, cell)) and not is_flag(cell) for cell in self.sample)
        return is_worded and not (self.has_codes or self.has_sentences or self.has_lists)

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


class LabelTable:
    """The rows of a source, which detection splits into columns and gives a `layout`.

    A row can only be removed with a reason, so that none is lost unseen. Ontologies and the package's own records have
    no rows, but the `content` that their reader takes.
    """

    def __init__(self, rows: Sequence[tuple[int, Sequence[Cell]]] = (), layout: str = "", content: Any = None) -> None:
        check_count(len(rows) - 1)  # one may be a header
        self.rows = [Row(line, cells, list(map(_shown, cells))) for line, cells in rows]
        self.layout, self.content = layout, content
        self.language: str | None = None  # the one that the user asked for
        self.left_out: dict[str, list[int]] = defaultdict(list)
        self.places: list[int] = []  # after `trim`, where each column stood, from 0
        self.all: list[Column] = []

    @property
    def lines(self) -> list[int]:
        return [row.line for row in self.rows]

    def gaps(self) -> list[int]:
        """Return the positions of the rows that have an empty row above them."""
        pairs = enumerate(pairwise(self.rows), start=1)
        return [i for i, (a, b) in pairs if b.line > a.line + sum(cell.count("\n") for cell in a.typed) + 1]

    def leave_out(self, reason: str, rows: Iterable[Row]) -> None:
        if gone := set(rows):
            self.left_out[reason] += sorted(row.line for row in gone)
            self.rows = [row for row in self.rows if row not in gone]

    def trim(self) -> int:
        """Drop the columns that are empty, give every row the same width, and return that width."""
        used = self.places = sorted({i for row in self.rows for i, cell in enumerate(row.cells) if cell})
        for row in self.rows:
            row.typed = [row.typed[i] if i < len(row.cells) else "" for i in used]
            row.cells = [row.cells[i] if i < len(row.cells) else "" for i in used]
        return len(used)

    def split(self, titles: Sequence[str] = ()) -> Self:
        """Make the columns afresh, with no roles. A table that has no header has no `titles`."""
        self.all = []
        for i, place in enumerate(self.places or range(len(self.rows[0].cells)) if self.rows else ()):
            cells, typed = [row.cells[i] for row in self.rows], [row.typed[i] for row in self.rows]
            self.all.append(Column(titles[i] if titles else "", cells, typed, place + 1))
        return self

    def read_as(self, layout: str, **roles: Sequence[Cell]) -> Self:
        """Settle on `layout`, with a column for each thing made out in the rows, such as a line's id or depth."""
        self.layout = layout
        for role, cells in roles.items():
            self.add(role, cells)
        return self

    def add(self, role: str, cells: Sequence[Cell]) -> Column:
        self.all.append(Column("", [c if isinstance(c, str) else "|".join(c) for c in cells], cells, 0, role))
        return self.all[-1]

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
        columns = [column.cells for column in self.with_role(role, level)] or [[""] * len(self.rows)]
        return [next(filter(None, cells), "") for cells in zip(*columns, strict=True)]

    def entries(self) -> list[Entry]:
        """Return an entry for each row, with no parents yet. With no column of names, the id is the name."""
        ids = self.texts("id")
        names = self.texts("name") if self.with_role("name") else ids
        entries = [Entry(ids[row], names[row], line=line, row=row) for row, line in enumerate(self.lines)]
        for role in ("description", *TEXT_LISTS):
            columns = self.with_role(role)
            for row, entry in enumerate(entries if columns else ()):
                if not (filled := [column for column in columns if column.cells[row]]):
                    continue
                first = filled[0]
                if role == "description":
                    entry.description = " ".join(first.listed(row))
                elif role in ("examples", "exclusions"):
                    alike = [column for column in filled if column.header.language == first.header.language]
                    entry.lists[role] = tuple(dict.fromkeys(note for column in alike for note in column.notes(row)))
                else:
                    entry.lists[role] = first.items(row, "|;" if first.has_lines else "|;,")
        for column in self.with_role("retired") + self.with_role("status"):
            for entry, cell in zip(entries, column.cells, strict=True):
                entry.retired |= is_retired(column.role, cell)
        return entries


@dataclass(frozen=True)
class Options:
    """What the user states. The rest is found from the content."""

    columns: Mapping[str, str]
    layout: str | None = None
    language: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None

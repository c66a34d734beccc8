"""A table by columns, and which of them give ids, names and the rest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..messages import some, warn
from ..words import is_code, is_sentence, mostly, whole_number
from .codes import is_section
from .entries import Entry, split_cell
from .fields import Field, describe, is_retired, language_order

# Joins the items of a list that a record holds. `tidy` removes it from text, so it is never part of a name.
ITEM = "\x1f"
# What a spreadsheet makes of the code 1.2 or 1-2.
_DATE = re.compile(r"20\d\d-[01]\d-[0-3]\d|[0-3]?\d(?:-|\. )[A-Z][a-zä]{2}")


@dataclass(eq=False)
class Column:
    header: str
    cells: list[str]
    field: Field

    @cached_property
    def values(self) -> set[str]:
        return {item for cell in self.cells for item in cell.split(ITEM) if item}

    @cached_property
    def _sample(self) -> list[str]:
        filled = [cell for cell in self.cells if cell]
        return filled[:: len(filled) // 500 + 1]

    @cached_property
    def has_codes(self) -> bool:
        return any(map(is_code, self._sample)) and mostly((is_code(c) or is_section(c) for c in self._sample), 0.7)

    @cached_property
    def has_sentences(self) -> bool:
        return mostly(map(is_sentence, self._sample))

    @property
    def is_key(self) -> bool:
        """Whether nearly every row has a value of its own."""
        return len(self.values) > 0.7 * len(self.cells) and not any(ITEM in cell for cell in self._sample)

    def recast(self, role: str) -> None:
        """Give the column the role that its content shows."""
        self.field = replace(self.field, role=role)


class Columns:
    """Rows of tidy cells under `headers`, which are blank for a table that has none."""

    def __init__(self, headers: Sequence[str], rows: Sequence[tuple[int, Sequence[str]]], language: str | None) -> None:
        self.lines = [line for line, _ in rows]
        self.language = language
        width = max([len(headers), *(len(cells) for _, cells in rows)])
        self.all = [
            Column(header, [cells[i] if i < len(cells) else "" for _, cells in rows], describe(header))
            for i, header in enumerate([*headers, *[""] * (width - len(headers))])
        ]
        self.all = [column for column in self.all if any(column.cells) or column.field.role == "parent"]
        ids = self.having("id")
        for column in ids[1:]:
            if column.header.casefold() == "alias":
                column.recast("synonyms")
        for column in self.having("child"):
            if any(ITEM in cell for cell in column.cells):
                column.recast("children")
        if self.having("parent") and not self.having("id", "name", "child", "rank"):
            for column in self.having("children"):
                column.recast("child")
        for column in ids:
            # A spreadsheet or pandas wrote whole numbers as floats.
            if all(cell.endswith(".0") and whole_number(cell) != cell for cell in column.cells):
                column.cells = list(map(whole_number, column.cells))

    def having(self, *roles: str) -> list[Column]:
        """Return the columns with one of the `roles`, the most telling header first."""
        return sorted((column for column in self.all if column.field.role in roles), key=lambda c: c.field.preference)

    def depths(self) -> list[int] | None:
        """Return each row's level, if a column gives it as a number."""
        for column in self.having("depth"):
            if len(column.values) > 1 and all(cell.isdecimal() and len(cell) < 3 for cell in column.cells):
                return list(map(int, column.cells))
        return None

    def without(self, columns: Sequence[Column]) -> None:
        """Set aside `columns`, which the layout has a use for."""
        self.all = [column for column in self.all if column not in columns]

    def translated(self, columns: Sequence[Column]) -> list[str]:
        """Return each row's text from the best of `columns`, falling back on other languages where it is blank."""
        if not columns:
            return [""] * len(self.lines)
        order = language_order((column.field.language for column in columns), self.language)
        best = [next(column for column in columns if column.field.language == tag) for tag in order]
        return [next(filter(None, cells), "") for cells in zip(*(column.cells for column in best), strict=True)]

    def name_columns(self, key: Column | None) -> list[Column]:
        """Return the columns of names. Many statistical offices head theirs "Description"."""
        if names := self.having("name", "child"):
            return names
        others = [column for column in self.all if column is not key and not column.has_codes]
        if key is None or key.has_codes or key.field.role == "id":
            ranks = [column for column in others if column.field.role == "rank"]
            keyed = [column for column in ranks if column.is_key and column.field.plain]
            described = [column for column in self.having("description") if column in others]
            unknown = [column for column in others if not column.field.role and column.is_key]
            short = [column for column in unknown if not column.has_sentences]
            if described and not keyed and (not short or not described[0].has_sentences):
                return [column for column in described if column.field.preference == described[0].field.preference]
            return (keyed or ranks or short or unknown)[:1]
        return []

    def entries(self, key: Column | None, names: Sequence[Column]) -> list[Entry]:
        """Return an entry for each row, with no parents yet. Without `names` the id is the name."""
        ids = key.cells if key else [""] * len(self.lines)
        if 0 < len(dates := list(filter(_DATE.fullmatch, ids))) < len(ids):
            message = f"Some ids are dates: {some(dates, 3)}. If a spreadsheet changed them, save the codes as text."
            warn(message, self.lines[ids.index(dates[0])])
        texts = self.translated(names) if names else ids
        descriptions = self._localised([column for column in self.having("description") if column not in names])
        synonyms = self._localised(self.having("synonyms"))
        entries = [
            Entry(label_id, name, [], line, description.replace(ITEM, " "), _items(listed))
            for label_id, name, line, description, listed in zip(
                ids, texts, self.lines, descriptions, synonyms, strict=True
            )
        ]
        for column in self.having("retired", "status"):
            # A status of 0 or 1 means whatever its database says; only "active" and "enabled" make it a flag.
            numeric = column.field.role == "status" and "status" in column.field.stem and column.has_codes
            for entry, cell in zip(entries, () if numeric else column.cells, strict=False):
                entry.retired |= is_retired(column.field.role, cell)
        return entries

    def _localised(self, columns: list[Column]) -> list[str]:
        """Like `translated`, for text that need not exist in the language asked for."""
        try:
            return self.translated(columns)
        except ValueError:
            return columns[0].cells


def _items(cell: str) -> tuple[str, ...]:
    if not cell:
        return ()
    return tuple(filter(None, cell.split(ITEM) if ITEM in cell else split_cell(cell)))

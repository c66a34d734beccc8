"""The table under review, and how its texts are known again in a file of answers."""

import hashlib
from collections.abc import Sequence

from ..data.columns import Names, find_text_columns, text_of
from ..data.texts import input_text
from ..files import Table
from ..files.names import column_key
from ..files.writing import as_xlsx_text
from ..text.document import Document


def text_id(text: str) -> str:
    """Return an id that copies of a text share, whatever their case or spacing, or what a sheet has made of them."""
    words = (word.lstrip("'") for word in as_xlsx_text(text).casefold().split())
    return hashlib.sha256(" ".join(filter(None, words)).encode(errors="replace")).hexdigest()[:20]


def text_cells(text: str) -> dict[str, str]:
    """Return the cells that hold a text: each field under its name, and the whole as `text` unless a field is."""
    fields = text.fields if isinstance(text, Document) else {}
    names = set(map(column_key, fields))
    if "label" in names:  # the answer needs that column
        return {"text": str(text)}
    return fields if "text" in names else fields | {"text": str(text)}


def free_name(name: str, taken: Sequence[str], prefix: str) -> str:
    """Return a column's name, with `prefix` before it if that is needed to tell it from the `taken` ones."""
    while column_key(name) in map(column_key, taken):
        name = prefix + name
    return name


class Source:
    """A table's `rows`, and the text of each. `first_row` leads from a text's id to the first row that has it."""

    def __init__(self, table: Table, text_columns: Names = None, fields: Sequence[str] = ()) -> None:
        self.table = table
        self.text_columns = find_text_columns(table, text_columns, fields=fields)
        self.other_columns = [column for column in table.columns if column not in self.text_columns]
        self.rows = [row.values for row in table.checked_rows()]
        self.texts = [input_text(text_of(row, self.text_columns)) for row in self.rows]
        self.ids = list(map(text_id, self.texts))
        self.first_row = {id: row for row, id in reversed(list(enumerate(self.ids))) if self.texts[row]}
        if not self.first_row:
            raise ValueError(f"Every text of {table.name} is empty. Check the text column.")

    def text(self, id: str) -> str:
        return self.texts[self.first_row[id]] if id in self.first_row else ""

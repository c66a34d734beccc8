"""What users pass as a text, as the string or the `Document` that is classified."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..files.cells import as_text
from ..files.names import listed, matching_column
from ..text.document import Document

# Spaces, control and zero-width characters, or the "nan" that `astype(str)` makes of an empty cell.
BLANK = re.compile(r"[\s\x00-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff]*+|\s*+(?:nan|NaN)\s*+")


def input_text(value: Any, position: int = 0, fields: Sequence[str] = ()) -> str:
    """Return the string to classify: "" for an empty cell, a number as it is written, and a `Document` for a dict.

    `fields` are those that the model was fitted on. A dict must have them all, and its other keys are left out.
    """
    if isinstance(value, str) and not isinstance(value, Document):
        if BLANK.fullmatch(value):
            return ""
        # A lone surrogate, as bad decoding leaves behind, would stop the tokenizer.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, Document):
        return _document(value.fields, fields)
    if isinstance(value, Mapping):
        cells = {str(name): cell for name, cell in value.items()}
        names = find_fields(list(cells), fields, f"Input {position}") if fields else list(cells)
        if names == ["text"]:
            return input_text(cell_text(cells["text"]))
        return _document({name: cell_text(cells[name]) for name in names}, fields)
    if is_missing(value):
        return ""
    if isinstance(value, int | float | np.number):
        return str(value)
    raise TypeError(
        f"Input {position} is of type {type(value).__name__}, not a text. Pass strings, or dicts of named fields."
    )


def _document(texts: Mapping[str, str], fields: Sequence[str]) -> str:
    """Return the document of `texts`, with the model's `fields` spelled as the model spells them."""
    spelling = {matching_column(field, texts): field for field in fields}
    return Document({spelling.get(name, name): input_text(text) for name, text in texts.items()}) or ""


def find_fields(columns: list[str], fields: Sequence[str], source: str) -> list[str]:
    """Return the columns that hold a model's `fields`. Plain texts, in a column `text`, suit any model."""
    found = {field: matching_column(field, columns) for field in fields}
    missing = [field for field, column in found.items() if column is None]
    if not missing:
        return [column for column in found.values() if column is not None]
    plain = matching_column("text", columns)
    if plain is not None and len(missing) == len(fields):
        return [plain]
    raise ValueError(
        f"{source} lacks {listed(missing)}. The model was fitted on the fields {listed(list(fields))}, and here there "
        f"are {listed(columns) or 'none'}. Add what is missing, even if empty, or choose a table's columns with "
        "--text-column (text_column= in Python)."
    )


def fields_of(texts: Iterable[str]) -> tuple[str, ...]:
    """Return the names of the fields that occur in `texts`, in their order."""
    return tuple(dict.fromkeys(name for text in texts if isinstance(text, Document) for name in text.fields))


def cell_text(cell: Any) -> str:
    """Return a cell as text, with a list's items on separate lines and without the "nan" of an empty cell."""
    items = cell if isinstance(cell, list | tuple | np.ndarray) else [cell]
    parts = [as_text(item).strip() for item in items if not is_missing(item)]
    return "\n".join(part for part in parts if part not in ("", "nan", "NaN"))


def is_missing(value: Any) -> bool:
    """Say whether `value` is how Python, NumPy or pandas spell an empty cell."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")

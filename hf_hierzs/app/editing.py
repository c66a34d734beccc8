"""A taxonomy as text that can be edited in a box."""

import io
import json
import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..files import read_text
from ..files.writing import write_text_table
from ..taxonomy import Taxonomy
from .limits import Limits

# How the path of a temporary folder for the box starts. Messages leave that folder out.
BOX_FOLDER = str(Path(tempfile.gettempdir(), "hierzs-box-"))


def from_text(text: str, limits: Limits | None = None, **options: str | None) -> Taxonomy:
    """Read the box as the content of a file, with the `options` of `from_file`. It is never taken for a file's name."""
    if not text.strip():
        raise ValueError("There are no labels to choose from. Paste or upload a taxonomy.")
    with tempfile.TemporaryDirectory(prefix=Path(BOX_FOLDER).name) as folder:
        path = Path(folder, "Taxonomy")
        path.write_text(text, encoding="utf-8", errors="replace", newline="")
        if limits:
            limits.check_file(path)
        taxonomy = Taxonomy.from_file(path, **options)
    if len(taxonomy) == 1 and re.search("[,;|、，]", taxonomy.names[0]):
        warnings.warn(f"{taxonomy.names[0][:80]!r} is one label. For several, put each on its own line.", stacklevel=2)
    if limits:
        limits.check_count(len(taxonomy), "labels", "The taxonomy")
    return taxonomy


def to_text(taxonomy: Taxonomy, source: Path | None = None) -> str:
    """Return the first of these that reads back as the same taxonomy: `source`, an outline, a table or JSON."""
    with warnings.catch_warnings(action="ignore"):
        for text in _friendly_texts(taxonomy, source):
            with suppress(ValueError, ImportError):
                if from_text(text) == taxonomy:
                    return text
    records = ",\n".join(json.dumps(record, ensure_ascii=False) for record in taxonomy.to_records())
    return f"[\n{records}\n]\n"


def _friendly_texts(taxonomy: Taxonomy, source: Path | None) -> Iterator[str]:
    if source is not None:
        with suppress(ValueError):
            if not (text := read_text(source)).lstrip().startswith(("[", "{", "<")):
                yield text
    lines = [("  " * (level - 1), label) for level, label in zip(taxonomy.levels, taxonomy.labels, strict=True)]
    yield "".join(f"{indent}{label.name}\n" for indent, label in lines)
    yield "".join(f"{indent}{label.id} {label.name}\n" for indent, label in lines)
    yield _table(taxonomy)


def _table(taxonomy: Taxonomy) -> str:
    """Return CSV with a row for each label."""
    records = taxonomy.to_records()
    columns = list(dict.fromkeys(key for record in records for key in record))
    rows = ({key: "; ".join(cell) if isinstance(cell, list) else cell for key, cell in row.items()} for row in records)
    text = io.StringIO(newline=None)
    write_text_table(text, "csv", columns, rows)
    return text.getvalue()

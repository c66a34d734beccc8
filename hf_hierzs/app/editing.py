"""A taxonomy as text that can be edited in a box."""

import json
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..files import read_text
from ..taxonomy import Taxonomy
from .limits import Limits

BOX = "Taxonomy"


def from_text(text: str, limits: Limits | None = None) -> Taxonomy:
    """Read the box as the content of a file. It is never taken for a file's name."""
    if not text.strip():
        raise ValueError("There are no labels to choose from. Paste or upload a taxonomy.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, BOX)
        path.write_text(text, encoding="utf-8", errors="replace", newline="")
        if limits:
            limits.check_file(path)
        with warnings.catch_warnings(record=True) as caught:
            try:
                taxonomy = Taxonomy.from_file(path)
            except ValueError as error:
                raise ValueError(str(error).replace(str(path), BOX)) from None
    for warning in caught:
        warnings.warn(str(warning.message).replace(str(path), BOX), warning.category, stacklevel=2)
    if limits:
        limits.check_count(len(taxonomy), "labels", "The taxonomy")
    return taxonomy


def to_text(taxonomy: Taxonomy, source: Path | None = None) -> str:
    """Return the first of these that reads back as the same taxonomy: the text of `source`, an outline, or JSON."""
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
            yield read_text(source)
    yield "".join(f"{'  ' * (level - 1)}{name}\n" for level, name in zip(taxonomy.levels, taxonomy.names, strict=True))

"""Recognising a file's layout."""

import json
from pathlib import Path

from .graph import Taxonomy
from .objects import read_object


def read_file(path: Path, layout: str | None, language: str | None, **options: str | None) -> Taxonomy:
    return read_object(json.loads(path.read_text(encoding="utf-8")), layout, language)

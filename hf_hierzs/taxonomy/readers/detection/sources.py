"""`detect`, and the first choice that it makes: a table, a document, an ontology or plain lines."""

import html
import json
import os
import re
from dataclasses import dataclass
from typing import Any

from ....files import read_grid, read_table, read_text
from ....files.cells import unguarded
from ....files.table import is_parquet
from ....files.text import first_bytes, suffix_of
from ....files.workbook import is_workbook
from ...graph import SEPARATOR
from ...messages import refusal
from ...words import mostly, tidy
from ..columns import Columns, Detection
from ..entries import check_count
from ..grid import Grid
from ..layouts.skos import Rdf
from .delimiters import delimiter_by_content, delimiter_by_shape
from .documents import is_yaml, parse_json, parse_yaml
from .grids import detect_grid
from .lines import detect_lines
from .markers import is_comment
from .objects import detect_object
from .records import Placed

_FENCE = re.compile(r"\A(\s*)```[\w-]*[ \t]*(\n.*\n)```\s*\Z", re.DOTALL)
_PREAMBLE = r"(?:\s|#[^\n]*\n)*+"
_TURTLE = re.compile(
    _PREAMBLE + r"(?:@prefix\s|@base\s|(?i:prefix)\s+[\w-]*:\s*<|(?i:base)\s+<|<\w+:[^>\s]*>\s+(?:<\w+:|a\s))"
)
_XML = re.compile(r"\s*<(?:\?xml|!|[\w:]+\s+[\w:]+\s*=|\w+>\s*<)")
_JSON = re.compile(r'\s*(?://[^\n]*\n\s*)*(?:\{\s*["\'}]|\[\s*[\[{"\'\]])')
_OBO = re.compile(r"^\[Term\]\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Options:
    """What the user states. Whatever is None is found from the content."""

    layout: str | None = None
    language: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None


def detect(source: Any, options: Options) -> Detection:
    """Return the layout of a file or a Python object, the role of each column, and the rows that are no labels.

    Where two readings are plausible, a refusal or a warning names both and the option that chooses.
    """
    layout, language = options.layout, options.language
    if not isinstance(source, os.PathLike):
        return detect_object(source, layout, language)
    if SEPARATOR in str(source) and not os.path.exists(source):
        raise FileNotFoundError(f"There is no file {source}. To give labels rather than a file, put them in a list.")
    if is_workbook(source):
        return detect_grid(Grid(read_grid(source, sheet=options.sheet)), layout, language)
    if is_parquet(source):
        return detect_object(list(read_table(source)), layout, language)
    text = _FENCE.sub(r"\1\2", read_text(source, options.encoding or _declared_encoding(source)))
    suffix = suffix_of(source)
    if found := _detect_by_opening(text, suffix, options):
        return found
    # Web shops export paths as HTML has them, where the semicolon of "&gt;" would pass for a delimiter.
    if SEPARATOR not in text and mostly((" &gt; " in line for line in text[:200_000].split("\n") if line), 0.3):
        text = html.unescape(text)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), start=1) if line.strip()]
    texts = [line.rstrip() for _, line in lines if not is_comment(line)]
    is_named = layout in ("obo", "nested", "records") or suffix in (".yaml", ".yml", ".obo")
    delimiter = options.delimiter or (None if is_named else delimiter_by_content(text))
    if delimiter is None and (layout == "obo" or (not layout and _OBO.search(text))):
        return Detection("obo", Columns(Grid(), []), text)
    # A YAML list such as `Fields: [name, title]` can pass for a header, but no table looks like YAML on every line.
    if not options.delimiter and layout != "outline" and is_yaml(texts[:2000], suffix, layout):
        return _detect_document(parse_yaml(text), text, options)
    check_count(len(texts) - 1 if delimiter is None else 0, "labels or rows")
    if delimiter is None:
        if texts and all(line.startswith("parent: ") for _, line in lines):
            return detect_object([_tagged_record(*line) for line in lines], layout, language)
        delimiter = delimiter_by_shape(lines[:2000], suffix, layout)
    if delimiter is None:
        cells = ((number, _unquoted(line.rstrip())) for number, line in lines)
        return detect_lines(Grid((number, [cell]) for number, cell in cells if tidy(cell)), layout)
    rows = read_grid(source, delimiter=delimiter, text=text)
    return detect_grid(Grid((line, list(map(unguarded, cells))) for line, cells in rows), layout, language)


def _declared_encoding(path: os.PathLike[str]) -> str | None:
    declared = re.match(rb"""<\?xml[^>]*encoding=["']([\w-]+)""", first_bytes(path, 200))
    return declared[1].decode() if declared and not declared[1].lower().startswith(b"utf") else None


def _detect_by_opening(text: str, suffix: str, options: Options) -> Detection | None:
    """Recognise RDF and JSON, whose first characters say what they are."""
    is_xml = _XML.match(text)
    is_json = _JSON.match(text) or (suffix in (".json", ".jsonl", ".ndjson", ".jsonld") and text.lstrip()[:1] in "{[/")
    if is_xml or _TURTLE.match(text) or (options.layout == "skos" and not is_json):
        return Detection("skos", Columns(Grid(), [], options.language), Rdf(text, "xml" if is_xml else "turtle"))
    try:
        return _detect_document(parse_json(text), text, options) if is_json else None
    except json.JSONDecodeError as error:
        if suffix in (".yaml", ".yml"):
            return None
        raise refusal(f"This is not valid JSON: {error.msg} at column {error.colno}.", error.lineno) from None


def _detect_document(document: Any, text: str, options: Options) -> Detection:
    first = document[0] if isinstance(document, list) and document else document
    is_linked_data = isinstance(first, dict) and bool({"@context", "@graph", "@id"} & first.keys())
    if options.layout == "skos" or (is_linked_data and not options.layout):
        return Detection("skos", Columns(Grid(), [], options.language), Rdf(text, "json-ld", document))
    if not isinstance(document, dict | list):
        raise refusal(f"The file holds only the value {str(document)[:60]!r}. Expected a list or a mapping of labels.")
    return detect_object(document, options.layout, options.language)


def _tagged_record(line: int, text: str) -> Placed:
    """Return the fields of a line that names them, as `parent: C1  child: C11` does."""
    _, *parts = re.split(r"(?:^|\s)([a-z-]+):\s", text)
    return Placed(zip(parts[::2], parts[1::2], strict=True), line)


def _unquoted(text: str) -> str:
    """Undo the quoting that a spreadsheet gives a one-column export."""
    return text[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*+"', text) else text

"""`detect`, and the first choice that it makes: a table, a document, an ontology or plain lines."""

import html
import json
import os
import re
from typing import Any

from ....files import read_grid, read_table, read_text
from ....files.cells import unguarded
from ....files.delimited import Delimited, fixed_width_rows, text_rows
from ....files.table import is_parquet
from ....files.text import first_bytes, suffix_of
from ....files.workbook import is_workbook
from ...graph import SEPARATOR
from ...messages import refusal
from ...words import mostly, tidy
from ..table import LabelTable, Options
from .documents import is_yaml, parse_json, parse_yaml
from .grids import detect_grid, is_table
from .lines import detect_lines, has_paths, is_comment
from .objects import detect_object
from .records import Placed

_FENCE = re.compile(r"\A(\s*)```[\w-]*[ \t]*(\n.*\n)```\s*\Z", re.DOTALL)
_TURTLE = re.compile(
    r"(?:\s|#[^\n]*\n)*+(?:@prefix\s|@base\s|(?i:prefix)\s+[\w-]*:\s*<|(?i:base)\s+<|<\w+:[^>\s]*>\s+(?:<\w+:|a\s))"
)
_XML = re.compile(r"\s*<(?:\?xml|!|[\w:]+\s+[\w:]+\s*=|\w+>\s*<)")
_JSON = re.compile(r'\s*(?://[^\n]*\n\s*)*(?:\{\s*["\'}]|\[\s*[\[{"\'\]])')
_TAG = re.compile(r"(?:^|\s)([a-z-]+):\s")  # a line may name its fields: `parent: C1  child: C11`
_OBO = re.compile(r"\s*format-version:|(?:\s|(?:[!#]|[\w-]+:|\[(?!Term\])\w+\])[^\n]*\n)*+\[Term\]")


def detect(source: Any, options: Options) -> LabelTable:
    """Return the table of a file or a Python object, with its layout and without the rows that are no labels.

    For a table whose columns have no roles yet, the layout is "".
    """
    if not isinstance(source, os.PathLike):
        return detect_object(source, options)
    if SEPARATOR in str(source) and not os.path.exists(source):
        raise FileNotFoundError(f"There is no file {source}. To give labels rather than a file, put them in a list.")
    if is_workbook(source):
        return detect_grid(read_grid(source, options.sheet), options)
    if is_parquet(source):
        return detect_object(list(read_table(source)), options)
    declared = re.match(rb"""<\?xml[^>]*encoding=["'](?!(?i:utf))([\w-]+)""", first_bytes(source, 200))
    text = _FENCE.sub(r"\1\2", read_text(source, options.encoding or (declared[1].decode() if declared else None)))
    suffix = suffix_of(source)
    if found := _detect_by_opening(text, suffix, options):
        return found
    # Web shops export paths as HTML has them, where the semicolon of "&gt;" would pass for a delimiter.
    if SEPARATOR not in text and mostly((" &gt; " in line for line in text[:200_000].split("\n") if line), 0.3):
        text = html.unescape(text)
    lines = [(number, line.rstrip()) for number, line in enumerate(text.split("\n"), start=1) if tidy(line)]
    texts = [line for _, line in lines[:2000] if not is_comment(line)]
    if not options.delimiter and options.layout != "outline" and is_yaml(texts, suffix, options.layout):
        return _detect_document(parse_yaml(text), text, options)
    if texts and all(line.startswith("parent: ") for _, line in lines):
        tagged = [(number, _TAG.split(line)) for number, line in lines]
        records = [Placed(zip(parts[1::2], parts[2::2], strict=True), number) for number, parts in tagged]
        return detect_object(records, options)
    grid = Delimited(source, delimiter=options.delimiter, text=text)
    if options.delimiter or grid.is_declared or is_table(grid, lines[:2000], suffix, options):
        return detect_grid([(line, list(map(unguarded, cells))) for line, cells in text_rows(grid, source)], options)
    if options.layout != "flat" and not has_paths(texts) and (rows := fixed_width_rows(lines)):
        return detect_grid(rows, options)
    return detect_lines(LabelTable([(number, [_unquoted(line)]) for number, line in lines]), options.layout)


def _detect_by_opening(text: str, suffix: str, options: Options) -> LabelTable | None:
    """Recognise OBO, RDF and JSON, whose first characters say what they are."""
    if options.layout == "obo" or (not options.layout and _OBO.match(text)):
        return LabelTable(layout="obo", content=text)
    is_xml = _XML.match(text)
    is_json = _JSON.match(text) or (suffix in (".json", ".jsonl", ".ndjson", ".jsonld") and text.lstrip()[:1] in "{[/")
    if is_xml or _TURTLE.match(text) or (options.layout == "skos" and not is_json):
        return LabelTable(layout="skos", content=(text, "xml" if is_xml else "turtle"))
    try:
        return _detect_document(parse_json(text), text, options) if is_json else None
    except json.JSONDecodeError as error:
        if suffix in (".yaml", ".yml"):
            return None
        raise refusal(f"This is not valid JSON: {error.msg} at column {error.colno}.", error.lineno) from None


def _detect_document(document: Any, text: str, options: Options) -> LabelTable:
    first = document[0] if isinstance(document, list) and document else document
    is_linked_data = isinstance(first, dict) and bool({"@context", "@graph", "@id"} & first.keys())
    if options.layout == "skos" or (is_linked_data and not options.layout):
        return LabelTable(layout="skos", content=(text, "json-ld"))
    if not isinstance(document, dict | list):
        raise refusal(f"The file holds only the value {str(document)[:60]!r}. Expected a list or a mapping of labels.")
    return detect_object(document, options)


def _unquoted(text: str) -> str:
    """Undo the quoting that a spreadsheet gives a one-column export."""
    return text[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*+"', text) else text

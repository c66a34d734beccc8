"""Recognising a file's format from its content, and handing it to the reader for it."""

import html
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from ...files import read_grid, read_table, read_text
from ...files.text import first_bytes, suffix_of
from ...files.workbook import is_workbook
from ..graph import MAX_LABELS, SEPARATOR, LabelGraph
from ..messages import about, refusal, some, warn
from ..review import codes_for_names, repeated_names
from ..words import is_catch_all, mostly, tidy
from .documents import parse_json, parse_yaml
from .entries import Entry, assemble, check_count
from .grids import read_grid_entries
from .headers import HEADER_WITHIN, find_header
from .layouts import check_layout
from .lines import Line, has_paths, has_tabbed_markers, is_comment, is_outline, read_lines
from .objects import object_entries
from .obo import read_obo
from .records import Placed
from .skos import read_skos

_FENCE = re.compile(r"\A(\s*)```[\w-]*[ \t]*(\n.*\n)```\s*\Z", re.DOTALL)
_PREAMBLE = r"(?:\s|#[^\n]*\n)*+"
_TURTLE = re.compile(
    _PREAMBLE + r"(?:@prefix\s|@base\s|(?i:prefix)\s+[\w-]*:\s*<|(?i:base)\s+<|<\w+:[^>\s]*>\s+(?:<\w+:|a\s))"
)
_XML = re.compile(r"\s*<(?:\?xml|!|[\w:]+\s+[\w:]+\s*=|\w+>\s*<)")
_JSON = re.compile(r'\s*(?://[^\n]*\n\s*)*(?:\{\s*["\'}]|\[\s*[\[{"\'\]])')
_YAML_OPENER = re.compile(r"[^#\n]*?\S:(?:\s*(?:#.*)?|\s+[\[{&|>].*)|\s*- +(?:name|id|label|title): .*")
_YAML_LINE = re.compile(r"\s*(?:-\s.*|---|\.\.\.|.*\S:(?:\s.*)?)")
_JOINED = re.compile(r"(?:: ?| [-–—] |\.)[^\W\d_]{3}")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")


def read_file(path: Path, layout: str | None, language: str | None, **options: str | None) -> LabelGraph:
    """Read a taxonomy file. `options` are `sheet`, `encoding` and `delimiter`."""
    check_layout(layout)
    if SEPARATOR in str(path) and not path.exists():
        raise FileNotFoundError(f"There is no file {path}. To give labels rather than a file, put them in a list.")
    with about(path):
        if is_workbook(path):
            entries = read_grid_entries(read_grid(path, sheet=options["sheet"]), layout, language)
        elif first_bytes(path, 4) == b"PAR1":
            entries = object_entries(list(read_table(path)), layout, language)
        else:
            entries = _read_text(path, layout, language, options["encoding"], options["delimiter"])
        taxonomy = assemble(entries)
        _warn_of_doubts(taxonomy, layout)
    return taxonomy


def _warn_of_doubts(taxonomy: LabelGraph, layout: str | None) -> None:
    """Point out results that suggest the file means something else."""
    if (codes := codes_for_names(taxonomy)) and len(codes.labels) > len(taxonomy) / 2:
        warn(codes.message)
    by_path = sum(SEPARATOR in label_id for label_id in taxonomy) >= len(taxonomy) - len(taxonomy.top)
    if by_path and (repeats := repeated_names(taxonomy)):
        warn(repeats.message)
    if shared := [x.id for x in taxonomy.labels if len(x.parents) > 1 and x.id == x.name and is_catch_all(x.name)]:
        warn(f"Read as one label with several parents: {some(shared)}. To keep them apart, give each an id.")
    joined = list(filter(_JOINED.search, taxonomy.names)) if taxonomy.depth == 1 and not layout else []
    if len(joined) > max(1, len(taxonomy) / 2):
        warn(f"Read as a flat list, with names such as {joined[0][:80]!r}. If these are paths, write each as 'A > B'.")


def _read_text(
    path: Path, layout: str | None, language: str | None, encoding: str | None, delimiter: str | None
) -> list[Entry]:
    encoding = encoding or _declared_encoding(path)
    text = _FENCE.sub(r"\1\2", read_text(path, encoding))
    suffix = suffix_of(path)
    if layout == "obo" or (not layout and re.search(r"^\[Term\]\s*$", text, re.MULTILINE)):
        return read_obo(text)
    if _TURTLE.match(text):
        return read_skos(text, "turtle", language)
    if _XML.match(text):
        return read_skos(text, "xml", language)
    if _JSON.match(text) or (suffix in (".json", ".jsonl", ".ndjson", ".jsonld") and text.lstrip()[:1] in "{[/"):
        try:
            return _read_document(parse_json(text), text, layout, language)
        except json.JSONDecodeError as error:
            if suffix not in (".yaml", ".yml"):
                raise refusal(f"This is not valid JSON: {error.msg} at column {error.colno}.", error.lineno) from None
    if layout == "skos":
        return read_skos(text, "turtle", language)
    lines = [(line, content.rstrip()) for line, content in enumerate(text.split("\n"), start=1) if content.strip()]
    if layout != "outline" and not delimiter and _is_yaml(lines, suffix, layout):
        return _read_document(parse_yaml(text), text, layout, language)
    if records := _tagged_records(lines):
        return object_entries(records, layout, language)
    if len(lines) > MAX_LABELS:
        check_count(sum(not is_comment(content) for _, content in lines) - 1, "labels or rows")
    # Web shops export paths as HTML has them, where the semicolon of "&gt;" would pass for a delimiter.
    if escaped := SEPARATOR not in text and mostly((" &gt; " in content for _, content in lines[:2000]), 0.3):
        lines = [(line, html.unescape(content)) for line, content in lines]
    if delimiter := delimiter or _delimiter(lines, suffix, layout):
        found = delimiter if delimiter != "any" else "," if escaped else None
        grid = read_grid(path, encoding=encoding, delimiter=found)
        if escaped:
            grid = [(line, list(map(html.unescape, cells))) for line, cells in grid]
        return read_grid_entries(grid, layout, language)
    return read_lines([(line, _unquoted(content)) for line, content in lines], layout)


def _declared_encoding(path: Path) -> str | None:
    declared = re.match(rb"""<\?xml[^>]*encoding=["']([\w-]+)""", first_bytes(path, 200))
    return declared[1].decode() if declared and not declared[1].lower().startswith(b"utf") else None


def _read_document(document: Any, text: str, layout: str | None, language: str | None) -> list[Entry]:
    first = document[0] if isinstance(document, list) and document else document
    is_linked_data = isinstance(first, dict) and bool({"@context", "@graph", "@id"} & first.keys())
    if layout == "skos" or (is_linked_data and not layout):
        return read_skos(text, "json-ld", language, document)
    if not isinstance(document, dict | list):
        raise refusal(f"The file holds only the value {str(document)[:60]!r}. Expected a list or a mapping of labels.")
    return object_entries(document, layout, language)


def _tagged_records(lines: list[Line]) -> list[Placed]:
    """Read lines that all name their fields, as `parent: C1  child: C11`; else return nothing."""
    records = []
    for line, text in lines:
        if not text.startswith("parent: "):
            return []
        _, *parts = re.split(r"(?:^|\s)([a-z-]+):\s", text)
        records.append(Placed(zip(parts[::2], parts[1::2], strict=True)))
        records[-1].line = line
    return records


def _is_yaml(lines: list[Line], suffix: str, layout: str | None) -> bool:
    """Tell YAML from a bulleted outline, which is valid YAML too but would be read as one long name."""
    texts = [text for _, text in lines[:2000] if not is_comment(text)]
    opens = any(_YAML_OPENER.fullmatch(text) for text in texts if len(text) < 5000)
    if suffix in (".yaml", ".yml") or layout in ("nested", "records"):
        bullets = {len(text) - len(text.lstrip()) for text in texts if text.lstrip().startswith("- ")}
        has_keys = any(re.search(r":\s|^\s*[\[{]", text) for text in texts)
        return opens or has_keys or len(bullets) == 1
    return opens and all(_YAML_LINE.fullmatch(text) for text in texts)


def _delimiter(lines: list[Line], suffix: str, layout: str | None) -> str | None:
    """Return the delimiter if the lines are a table ("any" leaves it to the table reader), else None."""
    texts = [text for _, text in lines[:2000] if not is_comment(text)]
    if not texts or texts[0].lower().startswith(("sep=", '"sep=')):
        return "any" if texts else None
    if has_tabbed_markers(texts):
        return None
    if mark := _header_delimiter(texts, has_paths(lines)):
        return mark
    if mostly(("\t" in text.strip() for text in texts), 0.3):
        return "\t"
    if layout in ("paths", "outline", "flat"):
        return None
    is_table = suffix in _TABLE_SUFFIXES or layout in ("parents", "levels", "edges", "child-parent")
    if has_paths(lines):
        # Unquoted commas in a column of paths are part of the names, unless every line has as many.
        widths = {re.sub(r'"[^"]*"', "", text).count(",") for text in texts}
        return "any" if is_table and len(widths) == 1 and widths != {0} else None
    if is_outline(lines) and not (is_table and mostly(re.search("[,;|]", text) for text in texts)):
        return None
    if any("\t" in text.strip() for text in texts) and not (is_table and mostly("," in text for text in texts)):
        return "\t"
    for mark in ";|,":
        split = [text.split(mark) for text in texts if mark in text]
        firsts = Counter(cells[0] for cells in split)
        unspaced = mostly(not cells[1].startswith(" ") for cells in split)
        if len(split) > len(texts) / 2 and (is_table or unspaced or len(firsts) < len(split)):
            return "any" if is_table else mark
    has_marks = any(re.search(r'\t|[,;|](?! )|"', text.strip()) for text in texts)
    return "any" if is_table and has_marks else None


def _header_delimiter(texts: list[str], with_paths: bool) -> str | None:
    """Return the mark that splits a header, and most of the lines below it."""
    scores = {}
    for mark in "\t,;|":
        rows = [[tidy(cell).strip('"') for cell in text.split(mark)] for text in texts[: 10 * HEADER_WITHIN]]
        start = find_header(rows)
        if start is None or (mark != "\t" and any("\t" in text.strip() for text in texts[: start + 1])):
            continue
        widths = [len(row) for row in rows[start:]]
        # Among paths, a first line like "Parents, Children" is a name, which the next paths start with.
        last = mark.join(texts[start].split(mark)[-2:]).split(" - ")[-1]
        if with_paths and any(last + SEPARATOR in text for text in texts):
            continue
        if mostly((width > 1 for width in widths), 0.9 if with_paths else 0.5):
            scores[mark] = sum(width > 1 for width in widths)
    return max(scores, key=scores.__getitem__, default=None)


def _unquoted(text: str) -> str:
    """Undo the quoting that a spreadsheet gives a one-column export."""
    return text[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*+"', text) else text

"""Telling a table from plain lines, and finding its delimiter."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from ....files.delimited import split_rows
from ...graph import SEPARATOR
from ...words import mostly, tidy
from ..vocabulary import header_score
from .headers import HEADER_WITHIN, find_header
from .markers import has_paths, has_tabbed_markers, is_comment, is_outline, marker

# The text is a table, and the reader of tables can find its delimiter.
ANY = ""
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
_SAMPLE = 1_000_000


def delimiter_by_content(text: str) -> str | None:
    """Parse the text as a table with each delimiter. Return the one that gives a header, or cells of several lines."""
    if text[:5].lower().startswith(("sep=", '"sep=')):
        return ANY
    samples = {mark: _parse(text[:_SAMPLE], mark) for mark in "\t,;|"}
    headed = {mark: _merit(rows, mark) for mark, rows in samples.items()}
    if any(headed.values()):
        return max(headed, key=headed.__getitem__)
    for rows in samples.values():
        if mostly(len(cells) > 1 for cells in rows) and any("\n" in cell for cells in rows for cell in cells):
            return ANY
    return None


def _parse(text: str, mark: str) -> list[list[str]]:
    """Return the first rows that are neither blank nor comments."""
    rows = (row.values for row, _ in islice(split_rows(enumerate(io.StringIO(text)), mark), 10 * HEADER_WITHIN))
    return [cells for cells in rows if any(map(str.strip, cells)) and not is_comment(mark.join(cells))]


def _merit(rows: list[list[str]], mark: str) -> float:
    """Score the header of `rows`, or return 0 unless there is one and `mark` splits most rows from there down."""
    tidied = [list(map(tidy, cells)) for cells in rows]
    start = find_header(tidied)
    texts = [mark.join(cells) for cells in rows]
    if start is None or has_tabbed_markers(texts):
        return 0
    if mark != "\t" and any("\t" in text.strip() for text in texts[: start + 1]):
        return 0
    # A line such as "Title, description" may be a label: in an outline, far down a list, or the start of other paths.
    is_prose = start > 0 and rows[start][1].startswith(" ")
    is_nested = start > 0 and mark != "\t" and (texts[start].startswith(("  ", "\t")) or marker(texts[start]))
    last = mark.join(rows[start][-2:]).split(" - ")[-1]
    if is_nested or (is_prose and start > len(rows) / 2) or any(last + SEPARATOR in text for text in texts):
        return 0
    share = sum(len(cells) > 1 for cells in rows[start:]) / len(rows[start:])
    return header_score(tidied[start]) + share if share > (0.9 if is_prose or has_paths(texts) else 0.5) else 0


def delimiter_by_shape(lines: Sequence[tuple[int, str]], suffix: str, layout: str | None) -> str | None:
    """Return the delimiter if lines with no known header still look like a table, else None."""
    texts = [text.rstrip() for _, text in lines if not is_comment(text)]
    if has_tabbed_markers(texts):
        return None
    tabbed = ["\t" in text.strip() for text in texts]
    if mostly(tabbed, 0.3):
        return "\t"
    if layout in ("paths", "outline", "flat"):
        return None
    is_table = suffix in _TABLE_SUFFIXES or layout in ("parents", "levels", "columns", "edges", "child-parent")
    if has_paths(texts):
        # Unquoted commas in a column of paths are part of the names, unless every line has as many.
        widths = {re.sub(r'"[^"]*"', "", text).count(",") for text in texts}
        return ANY if is_table and len(widths) == 1 and widths != {0} else None
    if is_outline(lines) and not (is_table and mostly(re.search("[,;|]", text) for text in texts)):
        return None
    if any(tabbed) and not (is_table and mostly("," in text for text in texts)):
        return "\t"
    for mark in ";|,":
        split = [text.split(mark) for text in texts if mark in text]
        firsts = Counter(cells[0] for cells in split)
        unspaced = mostly(not cells[1].startswith(" ") for cells in split)
        if len(split) > len(texts) / 2 and (is_table or unspaced or len(firsts) < len(split)):
            return ANY if is_table else mark
    has_marks = any(re.search(r'\t|[,;|](?! )|"', text.strip()) for text in texts)
    return ANY if is_table and has_marks else None

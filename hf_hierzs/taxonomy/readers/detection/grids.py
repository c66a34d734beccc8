"""From the cells of a CSV file or a sheet to a table: leaving out titles, remarks and footnotes."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from ....files.delimited import Cells, Delimited, TextRows
from ....files.header import find_header, is_split_prose
from ....files.names import matching_column
from ...graph import SEPARATOR
from ...messages import refusal, some, warn
from ...words import is_code, is_sentence, loose, mostly, tidy
from ..table import LabelTable, Options, Row
from ..vocabulary import header_score, read_header
from .headless import detect_headless
from .lines import NumberedLine, detect_lines, has_paths, has_tabbed_markers, is_comment, is_outline, marker

# These do not say which end is the parent, so the rows must.
_EDGE_HEADERS = (["source", "target"], ["from", "to"], ["src", "dst"])
_PREDICATE = re.compile(r"(?:skos|rdfs?):|<?http://www.w3.org/.*(?:skos/core|rdf-schema|rdf-syntax-ns)#")


def is_table(grid: Delimited, lines: Sequence[NumberedLine], suffix: str, options: Options) -> bool:
    """Tell a table from lines whose names hold its delimiter."""
    texts = [text for _, text in lines if not is_comment(text)]
    rows = [row for row in grid.sample() if not is_comment(grid.delimiter.join(row.values))]
    split = [row.values for row in rows if len(row.values) > 1]
    is_split, is_tabbed = len(split) > len(rows) / 2, ["\t" in text.strip() for text in texts]
    if has_tabbed_markers(texts):
        return False
    if _has_header(rows, grid.delimiter, options) or (grid.delimiter == "\t" and mostly(is_tabbed, 0.3)):
        return True
    if is_split and any(row.last_line > row.line + 1 or "\n" in row.values[-1] for row in rows):
        return True
    if options.layout in ("paths", "outline", "flat") and not options.columns:
        return False
    is_declared = suffix in (".csv", ".tsv", ".tab") or options.layout not in (None, "codes")
    if has_paths(texts):
        # Unquoted commas in a column of paths are part of the names, unless every line has as many.
        return is_declared and is_split and len({len(row.values) for row in rows}) == 1
    if is_outline(lines) and not (is_declared and is_split and grid.delimiter != "\t"):
        return False
    if grid.delimiter == "\t":
        return any(is_tabbed)
    is_spaced = mostly(is_split_prose(cells[:2]) for cells in split)
    if is_split:
        return is_declared or not is_spaced or len({cells[0] for cells in split}) < len(split)
    return is_declared and any(re.search(r'[,;|](?! )|"', text) for text in texts)


def _has_header(rows: list[Cells], delimiter: str, options: Options) -> bool:
    start = _header_position(rows, options)
    if start is None:
        return False
    # A line such as "Title, description" may be a label: in an outline, far down a list, or the start of other paths.
    texts = [delimiter.join(row.values) for row in rows]
    is_prose = start > 0 and is_split_prose(rows[start].values)
    is_nested = start > 0 and delimiter != "\t" and (texts[start].startswith(("  ", "\t")) or marker(texts[start]))
    last = delimiter.join(rows[start].values[-2:]).split(" - ")[-1]
    if is_nested or (is_prose and start > len(rows) / 2) or any(last + SEPARATOR in text for text in texts):
        return False
    return mostly((len(row.values) > 1 for row in rows[start:]), 0.9 if is_prose or has_paths(texts) else 0.5)


def _header_position(rows: list[Cells], options: Options) -> int | None:
    """Find the header by the words that taxonomies have in theirs, and by those that the user stated."""
    stated = [name for name in options.columns.values() if not name.isdecimal()]
    counts = Counter(cell for cells in {tuple(map(tidy, row.values)) for row in rows} for cell in set(cells))

    def score(cells: list[str]) -> float:
        cells = [tidy(cell) for cell in cells if cell]
        if len(cells) < 2:
            return 0
        known, headers = header_score(cells), list(map(read_header, cells))
        if named := sum(matching_column(name, cells) is not None for name in stated):
            return known + 2 * named
        telling = any(h.kind in ("id", "name", "parent", "path", "description") or h.subs for h in headers)
        # "Family" and "Children" could be labels, but labels come up again in other rows and headers do not.
        if any(counts[cell] > 1 for cell in cells) and not {"parent", "child"} <= set(map(str.casefold, cells)):
            return known if telling and known >= max(3, len(cells) / 2) else 0
        has_values = any(is_code(cell) and not header.plain for cell, header in zip(cells, headers, strict=True))
        is_clear = telling and not has_values and (any(h.plain for h in headers) or all(h.kind for h in headers))
        return known if known >= 2 or (is_clear and known >= max(1, len(cells) / 4)) else 0

    above_paths = list(takewhile(lambda row: SEPARATOR not in "".join(row.values), rows))
    return find_header(above_paths, score, sure=2)


def detect_grid(cells: TextRows, options: Options) -> LabelTable:
    """Find the header, if there is one, and the rows below it that are labels."""
    table = LabelTable(cells)
    table.leave_out("comment or rule", filter(_is_remark, table.rows))
    if table.trim() < 2:
        return detect_lines(table, options.layout)
    rows = table.rows
    if len(rows[0].cells) == 3 and mostly(_PREDICATE.match(row.cells[1]) for row in rows[1:]):
        raise refusal("The rows are RDF triples. Export them as Turtle or RDF/XML, or as one row for each label.")
    if list(map(loose, rows[0].cells)) in _EDGE_HEADERS and len(rows) > 1 and not options.columns:
        table.leave_out("header", rows[:1])
        return detect_headless(table, options, headed=True)
    start = _header_position([Cells(row.line, list(row.typed)) for row in rows[:2000]], options)
    if start is None or options.layout == "columns":
        _leave_out_footer(table)
        return detect_headless(table, options)
    titles, line = rows[start].cells, rows[start].line
    if sum(len(row.filled) >= len(rows[start].filled) for row in rows[:start]) > 2:
        warn(f"Read {some(titles)} as the header, and skipped the rows above. Move any labels below it.", line)
    table.leave_out("above the header", rows[:start])
    table.leave_out("header", (row for row in rows[start:] if row.cells == titles))
    if start and titles[0]:
        # Where a header takes two rows, a column may be named in the upper one only.
        titles = [cell or above for cell, above in zip(titles, rows[start - 1].cells, strict=True)]
    _check_widths(titles, line, table.rows)
    _leave_out_footer(table)
    return table.split(_numbered_repeats(titles))


def _is_remark(row: Row) -> bool:
    """Tell whether a row is a comment, a code fence or the rule under a Markdown table's header."""
    is_rule = all(not cell.strip(" :-") for cell in row.cells)
    return is_rule or row.text.startswith("```") or (row.text.startswith("# ") and header_score(row.cells[1:]) < 1)


def _leave_out_footer(table: LabelTable) -> None:
    """Leave out the notes below a table's only empty row, and point out a lone cell there that may be one."""
    rows, gaps = table.rows, table.gaps()
    if len(gaps) != 1 or gaps[0] == 1 or any(any(row.cells[1:]) for row in rows[gaps[0] :]):
        return
    first, line = rows[gaps[0]].cells[0], rows[gaps[0]].line
    if is_sentence(first) or re.search(r":\s|^[©*]", first):
        warn(f"Skipped the notes from {first[:80]!r} on. If they are labels, remove the empty row above.", line)
        table.leave_out("note below the table", rows[gaps[0] :])
    elif gaps[0] == len(rows) - 1:
        warn(f"Read {first!r} as a label. If it is a note, remove its row.", line)


def _check_widths(titles: list[str], line: int, rows: list[Row]) -> None:
    """Refuse a few rows that run past the header: a separator inside a name has shifted their cells."""
    width = max(i for i, title in enumerate(titles) if title) + 1
    longer = [row for row in rows if any(row.cells[width:])]
    if longer and (len(longer) <= len(rows) / 2 or read_header(titles[width - 1]).kind in ("depth", "rank")):
        raise refusal(
            f"The row {some(longer[0].filled, 8)} has more cells than the header on line {line}. "
            "Put quotes round a name that holds the separator, or give every column a header.",
            longer[0].line,
        )


def _numbered_repeats(titles: list[str]) -> list[str]:
    """Name the levels of a header that repeats itself: "Code, Name, Code, Name" or "Group, Subgroup, Subgroup"."""
    kinds = [read_header(title).kind for title in titles]
    repeated = {read_header(title).kind for title, count in Counter(titles).items() if count > 1}
    if "parent" in kinds or not ("rank" in repeated or repeated >= {"id", "name"}):
        return titles
    numbered = list(titles)
    for i, kind in enumerate(kinds):
        if kind in repeated & {"id", "name", "rank", "description"}:
            level = f"Level {kinds[: i + 1].count(kind)}"
            numbered[i] = level if kind == "rank" else f"{level} {titles[i]}"
    return numbered

"""Plain text with one label a line: paths, an outline or a flat list."""

from ...messages import refusal, warn
from ...words import loose
from ..columns import Columns, Detection
from ..entries import check_count
from ..grid import Grid
from ..paths import ARROW, other_separator
from .markers import BULLET, has_paths, headings, indent, is_comment, is_outline, marker
from .outlines import detect_outline
from .prefixes import path_table

_HEADERS = {"category", "categories", "label", "labels", "topic", "topics", "path", "paths", "taxonomy"}
_HEADERS |= {"category name", "category path", "label name", "full path", "name", "code", "title"}


def detect_lines(grid: Grid, layout: str | None) -> Detection:
    """Decide on a grid of one column."""
    lines = [(row.line, row.text) for row in grid.rows]
    may_nest = not layout and not has_paths([text for _, text in lines[:2000]])
    is_nested = layout == "outline" or (may_nest and is_outline(lines))
    heading_lines = {line for line, _ in headings(lines)} if is_nested else set()
    grid.leave_out("comment", (row for row in grid.rows if is_comment(row.text) and row.line not in heading_lines))
    check_count(len(grid.rows))
    if len(grid.rows) > 2 and set(grid.rows[1].cells[0]) == {"="}:
        grid.leave_out("title", grid.rows[:2])
    if not is_nested:
        if may_nest and len({indent(row.text) for row in grid.rows}) > 1:
            row = max(grid.rows, key=lambda row: indent(row.text))
            warn(f"Read {row.cells[0]!r} as a top label. If it is a child, indent it by two spaces.", row.line)
        for row in grid.rows:
            row.typed = row.cells
    if not heading_lines:
        _leave_out_header(grid)
    texts = [row.cells[0] for row in grid.rows]
    if layout == "flat":
        return Detection("flat", Columns.derived(grid, {"name": texts}))
    if not is_nested and (layout in ("edges", "child-parent") or (not layout and _is_spaced_edges(texts))):
        words = [text.split()[:: -1 if layout == "child-parent" else 1] for text in texts]
        parents, children = [first for first, *_ in words], [tuple(rest) for _, *rest in words]
        return Detection("edges", Columns.derived(grid, {"parent": parents, "child": children}))
    if layout not in (None, "paths", "codes", "outline"):
        raise refusal(f"The layout {layout!r} needs columns, and this has one. Name the separator with --delimiter.")
    if is_nested or layout == "codes" or not (layout or any(map(ARROW.search, texts)) or other_separator(texts)):
        return detect_outline(grid)
    if all(BULLET.match(text) for text in texts):
        texts = [BULLET.sub("", text, count=1) for text in texts]
    return Detection("paths", path_table(grid, texts))


def _leave_out_header(grid: Grid) -> None:
    """Leave out a first line such as "Category" or "#version", and point out one that may be a title."""
    if len(grid.rows) < 2:
        return
    top, *rest = grid.rows
    first = top.text.strip()
    below = [_place(row.text) > _place(top.text) for row in rest]
    if any(row.text.startswith(first) for row in rest) or (below[0] and not all(below)):
        return
    set_off = rest[0].line > top.line + 1 and (all(below) or rest[-1].line - rest[0].line == len(rest) - 1)
    if loose(first) in _HEADERS or (first.startswith("#") and not any(row.text.startswith("#") for row in rest)):
        if loose(first) in ("name", "code", "title"):
            warn(f"Read {first!r} as a header. If it is a label, move it down a line.", top.line)
        grid.leave_out("header", [top])
    elif set_off and not ARROW.search(first) and not marker(first):
        if loose(rest[0].text) in _HEADERS:
            grid.leave_out("title", [top])
            _leave_out_header(grid)
        else:
            warn(f"Read {first!r} as a label. If it is a title, start its line with '# '.", top.line)


def _place(text: str) -> tuple[int, bool]:
    return indent(text), bool(BULLET.match(text.lstrip()))


def _is_spaced_edges(texts: list[str]) -> bool:
    """Tell whether the lines are like `Root A B`, `A A1 A2`: every later line starts with an earlier child."""
    rows = [text.split() for text in texts]
    if len(rows) < 2 or loose(rows[0][0]) != "root" or any(map(ARROW.search, texts)):
        return False
    children = {child for row in rows for child in row[1:]}
    return all(row[0] in children or loose(row[0]) == "root" for row in rows)

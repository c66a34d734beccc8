"""Plain text with one label a line: paths, an outline or a flat list."""

from collections.abc import Sequence
from itertools import pairwise

from ..messages import refusal, warn
from ..words import loose, mostly, tidy
from .edges import from_edges
from .entries import Entry, check_count
from .markers import BULLET, HEADING, indent, marker
from .outline import read_outline
from .paths import ARROW, from_paths, other_separator, path_rows, unify_spellings

Line = tuple[int, str]
_HEADERS = {"category", "categories", "label", "labels", "topic", "topics", "path", "paths", "taxonomy"}
_HEADERS |= {"category name", "category path", "label name", "full path", "name", "code", "title"}


def is_comment(text: str) -> bool:
    return text.strip() == "#" or text.lstrip().startswith(("# ", "## ", "// "))


def has_paths(lines: Sequence[Line]) -> bool:
    return mostly((ARROW.search(text) for _, text in lines[:2000] if not is_comment(text)), 0.3)


def is_outline(lines: Sequence[Line]) -> bool:
    """Tell whether the lines are bulleted, under headings, or indented by more than one stray space."""
    texts = [text for _, text in lines if not is_comment(text)]
    margins = [indent(text) for text in texts]
    deeper = [margin - least for least in [min(margins, default=0)] for margin in margins if margin > least]
    headings = _headings(lines)
    first = next((line for line, text in lines if not is_comment(text)), 0)
    return (
        sum(deeper) > 1
        or mostly((BULLET.match(text.lstrip()) for text in texts), 0.3)
        or len(headings) > len(texts)
        or (bool(headings) and lines[0][0] < first < headings[-1][0])
    )


def has_tabbed_markers(texts: Sequence[str]) -> bool:
    """Tell a list pasted from a word processor, which puts a tab after each bullet or number, from a table."""
    tabbed = [body for text in texts if "\t" in (body := text.strip())]
    return bool(tabbed) and all((mark := marker(body)) and "\t" not in body[mark.end() :] for body in tabbed)


def read_lines(lines: Sequence[Line], layout: str | None) -> list[Entry]:
    """Read lines that are not blank, each with its number."""
    labels = [(line, text) for line, text in lines if not is_comment(text)]
    check_count(len(labels))
    if len(labels) > 2 and set(labels[1][1].strip()) == {"="}:
        labels = labels[2:]  # an underlined title
    if layout == "outline" or (not layout and not has_paths(lines) and is_outline(lines)):
        headings = _headings(lines)
        return read_outline(sorted(labels + headings) if headings else _without_header(labels))
    if not layout and not has_paths(lines) and len({indent(text) for _, text in labels}) > 1:
        line, text = max(labels, key=lambda row: indent(row[1]))
        warn(f"Read {text.strip()!r} as a top label. If it is a child, indent it by two spaces.", line)
    labels = _without_header([(line, tidy(text)) for line, text in labels])
    texts = [text for _, text in labels]
    if layout == "flat":
        return [Entry(text, text, line=line) for line, text in labels]
    if layout in ("edges", "child-parent") or (not layout and _is_spaced_edges(texts)):
        return from_edges((line, text.split()[:: -1 if layout == "child-parent" else 1]) for line, text in labels)
    if layout not in (None, "paths", "codes"):
        raise refusal(f"The layout {layout!r} needs columns, and this has one. Name the separator with --delimiter.")
    if layout == "codes" or (not layout and not any(map(ARROW.search, texts)) and not other_separator(texts)):
        return read_outline(labels)
    if all(BULLET.match(text) for text in texts):
        labels = [(line, BULLET.sub("", text, count=1)) for line, text in labels]
    rows = path_rows(labels)
    unify_spellings(rows)
    return from_paths(rows)


def _headings(lines: Sequence[Line]) -> list[Line]:
    """Return the `#` lines that are Markdown headings rather than comments or the document's title."""
    marked = [(line, text) for line, text in lines if HEADING.fullmatch(text.strip())]
    tops = [line for line, text in marked if text.lstrip().startswith("# ")]
    if len(tops) < len(marked):
        has_title = len(tops) == 1 and tops[0] == lines[0][0]
        return [row for row in marked[has_title:] if is_comment(row[1])]
    following = {line: text for (line, _), (_, text) in pairwise(lines)}
    return marked if sum(bool(marker(following.get(line, ""))) for line in tops) > 1 else []


def _without_header(lines: list[Line]) -> list[Line]:
    """Drop a first line such as "Category" or "#version", and point out one that may be a title."""
    if len(lines) < 2:
        return lines
    (line, first), rest = lines[0], lines[1:]
    below = [_place(text) > _place(first) for _, text in rest]
    first = first.strip()
    if any(text.startswith(first) for _, text in rest) or (below[0] and not all(below)):
        return lines
    if loose(first) in _HEADERS or (first.startswith("#") and not any(text.startswith("#") for _, text in rest)):
        if loose(first) in ("name", "code", "title"):
            warn(f"Read {first!r} as a header. If it is a label, move it down a line.", line)
        return rest
    set_off = rest[0][0] > line + 1 and (all(below) or rest[-1][0] - rest[0][0] == len(rest) - 1)
    if set_off and not ARROW.search(first) and not marker(first):
        if loose(rest[0][1]) in _HEADERS:
            return _without_header(rest)
        warn(f"Read {first!r} as a label. If it is a title, start its line with '# '.", line)
    return lines


def _place(text: str) -> tuple[int, bool]:
    return indent(text), bool(BULLET.match(text.lstrip()))


def _is_spaced_edges(texts: list[str]) -> bool:
    """Tell whether the lines are like `Root A B`, `A A1 A2`: every later line starts with an earlier child."""
    rows = [text.split() for text in texts]
    if len(rows) < 2 or loose(rows[0][0]) != "root" or any(map(ARROW.search, texts)):
        return False
    children = {child for row in rows for child in row[1:]}
    return all(row[0] in children or loose(row[0]) == "root" for row in rows)

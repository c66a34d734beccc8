"""Plain text with one label a line: paths, an outline or a flat list, and what stands before each name."""

import re
from collections.abc import Sequence
from itertools import pairwise

from ...graph import SEPARATOR
from ...messages import refusal, warn
from ...words import is_sentence, loose, mostly, tidy
from ..codes import code_parents, fits_depths, is_section
from ..paths import ARROW, other_separator, path_table, split_ids
from ..table import LabelTable, Row

NumberedLine = tuple[int, str]

_HEADERS = {"category", "categories", "label", "labels", "topic", "topics", "path", "paths", "taxonomy"}
_HEADERS |= {"category name", "category path", "label name", "full path", "name", "code", "title"}
# Word's second and third bullets paste as "o" and "§", or as private characters of its symbol fonts.
_BULLET = re.compile(r"(?:[-–—]+\s+)+|[*+]+\s+|-+(?=[^\W\d_])|[•◦▪‣·○●■\uf0a7\uf0b7]\s*|[o§](?:\t|\s\s)\s*")
_NUMBER = re.compile(r"\(?(?:\d{1,3}|[a-zA-Z]|[ivxIVX]{1,5})[.)]\s+")
_HEADING = re.compile(r"(#{1,6})\s+(.*?)(?:\s+#+)?")
_INDENT = re.compile(r"(?:[\s│├└─┬]|[|`+]--|\|(?=\s))*")
_DASHES = "-*+–—"
_DESCRIBED = re.compile(r"(.{1,80}?)(?::\**| [-–—]) (.+)")
_CODED = re.compile(r"([A-Z]?\d[\d.-]*?|[A-Z](?:\.\d+)*)\.?\s+(?:[-–:]\s+)?(\S.*)")
# A depth is this many for each column of indentation, plus the steps that the line's marker adds.
_PER_COLUMN = 100


def indent(text: str) -> int:
    """Return the width of the blanks, or of the branches of a drawn tree, that `text` starts with."""
    match = _INDENT.match(text)
    return len(match[0].expandtabs(4)) if match else 0


def marker(text: str) -> re.Match[str] | None:
    return _BULLET.match(text) or _NUMBER.match(text)


def is_comment(text: str) -> bool:
    return text.strip() == "#" or text.lstrip().startswith(("# ", "## ", "// "))


def has_paths(texts: Sequence[str]) -> bool:
    return mostly((ARROW.search(text) for text in texts if not is_comment(text)), 0.3)


def is_outline(lines: Sequence[NumberedLine]) -> bool:
    """Tell whether the lines are bulleted, under headings, or indented by more than one stray space."""
    texts = [text for _, text in lines if not is_comment(text)]
    margins = [indent(text) for text in texts]
    deeper = [margin - least for least in [min(margins, default=0)] for margin in margins if margin > least]
    marked = _headings(lines)
    first = next((line for line, text in lines if not is_comment(text)), 0)
    return (
        sum(deeper) > 1
        or mostly((_BULLET.match(text.lstrip()) for text in texts), 0.3)
        or len(marked) > len(texts)
        or (bool(marked) and lines[0][0] < first < marked[-1][0])
    )


def has_tabbed_markers(texts: Sequence[str]) -> bool:
    """Tell a list pasted from a word processor, which puts a tab after each bullet or number, from a table."""
    tabbed = [body for text in texts if "\t" in (body := text.strip())]
    return bool(tabbed) and all((mark := marker(body)) and "\t" not in body[mark.end() :] for body in tabbed)


def _headings(lines: Sequence[NumberedLine]) -> list[NumberedLine]:
    """Return the `#` lines that are Markdown headings rather than comments or the document's title."""
    marked = [(line, text) for line, text in lines if _HEADING.fullmatch(text.strip())]
    tops = [line for line, text in marked if text.lstrip().startswith("# ")]
    if len(tops) < len(marked):
        has_title = len(tops) == 1 and tops[0] == lines[0][0]
        return [row for row in marked[has_title:] if is_comment(row[1])]
    following = {line: text for (line, _), (_, text) in pairwise(lines)}
    return marked if sum(bool(marker(following.get(line, ""))) for line in tops) > 1 else []


def detect_lines(table: LabelTable, layout: str | None) -> LabelTable:
    """Decide on a table of one column."""
    lines = [(row.line, row.text) for row in table.rows]
    may_nest = not layout and not has_paths([text for _, text in lines[:2000]])
    is_nested = layout == "outline" or (may_nest and is_outline(lines))
    heading_lines = {line for line, _ in _headings(lines)} if is_nested else set()
    table.leave_out("comment", (row for row in table.rows if is_comment(row.text) and row.line not in heading_lines))
    if len(table.rows) > 2 and set(table.rows[1].cells[0]) == {"="}:
        table.leave_out("title", table.rows[:2])
    if not is_nested:
        if may_nest and len({indent(row.text) for row in table.rows}) > 1:
            row = max(table.rows, key=lambda row: indent(row.text))
            warn(f"Read {row.cells[0]!r} as a top label. If it is a child, indent it by two spaces.", row.line)
        for row in table.rows:
            row.typed = row.cells
    if not heading_lines:
        _leave_out_header(table)
    texts = [row.cells[0] for row in table.rows]
    if layout == "flat":
        return table.read_as("flat", name=texts)
    if not is_nested and (layout in ("edges", "child-parent") or (not layout and _is_spaced_edges(texts))):
        words = [text.split()[:: -1 if layout == "child-parent" else 1] for text in texts]
        return table.read_as("edges", parent=[line[0] for line in words], child=[tuple(line[1:]) for line in words])
    if layout not in (None, "paths", "codes", "outline"):
        raise refusal(f"The layout {layout!r} needs columns, and this has one. Name the separator with --delimiter.")
    if is_nested or layout == "codes" or not (layout or any(map(ARROW.search, texts)) or other_separator(texts)):
        return _detect_outline(table)
    if all(_BULLET.match(text) for text in texts):
        texts = [_BULLET.sub("", text, count=1) for text in texts]
    return path_table(table, texts)


def _leave_out_header(table: LabelTable) -> None:
    """Leave out a first line such as "Category" or "#version", and point out one that may be a title."""
    if len(table.rows) < 2:
        return
    top, *rest = table.rows
    first = top.text.strip()
    below = [_place(row.text) > _place(top.text) for row in rest]
    if any(row.text.startswith(first) for row in rest) or (below[0] and not all(below)):
        return
    set_off = rest[0].line > top.line + 1 and (all(below) or rest[-1].line - rest[0].line == len(rest) - 1)
    if loose(first) in _HEADERS or (first.startswith("#") and not any(row.text.startswith("#") for row in rest)):
        if loose(first) in ("name", "code", "title"):
            warn(f"Read {first!r} as a header. If it is a label, move it down a line.", top.line)
        table.leave_out("header", [top])
    elif set_off and not ARROW.search(first) and not marker(first):
        if loose(rest[0].text) in _HEADERS:
            table.leave_out("title", [top])
            _leave_out_header(table)
        else:
            warn(f"Read {first!r} as a label. If it is a title, start its line with '# '.", top.line)


def _place(text: str) -> tuple[int, bool]:
    return indent(text), bool(_BULLET.match(text.lstrip()))


def _is_spaced_edges(texts: list[str]) -> bool:
    """Tell whether the lines are like `Root A B`, `A A1 A2`: every later line starts with an earlier child."""
    rows = [text.split() for text in texts]
    if len(rows) < 2 or loose(rows[0][0]) != "root" or any(map(ARROW.search, texts)):
        return False
    children = {child for row in rows for child in row[1:]}
    return all(row[0] in children or loose(row[0]) == "root" for row in rows)


def _detect_outline(table: LabelTable) -> LabelTable:
    """Decide on indented, bulleted, numbered or Markdown lines. With none of these, they are a flat list."""
    bodies = {row: row.text.expandtabs(4)[indent(row.text) :].strip() for row in table.rows}
    if coded := _detect_coded(table, list(bodies.values())):
        return coded
    prose = _paragraphs(bodies) if any(map(_HEADING.fullmatch, bodies.values())) else set()
    labels = [body for row, body in bodies.items() if row not in prose]
    numbered = mostly((marker(body) or _HEADING.fullmatch(body) for body in labels), 0.6)
    # Where lines are indented, that alone decides.
    by_style = len({indent(row.text) for row in table.rows}) == 1
    styles: dict[str, str] = {}
    names, depths, rules = [], [], []
    paragraphs: list[list[str]] = [[]]  # those above the first label, then those of each label
    for row, body in bodies.items():
        if row in prose:
            paragraphs[-1].append(tidy(body))  # it says what the line above it means
            continue
        depth = indent(row.text) * _PER_COLUMN
        if heading := _HEADING.fullmatch(body):
            depth, body, styles = len(heading[1]) - 7, heading[2], {}
        elif mark := marker(body) if numbered else _BULLET.match(body):
            # A marked line is one step in from a plain line at the same margin.
            depth += _marker_depth(mark[0], styles if by_style else None)
            body = body[mark.end() :]
        else:
            styles = {}
        body = re.sub(r"^\[(.+)\]\(\S*\)$", r"\1", body)
        name = tidy(re.sub(r"^\*\*(.+?):?\*\*$", r"\1", body.removesuffix(":")))
        if name.strip("-=_*"):
            names.append(name)
            depths.append(str(depth))
            paragraphs.append([])
        else:
            rules.append(row)
    table.leave_out("paragraph", prose)
    table.leave_out("rule", rules)
    ids, unprefixed = split_ids(names)
    ids, names = (ids, unprefixed) if all(ids) else ([""] * len(names), names)
    names, descriptions = _split_descriptions(names, [" ".join(lines) for lines in paragraphs[1:]])
    roles = {"name": names, "description": descriptions, "depth": depths} | ({"id": ids} if any(ids) else {})
    return table.read_as("outline" if len(set(depths)) > 1 else "flat", **roles)


def _marker_depth(mark: str, styles: dict[str, str] | None) -> int:
    """Return how many steps a marker puts its line in: one, or for "--" and "— —" one for each dash.

    In a list with no indentation, "a." after "1." is one step further in. There `styles` is kept up to date with the
    open styles from the top down, each with its last count.
    """
    steps = max(sum(map(mark.count, _DASHES)), 1)
    if styles is None:
        return steps
    mark = mark.strip()
    count = mark.strip("().")
    if count == mark:
        style = "-" if mark[0] in _DASHES else mark
    elif count.isdecimal():
        style = mark.replace(count, "1")
    else:
        letter, roman = (mark.replace(count, first) for first in ("ai" if count.islower() else "AI"))
        follows = len(count) == 1 and styles.get(letter) == chr(ord(count) - 1)  # "i." after "h."
        style = letter if follows or count.strip("ivxIVX") else roman
    while style in styles:
        styles.popitem()
    styles[style] = count
    return steps + len(styles)


def _paragraphs(bodies: dict[Row, str]) -> set[Row]:
    """Return the lines of Markdown prose: unmarked ones that run from the start of a sentence to a full stop."""
    prose: set[Row] = set()
    run: list[Row] = []
    for row, body in bodies.items():
        if marker(body) or _HEADING.fullmatch(body):
            run = []
        elif run and run[-1].line == row.line - 1:
            run.append(row)
        else:
            run = [row] if is_sentence(body) and not _DESCRIBED.fullmatch(body) else []
        if body.endswith("."):
            prose.update(run)
            run = []
    return prose


def _split_descriptions(names: list[str], descriptions: list[str]) -> tuple[list[str], list[str]]:
    """Read `Refund: the customer wants money back` as a name and a description, if many lines are like it.

    One such line is enough for all that go on after a colon in lower case, as a title with a subtitle does not.
    """
    found = {i: match for i, name in enumerate(names) if (match := _DESCRIBED.fullmatch(name))}
    many = sum(is_sentence(match[2]) for match in found.values()) > len(names) / 3
    notes = {i for i, match in found.items() if match[2][0].islower() and names[i][match.end(1)] == ":"}
    has_notes = any(is_sentence(found[i][2]) for i in notes)
    for i, match in found.items():
        if many or (has_notes and i in notes):
            names[i], descriptions[i] = match[1].strip("* "), match[2].strip("* ")
    return names, descriptions


def _detect_coded(table: LabelTable, bodies: Sequence[str]) -> LabelTable | None:
    """Recognise lines like `1.2 Refund` whose codes nest. A plain line among them is under the code above it."""
    matches = list(map(_CODED.fullmatch, bodies))
    codes = [match[1] for match in matches if match]
    if not codes or (len(set(codes)) < len(codes) and any(map(is_section, codes))):
        return None  # "A.", "1.", "B.", "1." count items and are no ids
    margins = [indent(row.text) for row in table.rows]
    parents = code_parents(codes) if _may_nest(codes) or len(set(margins)) > 1 else {}
    ids = [match[1] if match else "" for match in matches]
    names = [tidy(match[2] if match else body) for match, body in zip(matches, bodies, strict=True)]
    margin_of = dict(zip(ids, margins, strict=True))
    is_indented = mostly(margin_of[code] > margin_of[parent] for code, parent in parents.items())
    if not _may_nest(codes) and not (is_indented and len(set(codes)) == len(codes) < 3 * len(parents)):
        return None
    if parents and all(matches):
        fits = not is_indented or fits_depths(ids, parents, margins)
        depths = {"depth": list(map(str, margins))} if is_indented else {}
        return table.read_as("codes" if fits else "outline", id=ids, name=names, **depths)
    if is_indented and mostly(matches):
        return _with_plain_lines(table, ids, names, parents, margins)
    is_plain = len(set(margins)) == 1 and not any(map(_BULLET.match, bodies))
    is_dotted = sum("." in code for code in parents) >= max(2, len(codes) / 3)
    if not is_plain or not (is_dotted or (len(parents) > len(codes) / 2 and mostly(matches, 0.9))):
        return None
    row = next(row for row, match in zip(table.rows, matches, strict=True) if not match)
    warn(
        f"Read lines with no code, such as {row.cells[0]!r}, as children of the code above. "
        "To keep every line whole, use --layout flat.",
        row.line,
    )
    return _with_plain_lines(table, ids, names, parents, [0 if match else 1 for match in matches])


def _with_plain_lines(
    table: LabelTable, codes: list[str], names: list[str], parents: dict[str, str], margins: list[int]
) -> LabelTable:
    """Place the lines with no code by their `margins`. Such a line may group the children of its own parent."""
    links: dict[str, str] = {}
    ids, above = [], [(-1, "")]  # the margin and id of each open line
    for code, name, margin in zip(codes, names, margins, strict=True):
        while above[-1][0] >= margin:
            above.pop()
        outer = above[-1][1]
        ids.append(code or (outer + SEPARATOR + name if outer else name))
        links[ids[-1]] = outer if code not in parents or links.get(outer) == parents[code] else parents[code]
        above.append((margin, ids[-1]))
    return table.read_as("parents", id=ids, name=names, parent=[links[label] for label in ids])


def _may_nest(codes: list[str]) -> bool:
    """Tell codes from numbers that count lines or begin names, as in "3 wheelers" and "35 mm film"."""
    if any("." in code for code in codes):
        return True
    if codes and is_section(codes[0]) and all(len(code) > 1 or is_section(code) for code in codes):
        return True
    heads = {code[0] for code in codes if code.endswith("00") and not code[1:].strip("0")}
    padded = sum(code.endswith("00") for code in codes) > 1 and heads == {code[0] for code in codes}
    return codes == sorted(set(codes)) and (padded or len(set(map(len, codes))) > 1)

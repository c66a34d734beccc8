"""Outlines: making out each line's depth, id, name and description."""

import re
from collections.abc import Sequence

from ...graph import SEPARATOR
from ...messages import warn
from ...words import is_sentence, mostly, tidy
from ..codes import code_parents, is_section
from ..columns import Columns, Detection
from ..grid import Grid, GridRow
from .markers import BULLET, HEADING, Styles, indent, marker, repeats
from .prefixes import split_ids

_DESCRIBED = re.compile(r"(.{1,80}?)(?::\**| [-–—]) (.+)")
_CODED = re.compile(r"([A-Z]?\d[\d.-]*?|[A-Z](?:\.\d+)*)\.?\s+(?:[-–:]\s+)?(\S.*)")
# A depth is this many for each column of indentation, plus the steps that the line's marker adds.
_PER_COLUMN = 100


def detect_outline(grid: Grid) -> Detection:
    """Decide on indented, bulleted, numbered or Markdown lines. With none of these, they are a flat list."""
    bodies = {row: row.text.expandtabs(4)[indent(row.text) :].strip() for row in grid.rows}
    if coded := _detect_coded(grid, list(bodies.values())):
        return coded
    prose = _paragraphs(bodies) if any(map(HEADING.fullmatch, bodies.values())) else set()
    numbered = mostly(
        (marker(body) or HEADING.fullmatch(body) for row, body in bodies.items() if row not in prose), 0.6
    )
    # Where lines are indented, that alone decides.
    by_style = len({indent(row.text) for row in grid.rows}) == 1
    styles = Styles()
    names, depths, rules = [], [], []
    paragraphs: list[list[str]] = [[]]  # those above the first label, then those of each label
    for row, body in bodies.items():
        if row in prose:
            paragraphs[-1].append(tidy(body))  # it says what the line above it means
            continue
        depth = indent(row.text) * _PER_COLUMN
        if heading := HEADING.fullmatch(body):
            depth, body, styles = len(heading[1]) - 7, heading[2], Styles()
        elif mark := marker(body) if numbered else BULLET.match(body):
            # A marked line is one step in from a plain line at the same margin.
            depth += repeats(mark[0]) + (styles.depth(mark[0]) if by_style else 0)
            body = body[mark.end() :]
        else:
            styles = Styles()
        body = re.sub(r"^\[(.+)\]\(\S*\)$", r"\1", body)
        name = tidy(re.sub(r"^\*\*(.+?):?\*\*$", r"\1", body.removesuffix(":")))
        if name.strip("-=_*"):
            names.append(name)
            depths.append(str(depth))
            paragraphs.append([])
        else:
            rules.append(row)
    grid.leave_out("paragraph", prose)
    grid.leave_out("rule", rules)
    ids, unprefixed = split_ids(names)
    ids, names = (ids, unprefixed) if all(ids) else ([""] * len(names), names)
    names, descriptions = _split_descriptions(names, [" ".join(lines) for lines in paragraphs[1:]])
    roles = {"name": names, "description": descriptions, "depth": depths} | ({"id": ids} if any(ids) else {})
    return Detection("outline" if len(set(depths)) > 1 else "flat", Columns.derived(grid, roles))


def _paragraphs(bodies: dict[GridRow, str]) -> set[GridRow]:
    """Return the lines of Markdown prose: unmarked ones that run from the start of a sentence to a full stop."""
    prose: set[GridRow] = set()
    run: list[GridRow] = []
    for row, body in bodies.items():
        if marker(body) or HEADING.fullmatch(body):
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

    A lone line is split too when it goes on after a colon in lower case, as a title with a subtitle does not.
    """
    found = {i: match for i, name in enumerate(names) if (match := _DESCRIBED.fullmatch(name))}
    many = sum(is_sentence(match[2]) for match in found.values()) > len(names) / 3
    for i, match in found.items():
        if many or (is_sentence(match[2]) and match[2][0].islower() and names[i][match.end(1)] == ":"):
            names[i], descriptions[i] = match[1].strip("* "), match[2].strip("* ")
    return names, descriptions


def _detect_coded(grid: Grid, bodies: Sequence[str]) -> Detection | None:
    """Recognise lines like `1.2 Refund` whose codes nest. A plain line among them is under the code above it."""
    matches = list(map(_CODED.fullmatch, bodies))
    codes = [match[1] for match in matches if match]
    if not codes or (len(set(codes)) < len(codes) and any(map(is_section, codes))):
        return None  # "A.", "1.", "B.", "1." count items and are no ids
    parents = code_parents(codes) if _may_nest(codes) else {}
    roles = {
        "id": [match[1] if match else "" for match in matches],
        "name": [tidy(match[2] if match else body) for match, body in zip(matches, bodies, strict=True)],
    }
    if parents and all(matches):
        return Detection("codes", Columns.derived(grid, roles))
    is_plain = len({indent(row.text) for row in grid.rows}) == 1 and not any(map(BULLET.match, bodies))
    if not is_plain or sum("." in code for code in parents) < max(2, len(codes) / 3):
        return None
    row = next(row for row, match in zip(grid.rows, matches, strict=True) if not match)
    warn(
        f"Read lines with no code, such as {row.cells[0]!r}, as children of the code above. "
        "To keep every line whole, use --layout flat.",
        row.line,
    )
    ids, links, above = [], [], ""
    for code, name in zip(roles["id"], roles["name"], strict=True):
        ids.append(code or (above + SEPARATOR + name if above else name))
        links.append(parents.get(code, "") if code else above)
        above = code or above
    return Detection("parents", Columns.derived(grid, roles | {"id": ids, "parent": links}))


def _may_nest(codes: list[str]) -> bool:
    """Tell codes from numbers that count lines or begin names, as in "3 wheelers" and "35 mm film"."""
    if any("." in code for code in codes):
        return True
    if codes and is_section(codes[0]) and all(len(code) > 1 or is_section(code) for code in codes):
        return True
    heads = {code[0] for code in codes if code.endswith("00") and not code[1:].strip("0")}
    padded = sum(code.endswith("00") for code in codes) > 1 and heads == {code[0] for code in codes}
    return codes == sorted(set(codes)) and (padded or len(set(map(len, codes))) > 1)

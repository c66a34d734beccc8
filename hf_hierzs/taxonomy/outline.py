"""Outlines: a label's parent is the nearest line above it that is indented less."""

import re
from collections.abc import Iterable, Sequence

from .codes import code_parents, is_section, link_codes
from .entries import Entry, check_step
from .messages import refusal, warn
from .paths import PathRow, from_paths, split_ids
from .words import is_sentence, mostly, tidy

BULLET = re.compile(r"(?:[-*+–—]+\s+|[•◦▪‣·○●■]\s*)")
HEADING = re.compile(r"(#{1,6})\s+(.*?)(?:\s+#+)?")
_NUMBER = re.compile(r"\(?(?:\d{1,3}|[a-zA-Z]|[ivxIVX]{1,5})[.)]\s+")
_INDENT = re.compile(r"(?:[\s│├└─┬]|[|`+]--|\|(?=\s))*")
_DESCRIBED = re.compile(r"(.{1,80}?)(?::\**| [-–—]) (.+)")
_CODED = re.compile(r"([A-Z]?\d[\d.-]*?|[A-Z])\.?\s+(?:[-–:]\s+)?(\S.*)")


def indent(text: str) -> int:
    """Return the width of the blanks, or of the branches of a drawn tree, that `text` starts with."""
    match = _INDENT.match(text)
    return len(match[0].expandtabs(4)) if match else 0


def nest(items: Iterable[tuple[tuple[int, ...], Entry]]) -> list[PathRow]:
    """Turn entries in reading order, each with how far in it stands, into paths."""
    above: list[tuple[tuple[int, ...], str]] = []
    rows = []
    for position, entry in items:
        passed = None
        while above and above[-1][0] >= position:
            passed = above.pop()[0]
        if passed is not None and passed != position and passed[:-1] == position[:-1]:
            raise refusal(
                f"The indentation of {entry.name!r} matches no line above it. Line it up with its siblings.", entry.line
            )
        above.append((position, entry.name))
        check_step(entry.name, len(above), entry.line)
        rows.append(PathRow(tuple(name for _, name in above), entry))
    return rows


def read_outline(lines: Sequence[tuple[int, str]]) -> list[Entry]:
    """Read indented, bulleted, numbered or Markdown lines."""
    bodies = [text.expandtabs(4)[indent(text) :].strip() for _, text in lines]
    if coded := _read_numbered([(line, body) for (line, _), body in zip(lines, bodies, strict=True)]):
        return coded
    numbered = mostly((_NUMBER.match(body) or BULLET.match(body) or HEADING.fullmatch(body) for body in bodies), 0.6)
    has_headings = any(map(HEADING.fullmatch, bodies))
    # "a." is one step in from "1." at the same margin. Where the lines are indented, that alone decides.
    styles: list[str] | None = [] if len({indent(text) for _, text in lines}) == 1 else None
    items: list[tuple[tuple[int, ...], Entry]] = []
    for (line, text), body in zip(lines, bodies, strict=True):
        if heading := HEADING.fullmatch(body):
            position, body = (0, len(heading[1]), 0), heading[2]
        elif bullet := BULLET.match(body) or (_NUMBER.match(body) if numbered else None):
            # A bullet is one step in from a plain line at the same margin, and "--" one step in from "-".
            marks = len(bullet[0].strip()) if bullet[0][0] in "-*+" else 1
            if styles is not None and bullet.re is _NUMBER:
                marks = _numbering_depth(bullet[0], styles)
            position, body = (1, 0, indent(text) * 100 + marks), body[bullet.end() :]
        elif has_headings and body.endswith(".") and is_sentence(body) and not _DESCRIBED.fullmatch(body):
            if items:  # a paragraph says what the line above it means
                items[-1][1].description = f"{items[-1][1].description} {tidy(body)}".lstrip()
            continue
        else:
            position = (1, 0, indent(text) * 100)
        name = tidy(re.sub(r"^\*\*(.+?):?\*\*$", r"\1", body.removesuffix(":")))
        if name.strip("-=_*"):
            items.append((position, Entry("", name, line=line)))
    ids, names = split_ids([entry.name for _, entry in items])
    if all(ids):
        for (_, entry), label_id, name in zip(items, ids, names, strict=True):
            entry.id, entry.name = label_id, name
    _split_descriptions([entry for _, entry in items])
    rows = nest(items)
    is_sole_top = len(rows) > 2 and all(len(row.steps) > 1 for row in rows[1:])
    if is_sole_top and items[0][0] == (1, 0, 0) and rows[1].entry.line > rows[0].entry.line + 1:
        warn(f"Read {rows[0].steps[0]!r} as a label. If it is a title, start its line with '# '.", rows[0].entry.line)
    return from_paths(rows)


def _numbering_depth(number: str, styles: list[str]) -> int:
    """Return how deep `number` stands, given the `styles` of numbering that are open, which it updates."""
    mark = number.strip("(). \t")
    style = "1" if mark.isdecimal() else "a" if mark.islower() else "A"
    if style in styles:
        del styles[styles.index(style) :]
    styles.append(style)
    return len(styles)


def _split_descriptions(entries: list[Entry]) -> None:
    """Read `Refund: the customer wants money back` as a name and a description, if many lines are like it.

    A lone line is split too when it goes on after a colon in lower case, as a title with a subtitle does not.
    """
    found = [(entry, match) for entry in entries if (match := _DESCRIBED.fullmatch(entry.name))]
    many = sum(is_sentence(match[2]) for _, match in found) > len(entries) / 3
    for entry, match in found:
        if many or (is_sentence(match[2]) and match[2][0].islower() and entry.name[match.end(1)] == ":"):
            entry.name, entry.description = match[1].strip("* "), match[2].strip("* ")


def _read_numbered(lines: list[tuple[int, str]]) -> list[Entry]:
    """Read lines like `1.2 Refund` by their codes, if all are such and the codes nest."""
    entries = []
    for line, text in lines:
        if not (match := _CODED.fullmatch(text)):
            return []
        entries.append(Entry(match[1], tidy(match[2]), line=line))
    codes = [entry.id for entry in entries]
    in_tree_order = codes == sorted(set(codes)) and len(set(map(len, codes))) > 1
    if len(set(codes)) < len(codes) and any(map(is_section, codes)):
        return []  # "A.", "1.", "B.", "1." count items and are no ids
    padded = codes == sorted(set(codes)) and sum(code.endswith("00") for code in codes) > 1
    padded = padded and {code[0] for code in codes} == {code[0] for code in codes if not code[1:].strip("0")}
    sections = is_section(codes[0]) and any(len(code) > 1 and code[0] == "0" for code in codes) if codes else False
    parents = code_parents(codes) if in_tree_order or padded or sections or any("." in code for code in codes) else {}
    return link_codes(entries, parents) if parents else []

"""Outlines: a label's parent is the nearest line above it that is indented less."""

import re
from collections.abc import Iterable, Sequence

from ..messages import refusal
from ..words import is_sentence, mostly, tidy
from .codes import code_parents, is_section, link_codes
from .entries import Entry, check_step
from .markers import BULLET, HEADING, Styles, indent, marker, repeats
from .paths import PathRow, from_paths, split_ids

_DESCRIBED = re.compile(r"(.{1,80}?)(?::\**| [-–—]) (.+)")
_CODED = re.compile(r"([A-Z]?\d[\d.-]*?|[A-Z])\.?\s+(?:[-–:]\s+)?(\S.*)")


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
    bodies = [(line, text.expandtabs(4)[indent(text) :].strip()) for line, text in lines]
    if coded := _read_numbered(bodies):
        return coded
    prose = _paragraphs(bodies) if any(HEADING.fullmatch(body) for _, body in bodies) else set()
    numbered = mostly((marker(body) or HEADING.fullmatch(body) for line, body in bodies if line not in prose), 0.6)
    # Where lines are indented, that alone decides.
    by_style = len({indent(text) for _, text in lines}) == 1
    styles = Styles()
    items: list[tuple[tuple[int, ...], Entry]] = []
    for (_, text), (line, body) in zip(lines, bodies, strict=True):
        if line in prose:
            if items:  # a paragraph says what the line above it means
                items[-1][1].description = f"{items[-1][1].description} {tidy(body)}".lstrip()
            continue
        if heading := HEADING.fullmatch(body):
            position, body, styles = (0, len(heading[1]), 0), heading[2], Styles()
        elif mark := marker(body) if numbered else BULLET.match(body):
            # A marked line is one step in from a plain line at the same margin.
            steps = repeats(mark[0]) + (styles.depth(mark[0]) if by_style else 0)
            position, body = (1, 0, indent(text) * 100 + steps), body[mark.end() :]
        else:
            position, styles = (1, 0, indent(text) * 100), Styles()
        body = re.sub(r"^\[(.+)\]\(\S*\)$", r"\1", body)
        name = tidy(re.sub(r"^\*\*(.+?):?\*\*$", r"\1", body.removesuffix(":")))
        if name.strip("-=_*"):
            items.append((position, Entry("", name, line=line)))
    ids, names = split_ids([entry.name for _, entry in items])
    if all(ids):
        for (_, entry), label_id, name in zip(items, ids, names, strict=True):
            entry.id, entry.name = label_id, name
    _split_descriptions([entry for _, entry in items])
    return from_paths(nest(items))


def _paragraphs(bodies: Sequence[tuple[int, str]]) -> set[int]:
    """Return the lines of Markdown prose: unmarked ones that run from the start of a sentence to a full stop."""
    prose: set[int] = set()
    run: list[int] = []
    for line, body in bodies:
        if marker(body) or HEADING.fullmatch(body):
            run = []
        elif run and run[-1] == line - 1:
            run.append(line)
        else:
            run = [line] if is_sentence(body) and not _DESCRIBED.fullmatch(body) else []
        if body.endswith("."):
            prose.update(run)
            run = []
    return prose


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
    if len(set(codes)) < len(codes) and any(map(is_section, codes)):
        return []  # "A.", "1.", "B.", "1." count items and are no ids
    parents = code_parents(codes) if _may_nest(codes) else {}
    return link_codes(entries, parents) if parents else []


def _may_nest(codes: list[str]) -> bool:
    """Tell codes from numbers that count lines or begin names, as in "3 wheelers" and "35 mm film"."""
    if any("." in code for code in codes):
        return True
    if codes and is_section(codes[0]) and all(len(code) > 1 or is_section(code) for code in codes):
        return True
    heads = {code[0] for code in codes if code.endswith("00") and not code[1:].strip("0")}
    padded = sum(code.endswith("00") for code in codes) > 1 and heads == {code[0] for code in codes}
    return codes == sorted(set(codes)) and (padded or len(set(map(len, codes))) > 1)

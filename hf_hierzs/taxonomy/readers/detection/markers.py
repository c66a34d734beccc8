"""What stands before a name in a list: indentation, a bullet, a number or a heading's `#`."""

import re
from collections.abc import Sequence
from itertools import pairwise

from ...words import mostly
from ..paths import ARROW

NumberedLine = tuple[int, str]

# Word's second and third bullets paste as "o" and "§", or as private characters of its symbol fonts.
BULLET = re.compile(r"(?:[-–—]+\s+)+|[*+]+\s+|-+(?=[^\W\d_])|[•◦▪‣·○●■\uf0a7\uf0b7]\s*|[o§](?:\t|\s\s)\s*")
NUMBER = re.compile(r"\(?(?:\d{1,3}|[a-zA-Z]|[ivxIVX]{1,5})[.)]\s+")
HEADING = re.compile(r"(#{1,6})\s+(.*?)(?:\s+#+)?")
_INDENT = re.compile(r"(?:[\s│├└─┬]|[|`+]--|\|(?=\s))*")
_DASHES = "-*+–—"


def indent(text: str) -> int:
    """Return the width of the blanks, or of the branches of a drawn tree, that `text` starts with."""
    match = _INDENT.match(text)
    return len(match[0].expandtabs(4)) if match else 0


def marker(text: str) -> re.Match[str] | None:
    return BULLET.match(text) or NUMBER.match(text)


def repeats(mark: str) -> int:
    """Return 2 for "--" or "— —", which stand one step in from "-", and 1 for any other marker."""
    return max(sum(map(mark.count, _DASHES)), 1)


def is_comment(text: str) -> bool:
    return text.strip() == "#" or text.lstrip().startswith(("# ", "## ", "// "))


def has_paths(texts: Sequence[str]) -> bool:
    return mostly((ARROW.search(text) for text in texts if not is_comment(text)), 0.3)


def is_outline(lines: Sequence[NumberedLine]) -> bool:
    """Tell whether the lines are bulleted, under headings, or indented by more than one stray space."""
    texts = [text for _, text in lines if not is_comment(text)]
    margins = [indent(text) for text in texts]
    deeper = [margin - least for least in [min(margins, default=0)] for margin in margins if margin > least]
    marked = headings(lines)
    first = next((line for line, text in lines if not is_comment(text)), 0)
    return (
        sum(deeper) > 1
        or mostly((BULLET.match(text.lstrip()) for text in texts), 0.3)
        or len(marked) > len(texts)
        or (bool(marked) and lines[0][0] < first < marked[-1][0])
    )


def has_tabbed_markers(texts: Sequence[str]) -> bool:
    """Tell a list pasted from a word processor, which puts a tab after each bullet or number, from a table."""
    tabbed = [body for text in texts if "\t" in (body := text.strip())]
    return bool(tabbed) and all((mark := marker(body)) and "\t" not in body[mark.end() :] for body in tabbed)


def headings(lines: Sequence[NumberedLine]) -> list[NumberedLine]:
    """Return the `#` lines that are Markdown headings rather than comments or the document's title."""
    marked = [(line, text) for line, text in lines if HEADING.fullmatch(text.strip())]
    tops = [line for line, text in marked if text.lstrip().startswith("# ")]
    if len(tops) < len(marked):
        has_title = len(tops) == 1 and tops[0] == lines[0][0]
        return [row for row in marked[has_title:] if is_comment(row[1])]
    following = {line: text for (line, _), (_, text) in pairwise(lines)}
    return marked if sum(bool(marker(following.get(line, ""))) for line in tops) > 1 else []


class Styles:
    """Follows the markers of a list with no indentation, where "a." after "1." is one step in."""

    def __init__(self) -> None:
        self._open: dict[str, str] = {}  # from the top down, each style with its last count

    def depth(self, mark: str) -> int:
        """Return how deep the next line stands, from 1, given its marker."""
        mark = mark.strip()
        count = mark.strip("().")
        if mark[0] in _DASHES:
            style = "-"
        elif count == mark:
            style = mark
        elif count.isdecimal():
            style = mark.replace(count, "1")
        else:
            letter, roman = (mark.replace(count, first) for first in ("ai" if count.islower() else "AI"))
            follows = len(count) == 1 and self._open.get(letter) == chr(ord(count) - 1)  # "i." after "h."
            style = letter if follows or count.strip("ivxIVX") else roman
        while style in self._open:
            self._open.popitem()
        self._open[style] = count
        return len(self._open)

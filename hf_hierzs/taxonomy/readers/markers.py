"""What stands before a name in a list: indentation, a bullet, a number or a heading's `#`."""

import re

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

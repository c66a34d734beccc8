"""Hierarchies that live in the codes: `01.1` under `01`, `311` under `31-33`, `1100` under `1000`."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from ..messages import refusal
from ..words import is_code, mostly
from .entries import Entry

_MARKS = re.compile(r"::|[./:_ -]")
_RANGE = re.compile(r"([A-Z]?\d+) ?[-–] ?([A-Z]?\d+)")
_SECTION = re.compile(r"[A-Z]|[IVX]+")
_ROMAN = re.compile(r"[IVX]+")
_DOTTED = re.compile(r"\d+(?:\.\d+)+")
_WILDCARD = re.compile(r"(\d.*?)-?[xX]{2,}")
_MAX_RANGES = 1_000
_MAX_CODE = 200


def is_section(text: str) -> bool:
    """Tell whether `text` is a capital letter or a Roman numeral, which many schemes give their top level."""
    return _SECTION.fullmatch(text) is not None


def is_coded(text: str) -> bool:
    return is_code(text) or is_section(text)


def fits_depths(cells: list[str], parents: Mapping[str, str], depths: Sequence[int]) -> bool:
    """Tell whether every row has a code, and each is deeper than its parent or else at the top."""
    depth, top = dict(zip(cells, depths, strict=True)), min(depths)
    return all(cells) and all(depth[parents[c]] < depth[c] if c in parents else depth[c] == top for c in depth)


def nesting(cells: list[str], depths: Sequence[int]) -> dict[str, str]:
    """Return each code's parent if the codes nest by design, and nothing if one only happens to start with another."""
    codes = [code for code in cells if code]
    parents = {} if _is_serial(codes) else code_parents(codes)
    if not parents or (depths and fits_depths(cells, parents, depths)):
        return parents
    if all(code.isdecimal() for code in codes):
        shortest = min(map(len, codes))
        longer = [code for code in codes if len(code) > shortest]
        return parents if not longer or mostly((code in parents for code in longer), 0.7) else {}
    # Slugs such as "art" and "artists" nest by accident; "art.modern" and "A01" do not.
    marked = mostly(not child[len(parent) :][:1].isalnum() for child, parent in parents.items())
    is_design = (marked and len(parents) >= len(codes) / 3) or mostly((is_code(c) or c.isupper() for c in codes), 0.7)
    return parents if is_design else {}


def may_be_row_numbers(cells: list[str]) -> bool:
    """Tell whether the ids are plain numbers, not in the order of a tree, which often nest by accident."""
    codes = [code for code in cells if code]
    in_tree_order = codes == sorted(codes) and codes != sorted(codes, key=lambda code: (len(code), code))
    return all(c.isdecimal() and c[0] != "0" for c in codes) and not in_tree_order


def _is_serial(codes: Sequence[str]) -> bool:
    """Tell whether the codes just count rows, so that 12 is not a child of 1."""
    digits = [re.sub(r"^\D+", "", code) for code in codes]
    prefixes = {code.rstrip("0123456789") for code in codes}
    if len(prefixes) > 1 or not all(part.isdecimal() and len(part) < 19 for part in digits):
        return False
    numbers = sorted(map(int, digits))
    steps = [after - before for before, after in pairwise(numbers)]
    padded = len({len(part) for part in digits}) > 1 and any(len(part) > 1 and part[0] == "0" for part in digits)
    even = len(set(steps)) == 1 and (len(steps) > 1 or steps == [1])
    return not padded and (even or ({8, 9, 10, 11} <= set(numbers) and mostly((step == 1 for step in steps), 0.7)))


def code_parents(codes: Sequence[str]) -> dict[str, str]:
    """Return each code's parent code, for those that have one. The result is empty if nothing nests."""
    codes = [code for code in dict.fromkeys(codes) if code]
    if not codes or max(map(len, codes)) > _MAX_CODE:
        return {}
    keys = dict(zip(_keys(codes), codes, strict=True))
    ranges = _ranges(keys)
    plain = [key for key in keys if key not in ranges]
    has_marks = any(map(_MARKS.search, plain)) and not any(map(_WILDCARD.fullmatch, codes))
    by_segment = has_marks and not _tails_nest(plain)
    # Where the only letters are Roman numerals, II is not under I.
    are_numerals = all(_ROMAN.fullmatch(key) for key in keys if key.isalpha())
    parents = {}
    for key in keys:
        if are_numerals and key.isalpha():
            continue
        ends = [mark.start() for mark in _MARKS.finditer(key)] if by_segment else range(1, len(key))
        above = None if key in ranges else next((key[:end] for end in reversed(ends) if key[:end] in keys), None)
        low, high = ranges.get(key, (key, key))
        around = (name for name, (a, b) in ranges.items() if name != key and a <= low[: len(a)] and high[: len(b)] <= b)
        if above := above or next(around, None):
            parents[keys[key]] = keys[above]
    return parents | _sections(codes, parents)


def link_codes(entries: list[Entry]) -> list[Entry]:
    """Give `entries` the parents that their ids imply, refusing a code whose parent has no row."""
    parents = code_parents([entry.id for entry in entries])
    top = [entry for entry in entries if entry.id not in parents]
    inner = set(parents.values())
    shape = max((_shape(entry.id) for entry in top if entry.id in inner), default=None)
    below = {_shape(code) for code in parents}
    for entry in top:
        marks, length = _shape(entry.id)
        deeper = shape and (marks > shape[0] or (length > shape[1] and not any(count for count, _ in below)))
        if deeper and ((marks, length) in below or (_DOTTED.fullmatch(entry.id) and shape and marks > shape[0])):
            raise refusal(
                f"The code {entry.id!r} ({entry.name}) has no parent: no other code is the start of it. "
                "Add the parent's row, or correct the code; a spreadsheet may have dropped zeros.",
                entry.line,
            )
    for entry in entries:
        entry.parents = [parents[entry.id]] if entry.id in parents else []
    return entries


def _shape(code: str) -> tuple[int, int]:
    first = found[1] if (found := _RANGE.fullmatch(code)) and len(found[1]) == len(found[2]) else code.rstrip(".")
    return len(_MARKS.findall(first)), len(first)


def _keys(codes: list[str]) -> list[str]:
    """Strip what only pads a code: a final dot, the `xx` of `11xx`, or the zeros that fill codes to one width."""
    keys = [code.rstrip(".") for code in codes]
    if len({len(key) for key in keys}) == 1 and all(re.fullmatch(r"[\d.-]+", key) for key in keys):
        keys = _unpadded(keys)
    elif all("." in key for key in keys):
        keys = [re.sub(r"^(\w+)\.0+$", r"\1", key) for key in keys]  # 1.0 heads 1.1
    else:
        keys = [found[1] if (found := _WILDCARD.fullmatch(key)) else key for key in keys]
    return keys if len(set(keys)) == len(keys) else codes


def _unpadded(codes: list[str]) -> list[str]:
    """Return the digits that count in codes of one width: `11` for `1100`."""
    check_digit = all(re.fullmatch(r"\d{6,}-\d", code) for code in codes)
    keys = [re.sub(r"\D", "", code[:-2] if check_digit else code) for code in codes]
    # A group such as "01" shows that each level takes two digits, so 1510 is not the parent of 1511.
    pairs = not check_digit and len(keys[0]) % 2 == 0 and any(re.match(r"(?:\d\d)+0[1-9]", key) for key in keys)
    # The top level takes two digits if 11-0000 sets them apart, or if there is 0300 and no 0000.
    headless = {key[:1] for key in keys} - {key[:1] for key in keys if not key[1:].strip("0")}
    set_apart = all(re.match(r"\d\d\D", code) for code in codes)
    top = 2 if check_digit or pairs or set_apart or "0" in headless or len(headless) > 1 else 1
    return [re.sub(rf"(?<=\d{{{top}}})(?:{'00' if pairs else '0'})+$", "", key) for key in keys]


def _ranges(keys: dict[str, str]) -> dict[str, tuple[str, str]]:
    """Return the codes like `31-33`, narrowest first. Beside a code `01`, `01-02` is its child and no range."""
    found = [(key, match[1], match[2]) for key in keys if (match := _RANGE.fullmatch(key))]
    ranges = [(key, (a, b)) for key, a, b in found if len(a) == len(b) and a < b and (a not in keys or a[0].isalpha())]
    ranges.sort(key=lambda item: item[1][1])
    ranges.sort(key=lambda item: item[1][0], reverse=True)
    return dict(ranges) if len(ranges) <= _MAX_RANGES else {}


def _tails_nest(keys: list[str]) -> bool:
    """Tell `01.11` under `01.1` (NACE) from `1.11` after `1.10` (numbered sections)."""
    known = set(keys)
    long = [(match[1], match[2]) for key in keys if (match := re.fullmatch(r"(.+\.)(\d{2,4})", key))]
    fours = [stem + tail[:2] for stem, tail in long if len(tail) == 4]
    if fours and known.issuperset(fours):
        return True  # two digits a level, as in `01.0101` under `01.01`
    counts_on = all(tail[-1] == "0" or known & {f"{stem}{int(tail) - 1}", f"{stem}9"} for stem, tail in long)
    return not counts_on and all(stem + tail[:-1] in known for stem, tail in long)


def _sections(codes: list[str], parents: dict[str, str]) -> dict[str, str]:
    """Put numeric top codes under the letter or Roman numeral that heads them, as in ISIC."""
    letters = [i for i, code in enumerate(codes) if is_section(code)]
    if not letters or letters[0] != 0 or (len(letters) > 1 and letters[-1] == len(letters) - 1):
        return {}
    sections, current = {}, codes[0]
    for code in codes:
        if is_section(code):
            current = code
        elif code[0].isdecimal():
            sections[code] = current
    for code, section in sections.items():
        if sections.get(parents.get(code, code), section) != section:
            raise refusal(
                f"The code {code!r} is in section {section!r}, but starts with {parents[code]!r} from another. "
                "If a spreadsheet dropped leading zeros, save the codes as text; or add a 'parent' column."
            )
    return {code: section for code, section in sections.items() if code not in parents}

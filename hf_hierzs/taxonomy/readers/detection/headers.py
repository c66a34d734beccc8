"""Finding the header of a taxonomy's table, under any titles."""

from collections import Counter
from collections.abc import Sequence

from ...graph import SEPARATOR
from ...words import is_code
from ..vocabulary import header_score, read_header

HEADER_WITHIN = 30


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """Return the index of the row that reads best as a header, or None. Titles and notes may stand above it."""
    best, best_score = None, 0.0
    # "Family" and "Children" could be labels, but labels come up again in other rows and headers do not.
    counts = Counter(cell for cells in set(map(tuple, rows[:2000])) for cell in set(cells))
    only_titles = True
    for i, cells in enumerate(rows[:HEADER_WITHIN]):
        filled = [cell for cell in cells if cell]
        if any(SEPARATOR in cell for cell in filled):
            break
        if len(filled) < 2:
            continue
        if only_titles and {"parent", "child"} <= set(map(str.casefold, filled)):
            return i
        own = [cell for cell in filled if counts[cell] == 1]
        score = header_score(own if len(filled) < 3 else filled)
        if score > best_score and _is_header(filled, score, only_titles, len(own) == len(filled)):
            best, best_score = i, score
        elif len(own) < len(filled) and not any(cell in rows[min(i + 1, len(rows) - 1)] for cell in filled[1:]):
            break
        only_titles = only_titles and filled[0].endswith(":")
    return best


def _is_header(cells: list[str], score: float, only_titles: bool, unique: bool) -> bool:
    """Judge a row by its known words. Fewer are needed at the top of the table, with no cell repeated below."""
    headers = [read_header(cell) for cell in cells]
    telling = any(header.kind in ("id", "name", "parent", "path", "description") or header.subs for header in headers)
    if not unique:
        return telling and score >= max(3, len(cells) / 2)
    if score >= 2 and (only_titles or telling or score > len(cells) / 2):
        return True
    all_known = all(header.kind for header in headers)
    has_values = any(is_code(cell) and not header.plain for cell, header in zip(cells, headers, strict=True))
    clear = all_known or (only_titles and any(header.plain for header in headers))
    return telling and clear and not has_values and score >= max(1, len(cells) / 4)


def numbered_repeats(headers: Sequence[str]) -> list[str]:
    """Name the levels of a header that repeats itself: "Code, Name, Code, Name" or "Group, Subgroup, Subgroup"."""
    kinds = [read_header(header).kind for header in headers]
    counts = Counter(headers)
    repeated = {kind for header, kind in zip(headers, kinds, strict=True) if counts[header] > 1}
    if "parent" in kinds or not ("rank" in repeated or repeated >= {"id", "name"}):
        return list(headers)
    seen: Counter[str] = Counter()
    numbered = []
    for header, kind in zip(headers, kinds, strict=True):
        if kind in repeated & {"id", "name", "rank", "description"}:
            seen[kind] += 1
            header = f"Level {seen[kind]}" if kind == "rank" else f"Level {seen[kind]} {header}"
        numbered.append(header)
    return numbered

"""A correspondence between two taxonomies: which old label became which new ones."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from ..files import Table
from ..files.cells import FILLERS, as_text, unguarded
from ..files.names import listed, matching_column
from ..files.rows import TableRow
from ..files.text import suffix_of
from ..taxonomy import Taxonomy
from ..taxonomy.words import is_code, mostly, whole_number
from .gold import FLAGS, list_items
from .sources import open_source, read_json

Pairs = tuple[tuple[str, str], ...]

_CROSSWALK = ("source_id", "target_id", "rank")
_OLD = re.compile(r"(?<![a-z])(old|from|source|before|previous|former)(?![a-z])")
_NEW = re.compile(r"(?<![a-z])(new|to|target|after|current|revised)(?![a-z])")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_PARTIAL = re.compile(r"^ex\s*|^\*\s*|\s*\*$|\s+p$|\s*\(p(art)?\)$")
_NO_CODE = {"", "new", "none", "deleted", "–", "—", *map(str.casefold, FILLERS)}


def read_correspondence(source: Any, old: Taxonomy | None = None, new: Taxonomy | None = None) -> Pairs:
    """Return pairs of an old and a new label. An old label repeats for a split, and a new one for a merge.

    `source` is a dict whose values are labels or lists of them, a list of pairs, a JSON file of either, or a table:
    a published correspondence, or a sheet that `crosswalk` made. The `old` and `new` taxonomies, where they are known,
    show which of a table's columns is which.
    """
    if isinstance(source, str | os.PathLike) and suffix_of(source) == ".json":
        source = read_json(source)
    if isinstance(source, Mapping):
        return _pairs(source.items())
    if isinstance(source, list | tuple) and all(isinstance(item, list | tuple) and len(item) == 2 for item in source):
        return _pairs(source)
    if not isinstance(source, str | os.PathLike | list) and not hasattr(source, "columns"):
        raise TypeError(f"rename must be a dict from old labels to new ones, or a table of them, not {source!r}.")
    table = open_source(source, is_data=lambda cells: _is_pair(cells, old, new))
    if all(matching_column(name, table.columns) for name in _CROSSWALK):
        matches = _chosen_matches(table)
        # With the new taxonomy alone, only the sheet can say which of its labels a file means by a name.
        paths = _source_paths(table) if old is None and new is not None else {}
        return _pairs([*matches, *((paths[was], now) for was, now in matches if was in paths)])
    return _pairs(_published_pairs(table, *_find_columns(table, old, new)))


def _pairs(items: Iterable[Any]) -> Pairs:
    pairs = []
    for old, new in items:
        if isinstance(new, Mapping):
            raise TypeError(f"rename maps {old!r} to a dict. Give its new label, or a list of them.")
        successors = list_items(new)
        pairs += [(as_text(old), as_text(label)) for label in ([new] if successors is None else successors)]
    return tuple(dict.fromkeys(pair for pair in pairs if all(pair)))


def _is_pair(cells: list[str], old: Taxonomy | None, new: Taxonomy | None) -> bool:
    """Say whether the first row of a table is a pair of labels, and not a header."""
    if any(taxonomy.matches(cell) for taxonomy in (old, new) if taxonomy is not None for cell in cells):
        return True
    # In a file of names, `Change of address, New address` is a pair.
    if any(_OLD.search(_words(cell)) or _words(cell) == "new" for cell in cells):
        return False
    if any(re.fullmatch(r"[A-Z]?[\d.]+", cell.strip()) and not _YEAR.fullmatch(cell) for cell in cells):
        return True
    return len(cells) == 2 and not all(re.search(r"\d", cell) for cell in cells)


def _words(header: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", header).casefold()


def _cell(row: TableRow, column: str | None) -> str:
    return unguarded(as_text(row.values.get(column or ""))).strip()


def _chosen_matches(table: Table) -> list[tuple[str, str]]:
    """Read a crosswalk: for each source, the rows marked in `keep`, or else those of the lowest rank that is left."""
    source, target, rank, keep = (matching_column(name, table.columns) for name in (*_CROSSWALK, "keep"))
    ranked = defaultdict(list)
    for row in table.checked_rows():
        place, mark = whole_number(_cell(row, rank)) or "1", _cell(row, keep).lower()
        if not place.isdecimal() or (mark and mark not in FLAGS):
            raise ValueError(f"In {table.name}, {row.place}: rank must be a number, and keep must be x, no or empty.")
        if FLAGS.get(mark, True):
            ranked[_cell(row, source)].append((-1 if mark else int(place), _cell(row, target)))
    return [(old, new) for old, matches in ranked.items() for place, new in matches if place == min(matches)[0]]


def _source_paths(table: Table) -> dict[str, str]:
    """Return the path of each source of a crosswalk, unless another has it too, as its path or as its id."""
    source, path = (matching_column(name, table.columns) for name in ("source_id", "source_path"))
    paths = {_cell(row, source): _cell(row, path) for row in table.rows()}
    uses = Counter([*paths, *paths.values()])
    return {label: path for label, path in paths.items() if uses[path] == 1}


def _find_columns(table: Table, old: Taxonomy | None, new: Taxonomy | None) -> tuple[str, str]:
    """Return the column of old labels and that of new ones: by the headers, the taxonomies, the years or the order."""
    if not (rows := list(table.checked_rows())):
        raise ValueError(f"There are no rows in {table.name}.")
    cells = {column: [cell for row in rows for cell in _codes(_cell(row, column))] for column in table.columns}
    filled = [column for column in table.columns if cells[column]]
    flags = [column for column in filled if set(cells[column]) <= {"0", "1"}]  # such as "partial"
    coded = [column for column in filled if column not in flags and mostly(map(is_code, cells[column]))]
    columns = coded if len(coded) > 1 else filled

    def fitting(taxonomy: Taxonomy | None, header: re.Pattern[str]) -> list[str]:
        if named := [column for column in columns if header.search(_words(column))]:
            return named
        if taxonomy is None:
            return columns
        shares = {c: sum(bool(taxonomy.matches(cell)) for cell in cells[c]) / len(cells[c]) for c in columns}
        return [column for column in columns if shares[column] == max(shares.values())]

    choices = [(was, now) for was in fitting(old, _OLD) for now in fitting(new, _NEW) if was != now]
    if len(choices) == 1:
        return choices[0]
    if len(choices) == 2 and choices[0] == choices[1][::-1]:
        first, second = (_YEAR.search(column) for column in choices[0])
        return choices[1] if first and second and first[0] > second[0] else choices[0]
    raise ValueError(
        f"Cannot tell which columns of {table.name} hold the old labels and the new ones. Its columns are "
        f"{listed(table.columns)}. Name those two 'old' and 'new'."
    )


def _published_pairs(table: Table, old_column: str, new_column: str) -> list[tuple[str, str]]:
    """Read a row a pair. Publishers write a code once for a run of rows, so a blank on the left repeats it."""
    left, right = sorted((old_column, new_column), key=table.columns.index)
    pairs, above = [], ""
    for row in table.checked_rows():
        above = _cell(row, left) or above
        codes = {left: _codes(above), right: _codes(_cell(row, right))}
        pairs += [(was, now) for was in codes[old_column] for now in codes[new_column]]
    if not pairs:
        raise ValueError(f"No row of {table.name} has both an old and a new label.")
    return pairs


def _codes(cell: str) -> list[str]:
    """Return the labels in a cell, without the `ex`, `*` or `p` by which publishers mark a part of one."""
    if cell.casefold() in _NO_CODE:
        return []
    if (items := list_items(cell)) is not None:
        return list(map(as_text, items))
    codes = [_PARTIAL.sub("", part.strip()) for part in re.split("[;,|\n]", cell)]
    return codes if all(map(is_code, codes)) else [cell]

"""A coding index: phrases, each with the label that it is coded to."""

import os
import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

from ..files import Table
from ..files.cells import as_text
from ..files.names import LABEL_NAMES, column_key, listed
from ..taxonomy import Taxonomy
from .columns import has_words
from .gold import GoldReader
from .sources import open_source
from .texts import cell_text

Index = tuple[tuple[str, str], ...]

_SAMPLE = 2000
_PHRASE_HEADER = re.compile("phrase|^text$|index|entry|term")


def read_index(source: Any, taxonomy: Taxonomy) -> Index:
    """Return the pairs of phrase and label id in a file, a DataFrame, a dict or a list of pairs.

    The two columns are found by their content, in any order and among others. A row with no phrase or no code, such
    as a heading or a cross-reference, is passed over. Unknown codes are a ValueError that names their lines.
    """
    if isinstance(source, Mapping) and all(isinstance(label, str | int) for label in source.values()):
        source = list(source.items())
    reader = GoldReader(taxonomy)
    table = open_source(source, is_data=lambda cells: any(cell.strip() in taxonomy for cell in cells))
    name = table.name if isinstance(source, str | os.PathLike) else "the index"
    phrase_column, label_column = _find_columns(table, reader, name)
    pairs: list[tuple[str, str]] = []
    unknown: list[str] = []
    for row in table.checked_rows():
        phrase, code = cell_text(row.values.get(phrase_column)), row.values.get(label_column)
        if not phrase or not as_text(code).strip("*. "):
            continue
        try:
            pairs += [(phrase, label) for label in taxonomy.path_ends(reader.cell(code))]
        except ValueError as error:
            unknown.append(f"{row.place} ({as_text(code)[:40]!r})" if unknown else f"{row.place}: {error}")
            reader.hints = False
    if unknown:
        first, *others = unknown
        more = f" and {len(others) - 10:,} more" if len(others) > 10 else ""
        also = f" Also unknown: {', '.join(others[:10])}{more}." if others else ""
        raise ValueError(f"In {name}, {first}{also} Correct or remove such rows, or use the index's own taxonomy.")
    if not pairs:
        raise ValueError(f"No row of {name} has both a phrase and a label.")
    return tuple(dict.fromkeys(pairs))


def _find_columns(table: Table, reader: GoldReader, name: str) -> tuple[str, str]:
    """Return the column of phrases and that of labels."""
    if table.columns == ["text", "labels"]:
        return "text", "labels"
    if not (rows := [row.values for row in islice(table.rows(), _SAMPLE)]):
        raise ValueError(f"There are no rows in {name}.")
    cells = {column: [row.get(column) for row in rows] for column in table.columns}
    known = {column: [reader.known(cell) for cell in cells[column]] for column in table.columns}
    label_column = _label_column(known, name)

    def distinct_phrases(column: str) -> int:
        return len({as_text(cell) for cell in cells[column] if has_words(cell)})

    counts = {column: distinct_phrases(column) for column in table.columns if column != label_column}
    most = max(counts.values(), default=0)
    if not most:
        raise ValueError(f"An index needs a column of phrases beside its labels; {name} has {listed(table.columns)}.")
    # A column of titles or of kinds of entry repeats itself; the phrases do not.
    varied = [column for column, count in counts.items() if count >= 0.9 * most]
    named = [column for column in varied if _PHRASE_HEADER.search(column_key(column))]
    return max(named or varied, key=counts.__getitem__), label_column


def _label_column(known: dict[str, list[list[str]]], name: str) -> str:
    """Return the column that names most labels. An index may hold the codes of several editions."""
    counts = {column: sum(map(bool, labels)) for column, labels in known.items()}
    if not any(counts.values()):
        raise ValueError(
            f"No column of {name} holds labels of this taxonomy. An index has a column of phrases and one of labels, "
            f"and this has {listed(list(known))}."
        )
    named = [column for column in known if counts[column] and column_key(column) in LABEL_NAMES]
    most = max(counts[column] for column in named or known)
    first, *rivals = [column for column in named or known if counts[column] == most]
    if differing := [column for column in rivals if known[column] != known[first]]:
        raise ValueError(
            f"In {name}, each of {listed([first, *differing])} could hold the labels. Name the right column 'label'."
        )
    return first

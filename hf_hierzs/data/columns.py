"""Finding the columns that hold the texts and the gold labels."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from ..files import Table
from ..files.cells import as_text, is_blank
from ..files.names import BODY_NAMES, LABEL_NAMES, TITLE_NAMES, column_key, find_column, listed
from ..taxonomy import Taxonomy

Names = str | Sequence[str] | None

_LEVEL = re.compile(r"(l|lvl|(?:category|label|class)?(?:level|tier|l)|cat|category|label|class|topic|tag)(\d+)")
_NESTED = re.compile(r"(main|top|parent|(?:sub)*)(category|class|topic|label)")


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def find_text_columns(table: Table, given: Names = None, labels: Names = None) -> list[str]:
    """Return the `given` columns, else the obvious one: by its name, or as the only one that holds prose."""
    if given:
        return [find_column(name, table.columns, table.name) for name in as_names(given)]
    named_text = [column for column in table.columns if column_key(column) == "text"]
    if len(named_text) == 1 or (len(table.columns) == 1 and not _names_labels(table.columns[0])):
        return named_text or table.columns
    taken = set(map(column_key, as_names(labels)))
    free = [c for c in table.columns if not _names_labels(c) and column_key(c) not in taken and not _is_ours(c)]
    cells = _sample(table, free)
    worded = [column for column in free if not cells[column] or _share(cells[column], _has_words) > 0.5]
    prose = [column for column in worded if cells[column] and _share(cells[column], _is_prose) > 0.5]
    bodies = [column for column in worded if column_key(column) in BODY_NAMES]
    titles = [column for column in worded if column_key(column) in TITLE_NAMES]
    likely = [c for c in worded if c in bodies or c in prose] or titles
    likely = likely or [column for column in worded if cells[column] and not column_key(column).endswith("id")]
    likely = likely or [column for column in free if column_key(column) in BODY_NAMES]
    if len(likely) == 1:
        return likely
    if len(bodies) == 1 and not set(titles) & set(prose) and max(likely, key=lambda c: _length(cells[c])) in bodies:
        return bodies
    raise ValueError(
        f"Cannot tell which column of {table.name} holds the texts. Its columns are {listed(table.columns)}. "
        "Name one with --text-column (text_columns= in Python), or several to join them."
    )


def find_label_columns(
    table: Table, texts: Sequence[str], taxonomy: Taxonomy | None, given: Names = None, required: bool = True
) -> list[str]:
    """Return the `given` columns, else the obvious one or one per level; none if there are none and may be none."""
    if given:
        return [find_column(name, table.columns, table.name) for name in as_names(given)]
    free = [column for column in table.columns if column not in texts and not _is_ours(column)]
    found = [column for column in free if column_key(column) == "label"]
    levels = _level_columns(free)
    if levels and set(found) <= set(levels):
        return levels
    found = found or [column for column in free if column_key(column) in LABEL_NAMES]
    if len(found) != 1 and taxonomy is not None and (found or required):
        # A column of row numbers would match numeric ids by chance, so only a fitting name vouches for numbers.
        cells = _sample(table, found or free)
        fitting = [
            column
            for column, values in cells.items()
            if values
            and (found or _share(values, _has_words) > 0.5)
            and _share(values, lambda v: any(map(taxonomy.matches, v if isinstance(v, list) else [v]))) > 0.5
        ]
        found = fitting if len(fitting) == 1 else found
    if len(found) == 1 or not (found or required):
        return found
    raise ValueError(
        f"Cannot tell which column of {table.name} holds the gold labels. Its columns are {listed(table.columns)}. "
        "Name it with --label-column (label_column= in Python), or name one for each level."
    )


def text_of(values: Mapping[str, Any], columns: Sequence[str]) -> str:
    """Join a row's text cells with line breaks. Blanks are left out, as is the "nan" that pandas makes of them."""
    cells = [values.get(column) for column in columns]
    parts = [as_text(part).strip() for cell in cells for part in (cell if isinstance(cell, list) else [cell])]
    return "\n".join(part for part in parts if part not in ("", "nan", "NaN"))


def _level_columns(columns: list[str]) -> list[str]:
    """Return columns such as `l1, l2, l3` or `category, subcategory`, top level first."""
    families: dict[str, dict[int, str]] = defaultdict(dict)
    for column in columns:
        if numbered := _LEVEL.fullmatch(column_key(column)):
            families[numbered[1]][int(numbered[2])] = column
        elif nested := _NESTED.fullmatch(column_key(column)):
            level = nested[1].count("sub") + 1 if nested[1] not in ("main", "top", "parent") else 0
            families[f"sub {nested[2]}"][level] = column
    whole = [family for family in families.values() if len(family) > 1]
    return [whole[0][level] for level in sorted(whole[0])] if len(whole) == 1 else []


def _names_labels(column: str) -> bool:
    key = column_key(column)
    return key in LABEL_NAMES or bool(_LEVEL.fullmatch(key) or _NESTED.fullmatch(key))


def _is_ours(column: str) -> bool:
    return column.startswith("predicted_") or column in ("needs_review", "all_scores")


def _sample(table: Table, columns: list[str]) -> dict[str, list[Any]]:
    rows = [row.values for row in islice(table.rows(), 200) if not row.problem]
    return {column: [row[column] for row in rows if not is_blank(row.get(column))] for column in columns}


def _share(values: list[Any], test: Any) -> float:
    return sum(map(test, values)) / len(values)


def _length(values: list[Any]) -> int:
    return sum(len(as_text(value)) for value in values)


def _has_words(value: Any) -> bool:
    return isinstance(value, str | list) and bool(re.search(r"[^\W\d_]{2}", as_text(value)))


def _is_prose(value: Any) -> bool:
    """Three words or more, or a few characters of a script that is written without spaces."""
    return isinstance(value, str) and (
        len(re.findall(r"(?<!\S)[^\W\d_]+", value[:200])) > 2
        or bool(re.search("[\u0e00-\u0e7f\u3040-\u9fff]{6}", value))
    )

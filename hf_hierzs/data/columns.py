"""Finding the columns that hold the texts and the gold labels."""

import re
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import dropwhile, islice
from typing import Any

from ..files import Table
from ..files.cells import as_text, is_blank
from ..files.names import BODY_NAMES, LABEL_NAMES, TITLE_NAMES, column_key, find_column, listed
from ..taxonomy import Taxonomy
from ..taxonomy.words import mostly
from ..text.document import Document
from .gold import FLAGS, GoldReader
from .texts import cell_text, find_fields, input_text

Names = str | Sequence[str] | None

# The column that names the model which labelled a row.
MODEL_LABELED = "model_labeled"

_AUDIT = ("row", "label_path", "suggested", "suggested_path", "doubt", "corrected")
_RESULT = re.compile(r"(previous_)*(predicted_\w+|suggestion_\d+_\w+|needs_review|all_scores|judge_error)")
_RESULT_WORDS = {"previous_id", "why", "status", "language", "reason"}
_LEVEL = re.compile(r"(l|lvl|(?:category|label|class)?(?:level|tier|l)|cat|category|label|class|topic|tag)(\d+)")
_NESTED = re.compile(r"(main|top|parent|(?:sub)*)(category|class|topic|label)")
_SPELLING = re.compile(r"(?<=.)(id|name|text|path)$")


def is_audit(table: Table) -> bool:
    return {"label", "suggested", "doubt"} <= set(table.columns)


def _is_answer_sheet(table: Table) -> bool:
    """Say whether `pick` or `review` wrote `table`. Its other columns are the source's, and hold no answers."""
    columns = set(table.columns)
    is_ours = bool(columns & {"suggestion_1_id", "answer_paths"}) and "predicted_labels" not in columns
    return is_ours and "label" in columns


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def find_text_columns(table: Table, given: Names = None, labels: Names = None, fields: Sequence[str] = ()) -> list[str]:
    """Return the `given` columns, else a model's `fields`, else the obvious one: by its name, or by its prose."""
    if given:
        return [find_column(name, table.columns, table.name) for name in as_names(given)]
    if fields:
        return find_fields(table.columns, fields, table.name)
    named_text = [column for column in table.columns if column_key(column) == "text"]
    if len(named_text) == 1 or (len(table.columns) == 1 and not _names_labels(table.columns[0])):
        return named_text or table.columns
    taken = set(map(column_key, as_names(labels)))
    free = [c for c in _source_columns(table) if not _names_labels(c) and column_key(c) not in taken]
    cells = _sample(table, free)
    worded = [column for column in free if not cells[column] or mostly(map(has_words, cells[column]))]
    prose = [column for column in worded if mostly(map(_is_prose, cells[column]))]
    bodies = [column for column in worded if column_key(column) in BODY_NAMES]
    titles = [column for column in worded if column_key(column) in TITLE_NAMES]
    likely = [c for c in worded if c in bodies or c in prose] or titles
    # Where the texts may be inside a nested record, the only other column with words is no safe guess.
    if not likely and not any(isinstance(value, dict) for values in cells.values() for value in values):
        likely = [column for column in worded if cells[column] and not column_key(column).endswith("id")]
    likely = likely or [column for column in free if column_key(column) in BODY_NAMES]
    if len(likely) == 1:
        return likely
    if len(bodies) == 1 and not set(titles) & set(prose) and max(likely, key=lambda c: _length(cells[c])) in bodies:
        return bodies
    raise ValueError(
        f"Cannot tell which column of {table.name} holds the texts. Its columns are {listed(table.columns)}. "
        "Name one with --text-column (text_columns= in Python), or several to read them all."
    )


def find_label_columns(
    table: Table, texts: Sequence[str], taxonomy: Taxonomy | None, given: Names = None, required: bool = True
) -> list[str]:
    """Return the `given` columns, else the obvious one or one per level; none if there are none and may be none."""
    if given:
        return [find_column(name, table.columns, table.name) for name in as_names(given)]
    if is_audit(table) or _is_answer_sheet(table):
        return ["label"]
    free = [column for column in _source_columns(table) if column not in texts]
    found = [column for column in free if column_key(column) == "label"]
    levels = _level_columns(free)
    is_levels = bool(levels) and set(found) <= set(levels)
    found = levels if is_levels else found or [column for column in free if column_key(column) in LABEL_NAMES]
    if taxonomy is not None:
        rows = _first_rows(table)
        plain = [column for column in free if column not in table.class_names]
        path = _path_columns(rows, plain, taxonomy)
        if set(found) <= set(path) and len(path) > 1 and not _overrules_label(path):
            return path
        found = found if is_levels else _id_or_name(rows, found, plain, taxonomy)
    if is_levels:
        return levels
    if len(found) != 1 and taxonomy is not None and (found or required):
        # A column of row numbers would match numeric ids by chance, so only a fitting name vouches for numbers.
        cells = _sample(table, found or free)
        reader = GoldReader(taxonomy)
        fitting = [
            column
            for column, values in cells.items()
            if (found or column.startswith("column_") or mostly(map(has_words, values)))
            and mostly(reader.known(value) for value in values)
        ]
        found = fitting if len(fitting) == 1 else found
    if len(found) == 1 or not (found or required):
        return found
    raise ValueError(
        f"Cannot tell which column of {table.name} holds the gold labels. Its columns are {listed(table.columns)}. "
        "Name it with --label-column (label_column= in Python), or name one for each level."
    )


def find_flag_columns(table: Table, texts: Sequence[str], taxonomy: Taxonomy, given: Names = None) -> dict[str, str]:
    """Return the label that each column stands for, in a table with one column of 0 and 1 a label; else nothing."""
    columns = [find_column(name, table.columns, table.name) for name in as_names(given)] or _source_columns(table)
    if any(map(_names_labels, columns)):
        return {}
    cells = _sample(table, [column for column in columns if column not in texts])
    flags = [column for column in cells if all(as_text(cell).strip().lower() in FLAGS for cell in cells[column])]
    labels = {column: found[0] for column in flags if len(found := taxonomy.matches(column)) == 1}
    if len(labels) < 2 or not any(cells[column] for column in labels):
        return {}
    others = [c for c in cells if cells[c] and c not in labels and (c in flags or taxonomy.matches(c))]
    if others:
        warnings.warn(
            f"These columns of {table.name} name no one label, or hold more than 0 and 1, and were not read: "
            f"{listed(others)}.",
            stacklevel=3,
        )
    return labels


def text_of(values: Mapping[str, Any], columns: Sequence[str]) -> str:
    """Return a row's text: that of its one column, or a `Document` with a field for each of several."""
    if len(columns) != 1:
        return Document({column: cell_text(values.get(column)) for column in columns})
    cell = values.get(columns[0])
    return input_text(cell) if isinstance(cell, Document | Mapping) else cell_text(cell)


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


def _path_columns(rows: list[dict[str, Any]], columns: list[str], taxonomy: Taxonomy) -> list[str]:
    """Return the columns whose cells lead down the taxonomy a step each, whatever their names; top level first."""
    reader = GoldReader(taxonomy)
    path: list[str] = []

    def leads_down(column: str) -> bool:
        filled = [row for row in rows if not reader.is_missing(row.get(column))]
        if not filled or not (_names_labels(column) or mostly(map(has_words, [row[column] for row in filled]))):
            return False  # row numbers would match numeric ids by chance
        if not path:
            found = [taxonomy.matches(row[column]) for row in filled]
            return mostly((any(taxonomy.is_top[taxonomy.index[i]] for i in ids) for ids in found), 0.8)
        chains = [reader.levels([row.get(step) for step in (*path, column)]) or [] for row in filled]
        return mostly((len(chain) > len(path) for chain in chains), 0.8)

    while step := next((column for column in columns if column not in path and leads_down(column)), None):
        path.append(step)
    return path


def _overrules_label(path: list[str]) -> bool:
    """Say whether `path` goes on below the column `label`, with one that could as well hold a model's answers."""
    below = list(dropwhile(lambda key: key != "label", map(column_key, path)))
    return not all(key.startswith(("label", "sub")) for key in below)


def _id_or_name(rows: list[dict[str, Any]], found: list[str], columns: list[str], taxonomy: Taxonomy) -> list[str]:
    """Choose between `label` and `label_text`, or the like: the ids if they agree with the names, else the names.

    Many datasets on the Hub hold a class's index in the one and its name in the other.
    """
    stems = {_SPELLING.sub("", column_key(column)) for column in found}
    pair = [column for column in columns if _SPELLING.sub("", column_key(column)) in stems]
    if len(stems) != 1 or len(pair) != 2 or not (rows := [row for row in rows if not is_blank(row.get(pair[0]))]):
        return found
    ids, names = sorted(pair, key=lambda column: sum(has_words(row.get(column)) for row in rows))
    meant = [taxonomy.matches(as_text(row.get(names))) for row in rows]
    if not mostly(meant):
        return found
    given = [set(taxonomy.matches(as_text(row.get(ids)))) for row in rows]
    return [ids if all(a.intersection(b) for a, b in zip(given, meant, strict=True) if b) else names]


def _names_labels(column: str) -> bool:
    key = column_key(column)
    return key in LABEL_NAMES or bool(_LEVEL.fullmatch(key) or _NESTED.fullmatch(key))


def _source_columns(table: Table) -> list[str]:
    """Return the columns of `table` without those that `classify`, `pick` or `audit` added."""
    columns = table.columns
    added = columns[columns.index("predicted_id") :] if "predicted_id" in columns else []
    ours = {MODEL_LABELED, *(_AUDIT if is_audit(table) else ()), *_RESULT_WORDS.intersection(added)}
    return [column for column in columns if column not in ours and not _RESULT.fullmatch(column)]


def _first_rows(table: Table) -> list[dict[str, Any]]:
    return [row.values for row in islice(table.rows(), 200) if not row.problem]


def _sample(table: Table, columns: list[str]) -> dict[str, list[Any]]:
    rows = _first_rows(table)
    return {column: [row[column] for row in rows if not is_blank(row.get(column))] for column in columns}


def _length(values: list[Any]) -> int:
    return sum(len(as_text(value)) for value in values)


def has_words(value: Any) -> bool:
    return isinstance(value, str | list) and bool(re.search(r"[^\W\d_]{2}", as_text(value)))


def _is_prose(value: Any) -> bool:
    """Three words or more, or a few characters of a script that is written without spaces."""
    return isinstance(value, str) and (
        len(re.findall(r"(?<!\S)[^\W\d_]+", value[:200])) > 2
        or bool(re.search("[\u0e00-\u0e7f\u3040-\u9fff]{6}", value))
    )

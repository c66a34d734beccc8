"""Texts with their gold labels, and lists of unseen labels."""

import json
import numbers
import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from ..files import Table, read_grid, read_text
from ..files.atomic import StrPath
from ..files.cells import as_text, is_blank, unguarded
from ..files.names import listed
from ..files.rows import TableRow
from ..files.text import suffix_of
from ..taxonomy import Taxonomy
from .columns import MODEL_LABELED, Names, as_names, find_flag_columns, find_label_columns, find_text_columns, text_of
from .gold import FLAGS, GoldReader, check_spelling, list_items
from .sources import open_source
from .texts import input_text

_MARKED = "marked labels"


@dataclass(frozen=True)
class Examples:
    """Texts ("" for a blank one) and, if known, each one's label ids with their ancestors.

    `skipped` are the positions in the source, from 0, of the rows left out for an unknown label. `blank` are the
    positions in `texts` of the rows whose label cell is blank, as opposed to an empty list. `places` name the labelled
    rows in messages. `num_model_labeled` counts the rows that the column `model_labeled` marks.
    """

    texts: list[str]
    labels: list[list[str]] | None = None
    skipped: tuple[int, ...] = ()
    blank: tuple[int, ...] = field(default=(), compare=False)
    places: tuple[str, ...] = field(default=(), compare=False, repr=False)
    num_model_labeled: int = field(default=0, compare=False)

    def __len__(self) -> int:
        return len(self.texts)


def read_examples(
    source: Any,
    taxonomy: Taxonomy | None = None,
    *,
    split: str | None = None,
    text_columns: Names = None,
    label_column: Names = None,
    labeled: bool | None = True,
    skip_unknown: bool = False,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> Examples:
    """Read texts and gold labels from a file, a dataset (object, folder or Hub id), a DataFrame, a dict or a list.

    `labeled` is True if labels are required, False to ignore them, and None to read them if they are there.
    `label_column` may name one column per level. `split` picks a dataset's split and is ignored for other sources.
    Without a taxonomy, labels are returned as written. A bad row or an unknown label is a ValueError that names its
    place, unless `skip_unknown` leaves out the rows with unknown labels.
    """
    if isinstance(source, Examples):
        return _read_again(source, taxonomy, labeled, skip_unknown)
    expected = [*as_names(text_columns), *as_names(label_column)]
    table = open_source(source, split, sheet=sheet, encoding=encoding, delimiter=delimiter, expected=expected)
    if next(table.rows(), None) is None:
        raise ValueError(f"There are no rows in {table.name}.")
    texts = find_text_columns(table, text_columns, label_column)
    if (
        labeled is not False
        and taxonomy is not None
        and (flags := find_flag_columns(table, texts, taxonomy, label_column))
    ):
        return _read_labeled(_with_marked_labels(table, flags), texts, [_MARKED], taxonomy, skip_unknown)
    labels = [] if labeled is False else find_label_columns(table, texts, taxonomy, label_column, bool(labeled))
    if not labels:
        return Examples([text_of(row.values, texts) for row in table.checked_rows()])
    return _read_labeled(table, texts, labels, taxonomy, skip_unknown)


def _with_marked_labels(table: Table, flags: dict[str, str]) -> Table:
    """Return `table` with a list of the labels that each row marks. `flags` maps each column to its label."""

    def marked(row: TableRow) -> TableRow:
        cells = {column: as_text(row.values.get(column)).strip().lower() for column in flags}
        if odd := [column for column, cell in cells.items() if cell and cell not in FLAGS]:
            return row._replace(problem=row.problem or f"{odd[0]!r} is {cells[odd[0]][:40]!r}, but must be 0 or 1")
        labels = [flags[column] for column, cell in cells.items() if FLAGS.get(cell)]
        return row._replace(values=row.values | {_MARKED: labels if any(cells.values()) else None})

    return replace(table, rows=lambda: map(marked, table.rows()))


def read_texts(source: Any) -> list[str]:
    """Return the texts of a list or a column, which may be empty, or of anything that `read_examples` takes."""
    is_table = (
        isinstance(source, str | os.PathLike | Mapping) or hasattr(source, "columns") or hasattr(source, "features")
    )
    if not is_table and isinstance(source, Iterable):
        source = list(source)
        if not any(isinstance(item, Mapping | tuple) for item in source[:1]):
            return [input_text(text, position) for position, text in enumerate(source)]
    return [input_text(text) for text in read_examples(source, split="train", labeled=False).texts]


def _read_again(examples: Examples, taxonomy: Taxonomy | None, labeled: bool | None, skip_unknown: bool) -> Examples:
    columns: dict[str, list[Any]] = {"text": examples.texts}
    if examples.labels is not None:
        blank = set(examples.blank)
        columns["labels"] = [None if row in blank else labels for row, labels in enumerate(examples.labels)]
    again = read_examples(columns, taxonomy, labeled=labeled, skip_unknown=skip_unknown)
    again = replace(again, num_model_labeled=examples.num_model_labeled)
    return replace(again, places=examples.places) if len(examples.places) == len(again) else again


def _read_labeled(
    table: Table, text_columns: list[str], label_columns: list[str], taxonomy: Taxonomy | None, skip_unknown: bool
) -> Examples:
    reader = None if taxonomy is None else GoldReader(taxonomy)
    for column in label_columns:
        if taxonomy is not None and column not in table.class_names:
            first = [row.values.get(column) for row in islice(table.rows(), 1000)]
            check_spelling(first, taxonomy, f"The column {column!r} of {table.name}")
    texts: list[str] = []
    labels, skipped, first_unknown, not_paths = [], [], "", []
    blank, places, num_model_labeled = [], [], 0
    is_missing = is_blank if reader is None else reader.is_missing
    for position, row in enumerate(table.checked_rows()):
        try:
            cells = [_named(row.values.get(column), table.class_names.get(column)) for column in label_columns]
            if reader is None:
                ids = _as_written(cells)
            else:
                path = reader.levels(cells) if len(cells) > 1 else None
                ids = reader.taxonomy.complete(path or reader.cell(*cells))
                if len(cells) > 1 and path is None:
                    not_paths.append(row.place)
        except ValueError as error:
            if not skip_unknown:
                advice = "To leave out such rows, use --skip-unknown (skip_unknown=True)."
                raise ValueError(f"In {table.name}, {row.place}: {error} {advice}") from None
            first_unknown = first_unknown or f"{row.place}: {error}"
            skipped.append(position)
            if reader:
                reader.hints = False  # only the first is shown
            continue
        if not ids and all(map(is_missing, cells)):
            blank.append(len(texts))
        elif mark := as_text(row.values.get(MODEL_LABELED)).strip().lower():
            num_model_labeled += FLAGS.get(mark, True)
        places.append(row.place)
        text = text_of(row.values, text_columns)
        # The answers of `review` and `pick` have an apostrophe before a text such as "@support help".
        texts.append(unguarded(text) if table.format in ("csv", "tsv") else text)
        labels.append(ids)
    if not texts:
        raise ValueError(f"No row of {table.name} has labels from this taxonomy. The first is {first_unknown}")
    if skipped:
        warnings.warn(
            f"Skipped {len(skipped):,} of the rows of {table.name}. The first is {first_unknown}", stacklevel=3
        )
    if not_paths:
        warnings.warn(
            f"In {len(not_paths):,} of the rows of {table.name} (the first is {not_paths[0]}), the columns "
            f"{listed(label_columns)} do not spell one path, so each was read as a label of its own.",
            stacklevel=3,
        )
    return Examples(texts, labels, tuple(skipped), tuple(blank), tuple(places), num_model_labeled)


def _named(cell: Any, names: list[str] | None) -> Any:
    """Replace the numbers of a `ClassLabel` column, the only numbers that are indices, by their names."""
    if names is None:
        return cell
    if isinstance(cell, list):
        return [_named(item, names) for item in cell]
    if isinstance(cell, numbers.Integral) and int(cell) < len(names):
        return names[int(cell)] if int(cell) >= 0 else None
    return cell


def _as_written(cells: list[Any]) -> list[str]:
    lists = [[cell] if (items := list_items(cell)) is None else items for cell in cells]
    return [as_text(item).strip() for items in lists for item in items if not is_blank(item)]


def read_unseen(source: StrPath | Iterable[object], taxonomy: Taxonomy) -> list[str]:
    """Return the ids of the labels in a list, or in a file: JSON, one label a line, or a table's first column."""
    if isinstance(source, str | os.PathLike):
        entries = _unseen_entries(source, taxonomy)
    else:
        entries = [("The unseen labels", label) for label in source]
    ids = []
    for place, label in entries:
        try:
            ids.append(taxonomy.resolve(label))
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None
    return list(dict.fromkeys(ids))


def _unseen_entries(path: StrPath, taxonomy: Taxonomy) -> list[tuple[str, object]]:
    if suffix_of(path) == ".json":
        try:
            labels = json.loads(read_text(path), parse_float=str)
        except json.JSONDecodeError as error:
            raise ValueError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}).") from None
        labels = labels.get("unseen") if isinstance(labels, dict) else labels
        if not isinstance(labels, list):
            raise ValueError(f'{path} must hold a list of labels, alone or under the key "unseen".')
        return [(str(path), label) for label in labels]
    if suffix_of(path) in (".csv", ".tsv", ".xlsx"):
        rows = read_grid(path)
        # A name with a comma in it is often left unquoted in a file of one column.
        rows = [(n, [",".join(cells)] if taxonomy.matches(",".join(cells)) else cells) for n, cells in rows]
        lines = [(n, cell) for n, cells in rows for cell in (cells if len(rows) == 1 else cells[:1])]
    else:
        lines = list(enumerate(read_text(path).split("\n"), 1))
    headings = ("id", "label", "labels", "name", "unseen")
    return [
        (f"{path}, line {number}", line)
        for position, (number, line) in enumerate(lines)
        if taxonomy.matches(line)
        or not (is_blank(line) or line.startswith("#") or (position == 0 and line.strip().lower() in headings))
    ]

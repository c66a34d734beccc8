"""Texts with their gold labels, and lists of unseen labels."""

import numbers
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from ..files import Table, read_grid, read_text
from ..files.atomic import StrPath
from ..files.cells import as_text, is_blank, unguarded
from ..files.names import listed
from ..files.text import suffix_of
from ..taxonomy import Taxonomy
from ..text.document import map_fields
from .columns import MODEL_LABELED, Names, as_names, find_text_columns, text_of
from .correspondence import Pairs
from .gold import FLAGS, GoldReader, check_spelling, list_items
from .label_sources import with_labels
from .old_gold import SplitLabelError, reader_for
from .sources import open_source, read_json
from .texts import fields_of, input_text


@dataclass(frozen=True)
class Examples:
    """Texts ("" for a blank one) and, if known, each one's label ids with their ancestors.

    `skipped` are the positions in the source, from 0, of the rows left out for an unknown or a split label. `blank` are
    the positions in `texts` of the rows whose label cell is blank, as opposed to an empty list. `places` name the
    labelled rows in messages. `num_model_labeled` counts the rows that the column `model_labeled` marks.
    `text_columns` and `label_columns` are the columns that were read, from `table`.
    """

    texts: list[str]
    labels: list[list[str]] | None = None
    skipped: tuple[int, ...] = ()
    blank: tuple[int, ...] = field(default=(), compare=False)
    places: tuple[str, ...] = field(default=(), compare=False, repr=False)
    num_model_labeled: int = field(default=0, compare=False)
    text_columns: tuple[str, ...] = field(default=(), compare=False, repr=False)
    label_columns: tuple[str, ...] = field(default=(), compare=False, repr=False)
    table: Table | None = field(default=None, compare=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"table": None}  # which reads its rows from their source

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def positions(self) -> list[int]:
        """The position of each text in the source, from 0."""
        skipped = set(self.skipped)
        return [position for position in range(len(self) + len(skipped)) if position not in skipped]

    def __add__(self, other: "Examples") -> "Examples":
        return replace(
            self,
            texts=self.texts + other.texts,
            labels=None if self.labels is None or other.labels is None else self.labels + other.labels,
            skipped=self.skipped + tuple(len(self) + len(self.skipped) + row for row in other.skipped),
            blank=self.blank + tuple(len(self) + row for row in other.blank),
            places=self.places + other.places,
            num_model_labeled=self.num_model_labeled + other.num_model_labeled,
        )


def read_examples(
    source: Any,
    taxonomy: Taxonomy | None = None,
    *,
    split: str | None = None,
    text_columns: Names = None,
    label_column: Names = None,
    labeled: bool | None = True,
    skip_unknown: bool = False,
    fields: Sequence[str] = (),
    rename: Pairs = (),
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> Examples:
    """Read texts and gold labels from a file, a dataset (object, folder or Hub id), a DataFrame, a dict or a list.

    A list of files or tables is read as one. `labeled` is True if labels are required, False to ignore them, and None
    to read them if they are there. `label_column` may name one column per level. `split` picks a dataset's split and
    is ignored for other sources. `fields` are the text columns of a fitted model, and labels of an earlier taxonomy
    follow `rename`. Without a taxonomy, labels are returned as written. A bad row or an unknown label is a ValueError
    that names its place, unless `skip_unknown` leaves out the rows with unknown labels.
    """

    def read(part: Any) -> Examples:
        if isinstance(part, Examples):
            return _read_again(part, taxonomy, labeled, skip_unknown, rename)
        expected = [*(as_names(text_columns) or fields), *as_names(label_column)]
        options: dict[str, Any] = {"sheet": sheet, "encoding": encoding, "delimiter": delimiter, "expected": expected}
        if taxonomy is not None:
            options["is_data"] = lambda cells: _is_labeled_row(cells, taxonomy)
        table = open_source(part, split, **options)
        if (first := next(table.rows(), None)) is None:
            raise ValueError(f"There are no rows in {table.name}.")
        given = label_column
        if not given and taxonomy is not None and table.columns == ["column_1", "column_2"]:
            given = [column for column, cell in first.values.items() if GoldReader(taxonomy).known(cell)][:1]
        texts = find_text_columns(table, text_columns, given, fields)
        if labeled is not False:
            table, labels, read_from = with_labels(table, texts, taxonomy, given, bool(labeled), split, rename)
            if labels:
                examples = _read_labeled(table, texts, labels, taxonomy, skip_unknown, rename)
                return replace(examples, label_columns=tuple(read_from), table=table)
        return Examples([text_of(row.values, texts) for row in table.checked_rows()], text_columns=tuple(texts))

    if not _is_several(source, labeled):
        return read(source)
    if len(source) == 1:
        return read(source[0])
    parts: list[Examples] = []
    for number, part in enumerate(source, 1):
        examples = read(part)
        name = str(part) if isinstance(part, str | os.PathLike) else f"table {number}"
        # Each file may spell the columns its own way.
        names = fields_of(parts[0].texts) if parts else ()
        texts = [input_text(text, fields=names) for text in examples.texts]
        parts.append(replace(examples, texts=texts, places=tuple(f"{place} of {name}" for place in examples.places)))
    return sum(parts[1:], parts[0])


def _is_table(source: Any) -> bool:
    return hasattr(source, "columns") or hasattr(source, "features")


def _is_several(source: Any, labeled: bool | None) -> bool:
    """Say whether `source` lists files or tables. Strings are texts, unless the rows must have labels."""

    def is_source(item: Any) -> bool:
        return _is_table(item) or isinstance(item, os.PathLike | Examples) or (bool(labeled) and isinstance(item, str))

    if not isinstance(source, list | tuple) or not source or not all(map(is_source, source)):
        return False
    return not all(isinstance(item, str) for item in source) or any(map(os.path.exists, source))


def _is_labeled_row(cells: list[str], taxonomy: Taxonomy) -> bool | None:
    """Return True if a file's first row is a text and its labels, and so no header; else there is no telling."""
    reader = GoldReader(taxonomy)
    texts = [cell for cell in cells if not reader.known(cell)]
    return True if len(cells) == 2 and len(texts) == 1 and " " in texts[0].strip() else None


def read_texts(source: Any, text_columns: Names = None, fields: Sequence[str] = ()) -> list[str]:
    """Return the texts of a list or a column, which may be empty, or of anything that `read_examples` takes."""
    if isinstance(source, Iterable) and not isinstance(source, str | Mapping) and not _is_table(source):
        source = list(source)
        if not any(isinstance(item, Mapping | tuple | os.PathLike) for item in source[:1]):
            return [input_text(text, position, fields) for position, text in enumerate(source)]
    examples = read_examples(source, split="train", labeled=False, text_columns=text_columns, fields=fields)
    return [input_text(text, position, fields) for position, text in enumerate(examples.texts)]


def _read_again(
    examples: Examples, taxonomy: Taxonomy | None, labeled: bool | None, skip_unknown: bool, rename: Pairs
) -> Examples:
    columns: dict[str, list[Any]] = {"text": examples.texts}
    if examples.labels is not None:
        blank = set(examples.blank)
        columns["labels"] = [None if row in blank else labels for row, labels in enumerate(examples.labels)]
    is_current = taxonomy is None or all(label in taxonomy for labels in examples.labels or () for label in labels)
    rename = () if is_current else rename
    again = read_examples(columns, taxonomy, labeled=labeled, skip_unknown=skip_unknown, rename=rename)
    positions = examples.positions
    return replace(
        again,
        skipped=tuple(sorted([*examples.skipped, *(positions[row] for row in again.skipped)])),
        places=examples.places if len(examples.places) == len(again) else again.places,
        num_model_labeled=examples.num_model_labeled,
        text_columns=examples.text_columns,
        label_columns=examples.label_columns,
    )


def _read_labeled(
    table: Table,
    text_columns: list[str],
    label_columns: list[str],
    taxonomy: Taxonomy | None,
    skip_unknown: bool,
    rename: Pairs,
) -> Examples:
    reader = None if taxonomy is None else GoldReader(taxonomy)
    if taxonomy is not None and rename:
        written = (_named(row.values.get(c), table.class_names.get(c)) for row in table.rows() for c in label_columns)
        reader = reader_for(written, taxonomy, rename, table.name)
    for column in label_columns:
        if taxonomy is not None and column not in table.class_names:
            first = [row.values.get(column) for row in islice(table.rows(), 1000)]
            check_spelling(first, taxonomy, f"The column {column!r} of {table.name}")
    texts: list[str] = []
    labels, skipped, first_unknown, not_paths = [], [], "", []
    blank, places, num_model_labeled = [], [], 0
    is_missing = is_blank if reader is None else reader.is_missing
    for position, row in enumerate(table.checked_rows()):
        text = text_of(row.values, text_columns)
        if table.format in ("csv", "tsv"):
            # The answers of `review` and `pick` have an apostrophe before a text such as "@support help".
            text = map_fields(unguarded, text)
        try:
            cells = [_named(row.values.get(column), table.class_names.get(column)) for column in label_columns]
            if reader is None:
                ids = _as_written(cells)
            else:
                path = reader.levels(cells) if len(cells) > 1 else None
                ids = reader.taxonomy.complete(path or reader.cell(*cells))
                if len(cells) > 1 and path is None and not isinstance(cells[-1], list):
                    not_paths.append(row.place)
        except ValueError as error:
            if not (skip_unknown or isinstance(error, SplitLabelError)):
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
        texts.append(text)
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
    return Examples(
        texts,
        labels,
        skipped=tuple(skipped),
        blank=tuple(blank),
        places=tuple(places),
        num_model_labeled=num_model_labeled,
        text_columns=tuple(text_columns),
    )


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
        labels = read_json(path)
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

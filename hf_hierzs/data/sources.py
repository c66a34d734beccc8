"""Everything that examples may come in, as one kind of table."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..files import Table, read_table, read_text
from ..files.atomic import StrPath
from ..files.parquet import class_names
from ..files.records import records_of_columns, records_table
from ..files.rows import TableRow
from .bundle import is_dataset, load_split

_NAME = "the data"
_BATCH = 1000


def open_source(source: Any, split: str | None = None, **file_options: Any) -> Table:
    """Return the table of a file, a dataset folder or Hub id, or rows or columns held in memory."""
    if isinstance(source, str | os.PathLike):
        if is_dataset(source):
            return _dataset_table(load_split(source, split or "train"), str(source))
        return read_table(source, **file_options)
    if hasattr(source, "features") and hasattr(source, "with_format"):
        return _dataset_table(source, _NAME)
    if hasattr(source, "columns") and hasattr(source, "isna"):
        return _frame_table(source)
    if isinstance(source, Mapping):
        if source and all(hasattr(part, "features") for part in source.values()):
            if split not in source:
                raise ValueError(f"The dataset has the splits {', '.join(map(str, source))}. Pass one of them.")
            return _dataset_table(source[split], _NAME)
        if any(isinstance(column, str) or not isinstance(column, Iterable) for column in source.values()):
            raise TypeError('A dict of examples maps column names to lists, as in {"text": [...], "labels": [...]}.')
        return records_table(records_of_columns({key: _cells(column) for key, column in source.items()}, _NAME), _NAME)
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise TypeError(
            f"Cannot read examples from a {type(source).__name__}. Give a file, a dataset, a DataFrame or a list."
        )
    return records_table([_pair(item) for item in _cells(source)], _NAME)


def read_json(path: StrPath) -> Any:
    """Return what a JSON file holds. Fractions stay text, since the id 1.10 is not 1.1."""
    try:
        return json.loads(read_text(path), parse_float=str)
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}).") from None


def cells_of(frame: Any, names: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Yield the cells of each row of a DataFrame or a Dataset in the columns `names`, which alone are converted."""
    if hasattr(frame, "iloc"):
        positions = {str(column): i for i, column in enumerate(frame.columns)}
        columns = [_cells(frame.iloc[:, positions[name]]) for name in names]
    else:
        columns = [frame.with_format(None)[name][:] for name in names]
    return (dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True))


def _frame_table(frame: Any) -> Table:
    columns = list(dict.fromkeys(map(str, frame.columns)))

    def rows() -> Iterator[TableRow]:
        batches = (frame.iloc[start : start + _BATCH] for start in range(0, len(frame), _BATCH))
        return _numbered(record for batch in batches for record in cells_of(batch, columns))

    return Table(_NAME, "memory", columns, rows)


def _dataset_table(dataset: Any, name: str) -> Table:
    if dataset.features is None:
        return records_table(list(dataset), name)

    def rows() -> Iterator[TableRow]:
        batches = dataset.with_format(None).iter(_BATCH)
        return _numbered(record for batch in batches for record in records_of_columns(batch, name))

    return Table(name, "dataset", list(dataset.features), rows, class_names=class_names(dataset.features.to_dict()))


def _numbered(records: Iterable[dict[str, Any]]) -> Iterator[TableRow]:
    return (TableRow(f"row {number}", record) for number, record in enumerate(records, 1))


def _cells(column: Any) -> list[Any]:
    """Return a column as a list, with None for each of pandas' many missing values."""
    return list(column.astype(object).where(column.notna(), None) if hasattr(column, "notna") else column)


def _pair(item: Any) -> Any:
    return {"text": item[0], "labels": item[1]} if isinstance(item, tuple | list) and len(item) == 2 else item

"""Everything that examples may come in, as one kind of table."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..files import Table, read_table
from ..files.records import records_of_columns, records_table
from ..files.rows import TableRow

_NAME = "the data"


def open_source(source: Any, split: str | None = None, **file_options: Any) -> Table:
    """Return the table of a file, a dataset folder or Hub id, or rows or columns held in memory."""
    if isinstance(source, str | os.PathLike):
        return _open_named(source, split, file_options)
    if hasattr(source, "features") and hasattr(source, "with_format"):
        return _dataset_table(source, _NAME)
    if hasattr(source, "columns") and hasattr(source, "isna"):  # a DataFrame, whose missing values take many forms
        return records_table(source.astype(object).where(source.notna(), None).to_dict("records"), _NAME)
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


def _open_named(source: Any, split: str | None, file_options: dict[str, Any]) -> Table:
    if not Path(source).is_file():
        from .bundle import is_dataset, load_split

        if is_dataset(source):
            return _dataset_table(load_split(source, split or "train"), str(source))
    return read_table(source, **file_options)


def _dataset_table(dataset: Any, name: str) -> Table:
    from ..files.parquet import class_names

    if dataset.features is None:
        return records_table(list(dataset), name)

    def rows() -> Iterator[TableRow]:
        batches = dataset.with_format(None).iter(1000)
        records = (record for batch in batches for record in records_of_columns(batch, name))
        return (TableRow(f"row {i}", record) for i, record in enumerate(records, 1))

    return Table(name, "dataset", list(dataset.features), rows, class_names=class_names(dataset.features.to_dict()))


def _cells(column: Any) -> list[Any]:
    return list(column.astype(object).where(column.notna(), None) if hasattr(column, "notna") else column)


def _pair(item: Any) -> Any:
    return {"text": item[0], "labels": item[1]} if isinstance(item, tuple | list) and len(item) == 2 else item

"""Reading and writing Parquet."""

import io
import json
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .atomic import StrPath
from .cells import as_text
from .rows import Row, Table
from .text import open_bytes

_BATCH = 2000
_DOES_NOT_FIT = (pa.ArrowException, OverflowError, TypeError)


def parquet_table(path: StrPath, name: str) -> Table:
    @contextmanager
    def opened() -> Iterator[pq.ParquetFile]:
        with open_bytes(path) as stream:
            seekable = stream if isinstance(stream, io.BufferedReader) else io.BytesIO(stream.read())
            try:
                yield pq.ParquetFile(seekable, buffer_size=1 << 20, pre_buffer=False)
            except (pa.ArrowException, OSError) as error:
                raise ValueError(f"{name} is a damaged or unfinished Parquet file ({error}).") from None

    def rows() -> Iterator[Row]:
        with opened() as file:
            records = (record for batch in file.iter_batches(_BATCH, use_threads=False) for record in batch.to_pylist())
            yield from (Row(f"row {i}", record) for i, record in enumerate(records, 1))

    with opened() as file:
        schema = file.schema_arrow
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    types = dict(zip(schema.names, schema.types, strict=True))
    return Table(name, "parquet", schema.names, rows, types, class_names(features))


def class_names(features: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the names of each `ClassLabel` column, or list of them, in `datasets.Features.to_dict()`."""
    inner = {
        column: feature.get("feature", feature) for column, feature in features.items() if isinstance(feature, dict)
    }
    return {
        column: feature["names"]
        for column, feature in inner.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }


def write_parquet(
    path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]], types: Mapping[str, Any]
) -> None:
    """Write `rows`, giving each column not in `types` the type that fits all its values, or else text.

    The last row can change a column's type, so the rows wait in a nameless temporary file until all are seen.
    """
    found: dict[str, Any] = {column: pa.null() for column in columns if column not in types}
    source = iter(rows)
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        num_batches = 0
        while batch := list(islice(source, _BATCH)):
            cells = {column: [row.get(column) for row in batch] for column in columns}
            found = {column: _widen(kind, cells[column]) for column, kind in found.items()}
            pickle.dump(cells, spool)
            num_batches += 1

        def batches() -> Iterator[dict[str, list[Any]]]:
            spool.seek(0)
            return (pickle.load(spool) for _ in range(num_batches))

        for cells in batches():  # a type that grew may no longer hold earlier values: a huge integer among floats
            found = {column: kind if _holds(kind, cells[column]) else None for column, kind in found.items()}
        schema = pa.schema({column: types.get(column, found.get(column)) or pa.string() for column in columns})
        with pq.ParquetWriter(path, schema) as writer:
            for cells in batches():
                for column in (column for column, kind in found.items() if kind is None):
                    cells[column] = [None if value is None else as_text(value) for value in cells[column]]
                writer.write_table(pa.table(cells, schema=schema))


def _widen(kind: Any, values: list[Any]) -> Any:
    """Return the Arrow type that covers `kind` and `values`, or None if there is none."""
    kinds = {type(value) for value in values if value is not None}
    if kind is None or (len(kinds) > 1 and kinds != {int, float}):
        return None
    try:
        schemas = [pa.schema({"column": kind}), pa.schema({"column": pa.array(values).type})]
        wider = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except _DOES_NOT_FIT:
        return None
    return wider


def _holds(kind: Any, values: list[Any]) -> bool:
    if kind is None or "struct<>" in str(kind):  # Parquet has no empty struct
        return False
    try:
        pa.array(values, kind)
    except _DOES_NOT_FIT:
        return False
    return True

"""Reading and writing Parquet."""

import io
import json
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .atomic import StrPath
from .cells import as_text
from .rows import Table, TableRow
from .text import open_bytes

_BATCH = 2000
_FEATURE = b"feature"


def parquet_table(path: StrPath, name: str) -> Table:
    @contextmanager
    def opened() -> Iterator[pq.ParquetFile]:
        with open_bytes(path) as stream:
            seekable = stream if isinstance(stream, io.BufferedReader) else io.BytesIO(stream.read())
            try:
                yield pq.ParquetFile(seekable, buffer_size=1 << 20, pre_buffer=False)
            except (pa.ArrowException, OSError) as error:
                raise ValueError(f"{name} is a damaged or unfinished Parquet file ({error}).") from None

    def rows() -> Iterator[TableRow]:
        with opened() as file:
            batches = file.iter_batches(_BATCH, use_threads=False)
            cells = (row for batch in batches for row in zip(*map(_values, batch.columns), strict=True))
            records = (dict(zip(schema.names, row, strict=True)) for row in cells)
            yield from (TableRow(f"row {i}", record) for i, record in enumerate(records, 1))

    with opened() as file:
        schema = file.schema_arrow
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    # Each field takes its `datasets` feature along, so that a writer can keep the names of a `ClassLabel`.
    tags = {column: {_FEATURE: json.dumps(feature)} for column, feature in features.items()}
    types = {field.name: field.with_metadata(tags[field.name]) if field.name in tags else field for field in schema}
    return Table(name, "parquet", schema.names, rows, types, class_names(features))


class _ArrowText(str):
    """The text of a value that Python cannot hold, such as a date in the year 12000. Parquet gets the value back."""

    array: Any  # of that one value, since a scalar cannot be pickled


def _values(column: Any) -> list[Any]:
    # Python's times end at microseconds, and Arrow drops the rest in silence.
    if "time64[ns]" not in str(column.type):
        with suppress(OverflowError, ValueError):
            return column.to_pylist()
    return [_value(column, row) for row in range(len(column))]


def _value(column: Any, row: int) -> Any:
    with suppress(OverflowError, ValueError):
        value = column[row].as_py()
        if pa.scalar(value, column.type) == column[row]:
            return value
    printed = column.slice(row, 1).to_string(skip_new_lines=True, container_window=1 << 20, element_size_limit=1 << 30)
    text = _ArrowText(printed.strip("[]") if not pa.types.is_nested(column.type) else printed[1:-1])
    text.array = column.take([row])
    return text


def class_names(features: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the names of each `ClassLabel` column, or list of them, in `datasets.Features.to_dict()`."""
    names = {}
    for column, feature in features.items():
        inner = feature.get("feature", feature) if isinstance(feature, dict) else None
        if isinstance(inner, dict) and inner.get("_type") == "ClassLabel":
            names[column] = inner["names"]
    return names


def write_parquet(
    path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]], types: Mapping[str, Any]
) -> None:
    """Write `rows`, giving each column not in `types` the type that fits all its values, or else text.

    The last row can change a column's type, so the rows wait in a nameless temporary file until all are seen.
    """
    found: dict[str, Any] = {column: pa.null() for column in columns if column not in types}
    source = iter(rows)
    batches = iter(lambda: list(islice(source, _BATCH)), [])
    columnar = ({column: [row.get(column) for row in batch] for column in columns} for batch in batches)
    if not found:
        _write_batches(path, {column: types[column] for column in columns}, columnar)
        return
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        num_batches = 0
        for cells in columnar:
            found = {column: _widen(kind, cells[column]) for column, kind in found.items()}
            pickle.dump(cells, spool)
            num_batches += 1

        def spooled(as_texts: Sequence[str] = ()) -> Iterator[dict[str, list[Any]]]:
            spool.seek(0)
            for _ in range(num_batches):
                cells = pickle.load(spool)
                yield cells | {c: [None if value is None else as_text(value) for value in cells[c]] for c in as_texts}

        for cells in spooled():  # a type that grew may no longer hold earlier values: a huge integer among floats
            found = {column: _widen(kind, cells[column]) for column, kind in found.items()}
        # Parquet has no empty struct.
        as_texts = [column for column, kind in found.items() if kind is None or "struct<>" in str(kind)]
        final = found | dict.fromkeys(as_texts, pa.string()) | dict(types)
        _write_batches(path, {column: final[column] for column in columns}, spooled(as_texts))


def _write_batches(path: Path, types: Mapping[str, Any], batches: Iterable[dict[str, list[Any]]]) -> None:
    """`types` are Arrow types, or the fields that `parquet_table` gave, with their features."""
    fields = {name: kind if isinstance(kind, pa.Field) else pa.field(name, kind) for name, kind in types.items()}
    features = {name: json.loads(f.metadata[_FEATURE]) for name, f in fields.items() if _FEATURE in (f.metadata or {})}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
    schema = pa.schema({name: field.type for name, field in fields.items()}, metadata)
    with pq.ParquetWriter(path, schema) as writer:
        for cells in batches:
            writer.write_table(pa.table([_array(cells[field.name], field.type) for field in schema], schema=schema))


def _array(values: list[Any], kind: Any) -> Any:
    if isinstance(kind, pa.FixedShapeTensorType):  # which is read as flat lists
        return pa.ExtensionArray.from_storage(kind, pa.array(values, kind.storage_type))
    if kind != pa.string() and _ArrowText in set(map(type, values)):
        values = [value.array[0] if isinstance(value, _ArrowText) else value for value in values]
    return pa.array(values, kind)


def _widen(kind: Any, values: list[Any]) -> Any:
    """Return the Arrow type that covers `kind` and holds `values`, or None if there is none."""
    kinds = {type(value) for value in values if value is not None}
    if kind is None or (len(kinds) > 1 and kinds != {int, float}):
        return None
    try:
        array = pa.array(values)
        schemas = [pa.schema({"column": kind}), pa.schema({"column": array.type})]
        wider = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        return wider if wider == array.type else pa.array(values, wider).type
    except (pa.ArrowException, OverflowError, TypeError):
        return None

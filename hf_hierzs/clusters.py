"""Labelling a Ray Dataset or a Spark DataFrame. The engine schedules and retries; each worker loads the model once."""

import io
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import torch

from .data.columns import Names, find_text_columns, text_of
from .data.gold import GoldReader
from .data.output_columns import ERROR, Classify, OutputColumns, added_columns, classify_rows, expected_cells
from .files import Table
from .files.names import find_column
from .files.rows import TableRow
from .taxonomy import Taxonomy

BATCH_ROWS = 1024
SAMPLE_ROWS = 200


def is_distributed(frame: Any) -> bool:
    """Say whether `frame` is a Ray Dataset or a Spark DataFrame, without importing either library."""
    return type(frame).__module__.startswith(("ray.data.", "pyspark.sql."))


class BatchLabeler:
    """Adds the results' columns to Arrow batches. It travels with the classifier as bytes, which load on any CPU."""

    def __init__(
        self, classifier: Classify, table: Table, text_columns: list[str], within_column: str | None, taxonomy: Taxonomy
    ) -> None:
        self.text_columns = text_columns
        self.within_column = within_column and find_column(within_column, table.columns, table.name)
        self.reader = GoldReader(taxonomy)
        # Every batch must have the same columns, so those that only some rows need are always there.
        self.output = OutputColumns(table, expected_cells(classifier) | {"language", ERROR}, "memory")
        self.added_fields = [pa.field(name, self.output.types[name]) for name in self.output.added.values()]
        saved = io.BytesIO()
        torch.save(classifier, saved)
        self.saved = saved.getvalue()

    @cached_property
    def classifier(self) -> Classify:
        return torch.load(io.BytesIO(self.saved), map_location="cpu", weights_only=False)

    def __call__(self, batch: Any) -> Any:
        """Label a `Table` or a `RecordBatch`. A row that fails gets an error in place of labels."""
        cells = zip(*(_values(batch[name]) for name in self.text_columns), strict=True)
        texts = [text_of(dict(zip(self.text_columns, row, strict=True)), self.text_columns) for row in cells]
        within: list[list[str]] = [[] for _ in texts]
        errors = {}
        for row, cell in enumerate(_values(batch[self.within_column]) if self.within_column else ()):
            try:
                within[row] = self.reader.cell(cell)
            except ValueError as error:
                texts[row], errors[row] = "", str(error)
        results = classify_rows(self.classifier, texts, within)
        for row, message in errors.items():
            results[row]["error"] = message
        added = self.output.named(added_columns(results), len(results))
        batch = batch.rename_columns(self.output.renamed)
        for field in self.added_fields:
            batch = batch.append_column(field, pa.array(added[field.name], field.type))
        return batch


def label_distributed(
    frame: Any,
    classifier: Classify,
    taxonomy: Taxonomy,
    fields: Sequence[str],
    text_column: Names,
    within_column: str | None,
) -> Any:
    """Return `frame` with the results' columns, lazily. Its first rows are read only if the text column is in doubt."""
    is_ray = hasattr(frame, "map_batches")

    def first_rows() -> Iterator[TableRow]:
        rows = frame.take(SAMPLE_ROWS)
        return (TableRow(f"row {i}", row if is_ray else row.asDict(True)) for i, row in enumerate(rows, 1))

    table = Table("the data", "memory", frame.columns() if is_ray else frame.columns, first_rows)
    text_columns = find_text_columns(table, text_column, fields=fields)
    labeler = BatchLabeler(classifier, table, text_columns, within_column, taxonomy)
    return _on_ray(frame, labeler) if is_ray else _on_spark(frame, labeler)


def _on_ray(dataset: Any, labeler: BatchLabeler) -> Any:
    import ray.data

    stored = ray.put(labeler)

    class Label:
        def __init__(self) -> None:
            self.labeler = ray.get(stored)

        def __call__(self, batch: pa.Table) -> pa.Table:
            return self.labeler(batch)

    labeled = dataset.map_batches(Label, batch_size=BATCH_ROWS, batch_format="pyarrow", num_cpus=1)
    labeled.context.execution_options.preserve_order = True
    return labeled


def _on_spark(frame: Any, labeler: BatchLabeler) -> Any:
    from pyspark.sql.pandas.types import from_arrow_schema
    from pyspark.sql.types import StructType

    own = frame.withColumnsRenamed(labeler.output.renamed).schema
    schema = StructType([*own, *from_arrow_schema(pa.schema(labeler.added_fields))])
    # A Python worker keeps a broadcast value from one task to the next.
    broadcast = frame.sparkSession.sparkContext.broadcast(labeler)
    return frame.mapInArrow(lambda batches: map(broadcast.value, batches), schema)


def _values(column: Any) -> Sequence[Any]:
    """Spark does not check that its strings are UTF-8, and one bad byte must not fail the batch."""
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return [(cell or b"").decode(errors="replace") for cell in column.cast(pa.large_binary()).to_pylist()]
    return column.to_pylist()

"""Labelling a DataFrame or a Dataset that is in memory."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from ..files import Table
from .output_columns import Columns, OutputColumns
from .sources import open_source

_PANDAS_TYPES = {pa.float64(): "float64", pa.bool_(): "bool"}


def open_frame(frame: Any) -> Table:
    """Return the table of a DataFrame or a Dataset, and refuse anything else."""
    if not hasattr(frame, "assign") and not (hasattr(frame, "add_column") and hasattr(frame, "select")):
        raise TypeError(
            f"label takes a DataFrame or a Dataset, of pandas, Spark, Datasets or Ray, and not a "
            f"{type(frame).__name__}. For a list of texts, call the pipeline; for a file, use `hierzs classify`."
        )
    return open_source(frame)


def with_columns(frame: Any, output: OutputColumns, chunks: Sequence[Columns]) -> Any:
    """Return a copy of `frame` with further columns: those that `added_columns` made of each chunk of its rows."""
    added: Columns = {name: [] for name in output.added.values()}
    for chunk in chunks:
        for name, cells in output.named(chunk, len(chunk["predicted_id"])).items():
            added[name] += cells
    if hasattr(frame, "assign"):
        import pandas as pd

        dtypes = {name: _PANDAS_TYPES.get(output.types[name], "object") for name in added}
        series = {name: pd.Series(cells, dtype=dtypes[name]).array for name, cells in added.items()}
        return frame.rename(columns=output.renamed).assign(**series)
    dataset = frame.rename_columns(output.renamed)
    for name, cells in added.items():
        # A Dataset has no type for a map, so `all_scores` becomes a record.
        arrow_type = None if pa.types.is_map(output.types[name]) else output.types[name]
        dataset = dataset.add_column(name, pa.array(cells, arrow_type))
    return dataset

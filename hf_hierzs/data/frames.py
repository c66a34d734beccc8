"""Labelling a DataFrame or a Dataset that is in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ..files import Table
from .output_columns import OutputColumns
from .sources import open_source


def open_frame(frame: Any) -> Table:
    """Return the table of a DataFrame or a Dataset, and refuse anything else."""
    if hasattr(frame, "add_column") and hasattr(frame, "select"):
        return open_source(frame)
    if not hasattr(frame, "assign"):
        raise TypeError(
            f"label takes a pandas DataFrame or a Dataset, not a {type(frame).__name__}. For a list of texts, call the "
            "pipeline; for a file, use `hierzs classify`."
        )
    table = open_source(frame)
    # A DataFrame's columns are read off its rows, and it may have none.
    return table if len(frame) else replace(table, columns=[str(column) for column in frame.columns])


def with_cells(frame: Any, columns: OutputColumns, cells: Sequence[Mapping[str, Any]]) -> Any:
    """Return a copy of `frame` with each row's added `cells` as further columns."""
    added = {name: [row.get(key) for row in cells] for key, name in columns.added.items()}
    if "judged" in added:
        added["judged"] = [bool(value) for value in added["judged"]]
    if hasattr(frame, "assign"):
        import pandas as pd

        series = {
            name: pd.Series(values, dtype=_pandas_type(columns.types[name])).array for name, values in added.items()
        }
        return frame.rename(columns=columns.renamed).assign(**series)
    dataset = frame.rename_columns(columns.renamed)
    for name, values in added.items():
        # A Dataset has no type for a map, so `all_scores` becomes a record.
        arrow_type = None if pa.types.is_map(columns.types[name]) else columns.types[name]
        dataset = dataset.add_column(name, pa.array(values, arrow_type))
    return dataset


def _pandas_type(arrow_type: pa.DataType) -> str:
    return {pa.float64(): "float64", pa.bool_(): "bool"}.get(arrow_type, "object")

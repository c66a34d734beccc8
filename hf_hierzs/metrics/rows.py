"""Turn the many spellings of "the labels of each text" into one sparse matrix."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ..taxonomy import Taxonomy

# One text's labels: their spellings, or a boolean vector over the taxonomy.
LabelSet = list[Any] | np.ndarray
LabelSets = list[LabelSet] | np.ndarray


def read_pairs(predictions: Any, references: Any) -> tuple[LabelSets, LabelSets]:
    """Return each argument as a boolean matrix if it is a numeric 2-D array, else as one `LabelSet` per text.

    Needs no taxonomy, so the `evaluate` metric can call it before it knows one.
    """
    predicted, gold = _read_rows(predictions, "predictions"), _read_rows(references, "references")
    if len(predicted) != len(gold):
        raise ValueError(
            f"There are {len(predicted)} predictions for {len(gold)} references. Give one of each per text."
        )
    return predicted, gold


def _read_rows(rows: Any, name: str) -> LabelSets:
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise TypeError(f"`{name}` must hold one list of labels per text, not a {type(rows).__name__}.")
    if getattr(rows, "ndim", None) == 2:
        array = _as_array(rows)
        if array.dtype.kind not in "biuf":
            return [_read_row(row, name) for row in array]
        if array.dtype != bool and not np.isin(array, (0, 1)).all():
            raise ValueError(
                f"`{name}` is a 2-D array, which is read as multi-hot rows, but it holds values other than 0 and 1. "
                "Threshold scores first (`scores >= 0.5`), and pass numeric ids as lists."
            )
        return array.astype(bool, copy=False)
    return [_read_row(row, name) for row in rows]


def _as_array(values: Any) -> np.ndarray:
    if sparse.issparse(values):
        return values.toarray()
    if hasattr(values, "detach"):  # a tensor, perhaps on an accelerator or in a type that NumPy lacks
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    return np.asarray(values)


def _read_row(row: Any, name: str) -> LabelSet:
    if isinstance(row, Mapping):
        if "labels" not in row:
            raise TypeError(f"A row of `{name}` is a dict with no 'labels'. Pass label lists or pipeline results.")
        row = row["labels"]
    if hasattr(row, "ndim"):
        array = _as_array(row)
        if array.dtype == bool and array.ndim == 1 and array.size:
            return array
        row = array.tolist()
    labels = [row] if isinstance(row, str) or not isinstance(row, Iterable) else list(row)
    if labels and all(isinstance(label, bool | np.bool_) for label in labels):
        return np.array(labels)
    # Blanks pad rows of uneven depth, as in a table with one column per level.
    return [label for label in labels if label is not None and label == label and label != ""]


def to_matrix(rows: LabelSets, taxonomy: Taxonomy, name: str) -> sparse.csr_array:
    """Return the result of `read_pairs` as a boolean `[texts, labels]` matrix."""
    if isinstance(rows, np.ndarray):
        _check_width(rows.shape[1], taxonomy, name)
        return sparse.csr_array(rows)
    known: dict[Any, int] = dict(taxonomy.index)
    columns: list[int] = []
    starts = [0]
    for number, row in enumerate(rows):
        if isinstance(row, np.ndarray):
            _check_width(len(row), taxonomy, name)
            columns.extend(np.flatnonzero(row).tolist())
        else:
            try:
                columns.extend(_positions(row, taxonomy, known))
            except ValueError as error:
                raise ValueError(f"In {name}[{number}]: {error}") from None
        starts.append(len(columns))
    return sparse.csr_array((np.ones(len(columns), bool), columns, starts), shape=(len(rows), len(taxonomy)))


def _positions(labels: list[Any], taxonomy: Taxonomy, known: dict[Any, int]) -> list[int]:
    # With two labels or fewer, ids 0 and 1 are as likely a reading as a multi-hot row.
    could_be_ids = len(taxonomy) <= 2 and all(map(taxonomy.matches, labels))
    if len(labels) == len(taxonomy) and not could_be_ids and all(isinstance(x, Real) and x in (0, 1) for x in labels):
        raise ValueError("Numbers in a list are read as label ids. Pass multi-hot rows as booleans or a 2-D array.")
    for label in labels:
        if isinstance(label, list | tuple | set | dict):
            raise ValueError(f"{label!r} is not a label. Write a path as one string, such as 'A > B'.")
        if label not in known:
            known[label] = taxonomy.index[taxonomy.resolve(label)]
    return sorted({known[label] for label in labels})


def _check_width(width: int, taxonomy: Taxonomy, name: str) -> None:
    if width != len(taxonomy):
        raise ValueError(
            f"`{name}` has multi-hot rows of {width} columns, but the taxonomy has {len(taxonomy)} labels. "
            "Give one column per label, in the order of `taxonomy.ids`."
        )

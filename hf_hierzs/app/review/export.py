"""The table under review, with a person's answer where there is one and the model's elsewhere."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from ...batch import classify_in_chunks
from ...data.columns import text_of
from ...data.output_columns import ERROR, JUDGE_KEYS, OutputColumns, added_cells
from ...data.texts import input_text
from ...files import Table, write_table
from ...files.writing import output_format
from .answers import AnswerFile, text_id

COLUMNS = ("final_id", "final_path", "final_labels", "labelled_by")
MODEL_COLUMNS = {"predicted_score", "needs_review", *JUDGE_KEYS, ERROR}


def write_labelled(
    path: Path,
    table: Table,
    text_columns: Sequence[str],
    classify: Any,
    answers: AnswerFile,
    progress: Callable[[int, int], object],
) -> None:
    """Write every row of `table` to `path`. `progress` gets the texts that the model has done, and has to do."""
    texts = [input_text(text_of(row.values, text_columns)) for row in table.checked_rows()]
    given = [answers.answer_to(text_id(text)) for text in texts]
    unanswered = list(dict.fromkeys(text for text, labels in zip(texts, given, strict=True) if labels is None))
    by_model: dict[str, dict[str, Any]] = {}
    for text, result in zip(unanswered, chain.from_iterable(classify_in_chunks(classify, unanswered)), strict=True):
        by_model[text] = _model_cells(result)
        progress(len(by_model), len(unanswered))

    keys = {"predicted_score", *(key for cells in by_model.values() for key in cells)} & MODEL_COLUMNS
    output = OutputColumns(table, keys, output_format(path))
    names = {column: _free_name(column, output.names) for column in COLUMNS}

    def rows() -> Iterator[dict[str, Any]]:
        for row, text, labels in zip(table.rows(), texts, given, strict=True):
            cells = by_model[text] if labels is None else _person_cells(labels, answers)
            yield output.row(row.values, cells) | {name: cells[column] for column, name in names.items()}

    own = len(table.columns)
    write_table(path, [*output.names[:own], *names.values(), *output.names[own:]], rows(), types=output.types)


def _model_cells(result: Mapping[str, Any]) -> dict[str, Any]:
    cells = added_cells(result)
    ends = [path["ids"][-1] for path in result["paths"]]
    final = (cells["predicted_id"], cells["predicted_path"], list(dict.fromkeys(ends)), "model")
    return {key: cells[key] for key in MODEL_COLUMNS & cells.keys()} | dict(zip(COLUMNS, final, strict=True))


def _person_cells(labels: Sequence[str], answers: AnswerFile) -> dict[str, Any]:
    first = (labels[0], answers.taxonomy.path(labels[0])) if labels else (None, None)
    return dict(zip(COLUMNS, (*first, list(labels), "person"), strict=True)) | {"needs_review": False}


def _free_name(name: str, taken: Sequence[str]) -> str:
    while name in taken:
        name = f"new_{name}"
    return name

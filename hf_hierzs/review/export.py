"""The table under review, with a person's answer where there is one and the model's elsewhere."""

from collections.abc import Callable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from ..batch import classify_in_chunks
from ..batch.looks import looks_of
from ..classifier import Classifier
from ..data.output_columns import ERROR, JUDGE_KEYS, OutputColumns, added_cells
from ..files import write_table
from ..files.writing import output_format
from .answers import AnswerFile
from .source import Source, free_name

COLUMNS = ("final_id", "final_path", "final_labels", "labelled_by")
MODEL_COLUMNS = {"predicted_score", "needs_review", *JUDGE_KEYS, ERROR}


def write_labelled(
    path: Path, source: Source, classifier: Classifier, answers: AnswerFile, progress: Callable[[int, int], object]
) -> None:
    """Write every row of `source` to `path`. `progress` gets the texts that the model has done, and has to do."""
    cells = [_answer_cells(source, row, answers) for row in range(len(source.ids))]
    unanswered = [row for row, own in enumerate(cells) if not own]
    results = chain.from_iterable(classify_in_chunks(classifier, [source.texts[row] for row in unanswered]))
    for done, (row, result) in enumerate(zip(unanswered, results, strict=True), 1):
        cells[row] = _model_cells(result)
        progress(done, len(unanswered))

    keys = {"predicted_score"} | MODEL_COLUMNS & set().union(*(cells[row] for row in unanswered))
    output = OutputColumns(source.table, keys, output_format(path))
    names = [free_name(column, output.names, "new_") for column in COLUMNS]
    rows = output.rows(source.rows, {key: [own.get(key) for own in cells] for key in keys})
    rows = (row | dict(zip(names, own["final"], strict=True)) for row, own in zip(rows, cells, strict=True))
    width = len(source.table.columns)
    columns = [*output.names[:width], *names, *output.names[width:]]
    looks = looks_of(source.table) if output_format(path) == "xlsx" else None
    write_table(path, columns, rows, types=output.types, looks=looks)


def _model_cells(result: Mapping[str, Any]) -> dict[str, Any]:
    cells = added_cells(result)
    ends = [path["ids"][-1] for path in result["paths"]]
    final = (cells["predicted_id"], cells["predicted_path"], list(dict.fromkeys(ends)), "model")
    return {key: cells[key] for key in MODEL_COLUMNS & cells.keys()} | {"final": final}


def _answer_cells(source: Source, row: int, answers: AnswerFile) -> dict[str, Any]:
    """The page shows a text with its first row, so a person has not seen the other rows that have it."""
    if (labels := answers.answer_to(source.ids[row])) is None:
        return {}
    first = (labels[0], answers.taxonomy.path(labels[0])) if labels else (None, None)
    return {"final": (*first, list(labels), "person" if source.first_row[source.ids[row]] == row else "copy")}

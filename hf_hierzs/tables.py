"""The pipeline's methods for whole tables: `label` and `evaluate`."""

from collections.abc import Mapping
from typing import Any

from .data.columns import Names, find_text_columns, text_of
from .data.examples import read_examples, read_unseen
from .data.frames import open_frame, with_cells
from .data.output_columns import OutputColumns, added_cells, expected_cells
from .data.restrictions import read_restrictions
from .files.progress import slow_step
from .metrics import compute_metrics
from .metrics.suggestions import TOP, top_suggestions
from .settings import checked_arguments
from .taxonomy import Taxonomy


def label_table(
    classify: Any, frame: Any, text_column: Names, within_column: str | None, arguments: Mapping[str, Any]
) -> Any:
    """Return a copy of a DataFrame or a Dataset with the pipeline's results as further columns."""
    table = open_frame(frame)
    text_columns = find_text_columns(table, text_column)
    texts = [text_of(row.values, text_columns) for row in table.rows()]
    unrestricted = {name: value for name, value in arguments.items() if name != "within"}
    if within_column is not None:
        if arguments.get("within") is not None:
            raise ValueError("Give either within or within_column, not both.")
        taxonomy = _taxonomy_of(classify, arguments)
        arguments = {**arguments, "within": list(read_restrictions(table, within_column, taxonomy))}
    cells = [added_cells(result) for result in classify(slow_step("Labelling", "rows", texts), **arguments)]
    # A row's `within` may leave more suggestions than the pipeline's own does.
    keys = expected_cells(classify, **unrestricted).union(*cells)
    return with_cells(frame, OutputColumns(table, keys, "memory"), cells)


def evaluate_on(
    classify: Any,
    data: Any,
    *,
    split: str = "test",
    text_column: Names = None,
    label_column: Names = None,
    skip_unknown: bool = False,
    unseen: Any = None,
    gold_labels_only: bool = False,
    harmonic_macro_f1: bool = False,
    **arguments: Any,
) -> dict[str, float]:
    """Classify the texts of `data`, and score the results against its gold labels."""
    from .data.bundle import dataset_taxonomy, dataset_unseen, is_dataset

    if is_dataset(data):
        unseen = dataset_unseen(data) if unseen is None else unseen
        if classify.taxonomy is None and not {"taxonomy", "candidate_labels"} & arguments.keys():
            arguments["taxonomy"] = dataset_taxonomy(data)
    taxonomy = _taxonomy_of(classify, arguments)
    reading: dict[str, Any] = {"text_columns": text_column, "label_column": label_column, "skip_unknown": skip_unknown}
    examples = read_examples(data, taxonomy, split=split, **reading)
    held_out = None if unseen is None else read_unseen(unseen, taxonomy)
    results = classify(slow_step("Evaluating", "texts", examples.texts), **(arguments | {"top_k": TOP}))
    return compute_metrics(
        results,
        examples.labels,
        taxonomy,
        held_out,
        suggestions=[top_suggestions(result) for result in results],
        gold_labels_only=gold_labels_only,
        harmonic_macro_f1=harmonic_macro_f1,
    )


def _taxonomy_of(classify: Any, arguments: Mapping[str, Any]) -> Taxonomy:
    given = checked_arguments({name: value for name, value in arguments.items() if name != "within"})
    taxonomy = given.get("taxonomy") or classify.taxonomy
    if taxonomy is None:
        raise ValueError("There is no taxonomy to classify into. Pass taxonomy=... to pipeline(...) or to this call.")
    return taxonomy

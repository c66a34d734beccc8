"""A classifier's methods for whole tables: `label` and `evaluate`."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, Self, TypeVar

from .data.columns import Names, find_text_columns, text_of
from .data.examples import read_examples, read_unseen
from .data.frames import open_frame, with_columns
from .data.output_columns import Classify, OutputColumns, added_columns, expected_cells
from .data.restrictions import read_restrictions
from .data.sources import cells_of
from .data.texts import is_missing
from .files.progress import slow_step
from .metrics import compute_metrics
from .metrics.suggestions import TOP, top_suggestions
from .settings import is_per_text
from .store.saved_settings import UNREACHABLE_THRESHOLD, Settings
from .taxonomy import Taxonomy

# Results are turned into columns so many at a time, since a row takes far more memory as a result.
CHUNK_ROWS = 2000


class TableClassifier(Classify, Protocol):
    """What these methods need of the `Classifier` that calls them."""

    @property
    def taxonomy(self) -> Taxonomy | None: ...

    @property
    def settings(self) -> Settings: ...

    def with_arguments(self, **arguments: Any) -> Self: ...

    def with_settings(self, **fields: Any) -> Self: ...


C = TypeVar("C", bound=TableClassifier)


def label_table(
    classifier: TableClassifier, frame: Any, text_column: Names, within_column: str | None, arguments: Mapping[str, Any]
) -> Any:
    """Return a copy of a table of pandas, Datasets, Ray or Spark with the classifier's results as further columns."""
    from .clusters import is_distributed, label_distributed  # which needs PyTorch, as `hierzs classify --help` must not

    if within_column is not None and arguments.get("within") is not None:
        raise ValueError("Give either within or within_column, not both.")
    classifier, within = _with_shared_arguments(classifier, arguments)
    taxonomy = taxonomy_of(classifier)
    if is_distributed(frame):
        if within:
            raise ValueError("On Ray or Spark, give each row's within as a column: within_column=...")
        return label_distributed(frame, classifier, taxonomy, classifier.settings.fields, text_column, within_column)
    table = open_frame(frame)
    if within_column is not None:
        within = list(read_restrictions(table, within_column, taxonomy, classifier.settings.rename))
    if within and len(within) != len(frame):
        raise ValueError(f"within has {len(within):,} lists for {len(frame):,} texts. Give one for each.")
    names = find_text_columns(table, text_column, fields=classifier.settings.fields)
    texts = [text_of(cells, names) for cells in cells_of(frame, names)]
    chunks = []
    with slow_step("Labelling", "rows", total=len(texts)) as progress:
        for start in range(0, len(texts), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            results = classifier(texts[rows], within=within[rows] or None)
            chunks.append(added_columns(results))
            progress.update(len(results))
    return with_columns(frame, OutputColumns(table, expected_cells(classifier).union(*chunks), "memory"), chunks)


def evaluate_on(
    classifier: TableClassifier,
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
        if classifier.taxonomy is None and not {"taxonomy", "candidate_labels"} & arguments.keys():
            arguments["taxonomy"] = dataset_taxonomy(data)
    classifier, within = _with_shared_arguments(classifier, arguments | {"top_k": TOP})
    taxonomy, settings = taxonomy_of(classifier), classifier.settings
    reading: dict[str, Any] = {"text_columns": text_column, "label_column": label_column, "skip_unknown": skip_unknown}
    examples = read_examples(data, taxonomy, split=split, fields=settings.fields, rename=settings.rename, **reading)
    held_out = None if unseen is None else read_unseen(unseen, taxonomy)
    scored = answering(classifier)
    results = scored(slow_step("Evaluating", "texts", examples.texts), within=within or None)
    metrics = compute_metrics(
        results,
        examples.labels,
        taxonomy,
        held_out,
        suggestions=[top_suggestions(result) for result in results],
        gold_labels_only=gold_labels_only,
        harmonic_macro_f1=harmonic_macro_f1,
    )
    return metrics if scored is classifier else metrics | {"coverage": 0.0}


def answering(classifier: C) -> C:
    """Return `classifier`, or if it could not reach its target precision and so labels nothing, one with no target."""
    if classifier.settings.threshold != UNREACHABLE_THRESHOLD:
        return classifier
    warnings.warn("This model labels no text unattended, so the figures are those of its best answers.", stacklevel=4)
    return classifier.with_settings(threshold=None, target_precision=None)


def _with_shared_arguments(
    classifier: TableClassifier, arguments: Mapping[str, Any]
) -> tuple[TableClassifier, list[Any]]:
    """Return the classifier with the arguments that hold for all rows, and each row's `within` if they have one."""
    if is_per_text(arguments.get("within")):
        return classifier.with_arguments(**{**arguments, "within": None}), list(map(_as_labels, arguments["within"]))
    return classifier.with_arguments(**arguments), []


def _as_labels(cell: Any) -> list[Any]:
    if is_missing(cell):
        return []
    return list(cell) if isinstance(cell, Iterable) and not isinstance(cell, str) else [cell]


def taxonomy_of(classifier: TableClassifier) -> Taxonomy:
    if classifier.taxonomy is None:
        raise ValueError("There is no taxonomy to classify into. Pass taxonomy=... to pipeline(...) or to this call.")
    return classifier.taxonomy

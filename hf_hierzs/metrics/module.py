"""The metrics as an `evaluate.Metric`."""

import inspect
import json
from collections.abc import Iterable
from typing import Any

import datasets
import evaluate
import numpy as np

from ..taxonomy import Taxonomy
from .rows import LabelSet, read_pairs
from .scores import compute_metrics
from .suggestions import with_suggestions

_CITATION = """\
Liu, Zhang, Yin and Zhu. Improving Pretrained Models for Zero-shot Multi-label Text Classification through Reinforced \
Label Hierarchy Reasoning. NAACL 2021.
Yao, Wang and Yan. Incorporating Label Co-Occurrence Into Neural Network-Based Models for Multi-Label Text \
Classification. IEEE Access, 2019."""


class HierarchicalClassification(evaluate.Metric):
    """The scores of `compute_metrics`. Arguments given here are defaults that `compute` may override."""

    def __init__(
        self,
        *args: Any,
        taxonomy: Any = None,
        unseen: Iterable[Any] | None = None,
        gold_labels_only: bool = False,
        harmonic_macro_f1: bool = False,
        **kwargs: Any,
    ) -> None:
        # `evaluate.Metric` ignores keywords that it does not know, which would hide a misspelt option.
        if unknown := kwargs.keys() - inspect.signature(evaluate.Metric.__init__).parameters.keys():
            raise TypeError(f"The metric has no option {min(unknown)!r}. See its `inputs_description`.")
        super().__init__(*args, **kwargs)
        self.defaults: dict[str, Any] = {
            "taxonomy": None if taxonomy is None else Taxonomy.load(taxonomy),
            "unseen": unseen if unseen is None or isinstance(unseen, str) else list(unseen),
            "gold_labels_only": gold_labels_only,
            "harmonic_macro_f1": harmonic_macro_f1,
        }

    def _info(self) -> evaluate.MetricInfo:
        # A row is stored as JSON. No one Arrow type fits names, numbers and booleans alike, and `evaluate` would
        # check only the first row and then read a string as a list of letters.
        return evaluate.MetricInfo(
            description="Example, micro, macro, hierarchical and path scores for labels from a tree or DAG.",
            citation=_CITATION,
            inputs_description=inspect.getdoc(compute_metrics) or "",
            features=datasets.Features(predictions=datasets.Value("string"), references=datasets.Value("string")),
            license="apache-2.0",
        )

    def add_batch(self, *, predictions: Any = None, references: Any = None, **kwargs: Any) -> None:
        """Add the labels of several texts."""
        predictions, suggestions = with_suggestions(predictions)
        predicted, gold = ([_encode(row) for row in rows] for rows in read_pairs(predictions, references))
        if suggestions is not None:
            pairs = zip(predicted, suggestions, strict=True)
            predicted = [json.dumps({"labels": json.loads(row), "suggestions": labels}) for row, labels in pairs]
        super().add_batch(predictions=predicted, references=gold, **kwargs)

    def add(self, *, prediction: Any = None, reference: Any = None, **kwargs: Any) -> None:
        """Add the labels of one text."""
        # `evaluate.combine` passes one text's labels under the plural names.
        prediction, reference = kwargs.pop("predictions", prediction), kwargs.pop("references", reference)
        self.add_batch(predictions=[prediction], references=[reference], **kwargs)

    def _compute(self, predictions: list[str], references: list[str], **options: Any) -> dict[str, float]:
        return compute_metrics(map(_decode, predictions), map(_decode, references), **(self.defaults | options))

    def __call__(self, output: Any) -> dict[str, float]:
        """Score a `Trainer`'s predictions, so that the metric can be its `compute_metrics`.

        A matrix of floats is cut at 0.5 if it could be probabilities, and else at a logit of 0.
        """
        predictions, references, *_ = output
        if isinstance(predictions, tuple):  # logits, then whatever else the model returns
            predictions = predictions[0]
        if isinstance(predictions, np.ndarray) and predictions.dtype.kind == "f":
            are_logits = ((predictions < 0) | (predictions > 1)).any()
            predictions = predictions >= (0 if are_logits else 0.5)
        return compute_metrics(predictions, references, **self.defaults)


def load_metric(**options: Any) -> HierarchicalClassification:
    """Return the metric, without a download.

    `options` are defaults for `compute` (`taxonomy`, `unseen`, `gold_labels_only`, `harmonic_macro_f1`), and those of
    `evaluate.load`, such as `num_process`, `process_id` and `experiment_id`.
    """
    options.setdefault("keep_in_memory", options.get("num_process", 1) == 1)
    return HierarchicalClassification(**options)


def _encode(row: LabelSet) -> str:
    if isinstance(row, np.ndarray):
        return json.dumps({"width": len(row), "marked": np.flatnonzero(row).tolist()})
    return json.dumps([label.item() if isinstance(label, np.generic) else label for label in row], default=str)


def _decode(stored: str) -> LabelSet | dict[str, Any]:
    row = json.loads(stored)
    if isinstance(row, list) or "suggestions" in row:
        return row
    marked = np.zeros(row["width"], dtype=bool)
    marked[row["marked"]] = True
    return marked

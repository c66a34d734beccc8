"""Reading the rows that an analysis rests on, and going through many texts."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..classifier import Classifier
from ..data.examples import read_examples
from ..files.progress import slow_step
from ..fitting.rows import Labeled, read_labeled
from ..scoring.route import chunks
from ..tables import taxonomy_of

FEWEST_ROWS = 10


def read_rows(classifier: Classifier, source: Any, name: str, **options: Any) -> Labeled:
    """Return the rows that have a text and a label, as `fit` would learn them."""
    taxonomy, settings = taxonomy_of(classifier), classifier.settings
    examples = read_examples(source, taxonomy, split="train", fields=settings.fields, rename=settings.rename, **options)
    if examples.text_columns and not examples.label_columns:
        raise ValueError(
            f"Of an output of classify only the corrected rows are read, and those will not do as the {name}. To take "
            "every row as it stands, give --label-column predicted_id (label_column= in Python)."
        )
    labeled = read_labeled(examples, taxonomy, settings, name)
    if len(labeled) < FEWEST_ROWS:
        raise ValueError(f"Give at least {FEWEST_ROWS} {name} that have a text and a label, not {len(labeled)}.")
    return labeled


def in_chunks(classifier: Classifier, texts: Sequence[str]) -> Iterator[Sequence[str]]:
    with slow_step("Scoring", "texts", total=len(texts)) as progress:
        for chunk in chunks(texts, classifier.restricted_taxonomy):
            yield chunk
            progress.update(len(chunk))


def scores_of(classifier: Classifier, texts: Sequence[str]) -> Iterator[np.ndarray]:
    """Yield the scores of each text, which is cleaned already. They are all 0 if it cannot be read."""
    for chunk in in_chunks(classifier, texts):
        yield from np.nan_to_num(classifier.read(chunk).scores(classifier.settings).for_suggestions.astype(float))

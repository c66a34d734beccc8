"""Add predicted labels to a `datasets.Dataset` with `map`."""

from pathlib import Path

import datasets
from transformers import pipeline

import hf_hierzs  # noqa: F401  (registers the task)

data = Path(__file__).parent / "data"
classify = pipeline("zero-shot-hierarchical-classification", taxonomy=data / "categories.csv")
tickets = datasets.Dataset.from_csv(str(data / "tickets.csv"), keep_in_memory=True)


def label(texts):
    return {"predicted": [result["labels"] for result in classify(texts)]}


labeled = tickets.map(
    label,
    input_columns="text",
    batched=True,
    # Stated outright, since a batch in which no text gets a label does not show the column's type.
    features=datasets.Features({**tickets.features, "predicted": datasets.List(datasets.Value("string"))}),
    # Otherwise `datasets` pickles the whole model to name its cache file.
    new_fingerprint=datasets.fingerprint.Hasher.hash([tickets["text"][:], classify.fingerprint]),
)
print(labeled[0])

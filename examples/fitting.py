"""Teach a pipeline a label that its name does not explain, save it, and carry that over to a changed taxonomy."""

import tempfile
from pathlib import Path

from transformers import pipeline

import hf_hierzs

TASK = "zero-shot-hierarchical-classification"
data = Path(__file__).parent / "data"
text = "I want to leave and have my profile erased"

classify = pipeline(TASK, taxonomy=data / "categories.csv")
print("before:", classify(text)["labels"])

fitted = hf_hierzs.fit(classify, train=data / "tickets.csv")
with tempfile.TemporaryDirectory() as folder:
    fitted.save_pretrained(folder)
    fitted = pipeline(TASK, model=folder)
print("after: ", fitted(text)["labels"])

changed = {"Billing": ["Refund", "Invoice"], "Privacy": ["Offboarding", "Cookies"]}
print("changes:", fitted.taxonomy_changes(changed))
print("moved: ", fitted(text, changed)["labels"])

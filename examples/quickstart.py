"""Sort a few support tickets into a taxonomy, with no training."""

from pathlib import Path

from transformers import pipeline

import hf_hierzs  # noqa: F401  (registers the task)

classify = pipeline(
    "zero-shot-hierarchical-classification",
    model="sentence-transformers/all-MiniLM-L6-v2",
    taxonomy=Path(__file__).parent / "data" / "categories.csv",
)
texts = [
    "I was charged twice, please send my money back",
    "The mug arrived cracked. I also forgot my password.",
    "Whisk two eggs with flour and milk, then fry in butter.",
]
for result in classify(texts):
    print(result["sequence"])
    for path in result["paths"]:
        print(f"    {' > '.join(path['names'])}  ({path['score']:.2f})")
    if not result["paths"]:
        print("    no label")

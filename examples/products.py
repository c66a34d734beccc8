"""Sort product titles into a shop's taxonomy. Give a file, such as Google's product taxonomy, to use that."""

import sys

from transformers import pipeline

import hf_hierzs  # noqa: F401  (registers the task)

PATHS = [
    "Home & Garden > Kitchen Appliances > Electric Kettles",
    "Home & Garden > Kitchen Appliances > Toasters",
    "Home & Garden > Lighting > Desk Lamps",
    "Sporting Goods > Camping > Tents",
    "Sporting Goods > Cycling > Bicycle Helmets",
    "Pet Supplies > Dog Supplies > Dog Toys",
]
classify = pipeline("zero-shot-hierarchical-classification", taxonomy=sys.argv[1] if sys.argv[1:] else PATHS)
titles = [
    "Stainless steel cordless kettle, 1.7 l",
    "Waterproof two-person dome tent",
    "Squeaky rubber bone for puppies",
]

# A product has one place in a catalogue, so ask for one path.
for result in classify(titles, multi_label=False):
    print(result["sequence"], "->", *(" > ".join(path["names"]) for path in result["paths"]))
